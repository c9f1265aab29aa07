using System.Net.Http.Json;
using Azure.Messaging.ServiceBus;
using Xunit;

/// <summary>Gives each test its own copy of the configured entities, with its own clock.</summary>
public abstract class BuswayTest : IAsyncLifetime
{
    private static readonly HttpClient Http = new()
    {
        BaseAddress = new Uri(
            Environment.GetEnvironmentVariable("BUSWAY_URL")
                ?? throw new InvalidOperationException("Start these tests with `busway run`.")),
    };

    private string path = "";

    protected ServiceBusClient Client { get; private set; } = null!;

    public async Task InitializeAsync()
    {
        var created = await Read<Created>(Http.PostAsync("$dev/namespaces?fromConfig=true", null));
        path = $"$dev/namespaces/{created.Name}";
        Client = new ServiceBusClient(created.ConnectionString);
    }

    public async Task DisposeAsync()
    {
        await Client.DisposeAsync();
        (await Http.DeleteAsync(path)).EnsureSuccessStatusCode();
    }

    protected async Task<DateTimeOffset> Now() => (await Read<Reading>(Http.GetAsync($"{path}/clock"))).Now;

    protected Task AdvanceClock(TimeSpan span) =>
        Read<Reading>(Http.PostAsJsonAsync($"{path}/clock", new { advanceMs = span.TotalMilliseconds }));

    private static async Task<T> Read<T>(Task<HttpResponseMessage> request)
    {
        using var response = await request;
        return response.IsSuccessStatusCode
            ? (await response.Content.ReadFromJsonAsync<T>())!
            : throw new HttpRequestException(await response.Content.ReadAsStringAsync());
    }

    private sealed record Created(string Name, string ConnectionString);

    private sealed record Reading(DateTimeOffset Now);
}
