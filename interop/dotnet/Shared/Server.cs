using System.Text.Json;

namespace Interop;

/// <summary>The server that the runner has started, and what a scenario may do to it behind the client's back.</summary>
static class Server
{
    public const string RootKeyName = "RootManageSharedAccessKey";
    public const string RootKey = "SAS_KEY_VALUE";

    static readonly HttpClient Http = new();

    static bool clockIsAhead;

    /// <summary>Its host and port.</summary>
    public static string Address => Setting("INTEROP_ADDRESS");

    public static string Token => Setting("INTEROP_TOKEN");

    public static Task<DateTimeOffset> Now() => Advance(TimeSpan.Zero);

    /// <summary>Moves the clock of messages and locks, and gives the time that it then shows.</summary>
    public static async Task<DateTimeOffset> Advance(TimeSpan span)
    {
        clockIsAhead |= span > TimeSpan.Zero;
        var reading = await Send(HttpMethod.Post, "$dev/clock", new { advanceMs = span.TotalMilliseconds });
        return JsonElement.Parse(reading).GetProperty("now").GetDateTimeOffset();
    }

    /// <summary>A client times its renewals by its own clock, so the server's must agree with it.</summary>
    public static Task ResetClock() => clockIsAhead ? KillAndRestart() : Task.CompletedTask;

    public static async Task KillAndRestart()
    {
        await Send(HttpMethod.Post, Setting("INTEROP_RESTART_URL"));
        clockIsAhead = false;
    }

    public static async Task WhileKilled(Func<Task> work)
    {
        await Send(HttpMethod.Post, $"{Setting("INTEROP_RESTART_URL")}kill");
        try
        {
            await work();
        }
        finally
        {
            await KillAndRestart();
        }
    }

    /// <summary>In a scale unit: kills the broker that holds the queue.</summary>
    public static Task KillBrokerOf(string queue) => Send(HttpMethod.Post, Setting("INTEROP_FAILOVER_URL") + queue);

    public static Task Inject(object fault) => Send(HttpMethod.Post, "$dev/faults", fault);

    public static Task CreateNamespace(string name) => Send(HttpMethod.Put, $"$api/namespaces/{name}", new { });

    public static Task Limit(string name, object limits) => Send(HttpMethod.Patch, $"$api/namespaces/{name}", limits);

    /// <summary>For a client that cannot administer.</summary>
    public static Task Create(string path, object definition) => Send(HttpMethod.Put, EntityUrl(path), definition);

    /// <summary>For a client that cannot administer.</summary>
    public static async Task<int> CountMessages(string path)
    {
        var entity = JsonElement.Parse(await Send(HttpMethod.Get, EntityUrl(path)));
        return entity.GetProperty("counts").GetProperty("active").GetInt32();
    }

    static string EntityUrl(string path) => $"$api/entities/{Uri.EscapeDataString(path)}";

    static async Task<string> Send(HttpMethod method, string url, object? body = null)
    {
        using var request = new HttpRequestMessage(method, new Uri(new Uri($"http://{Address}"), url));
        request.Content = body is null ? null : new StringContent(JsonSerializer.Serialize(body), null, "application/json");
        using var response = await Http.SendAsync(request);
        var text = await response.Content.ReadAsStringAsync();
        Assert.True(response.IsSuccessStatusCode, $"{url} answered {response.StatusCode}: {text}");
        return text;
    }

    static string Setting(string name) =>
        Environment.GetEnvironmentVariable(name) ?? throw new InvalidOperationException($"{name} is not set.");
}
