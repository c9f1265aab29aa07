// Clients with default settings, for test/cluster/long/rolling-restart.test.ts: Restart CONNECTION_STRING QUEUE_PREFIX
// They send until a line comes on standard input, and each thing that happens to them is printed as a line of JSON.
using System.Diagnostics;
using System.Text.Json;
using Azure.Messaging.ServiceBus;

var (connectionString, prefix) = (args[0], args[1]);
if (args is [_, var oneQueue, "settle-when-told"])
{
    // For test/cluster/long/crossing-settlement.test.ts.
    var receiver = new ServiceBusClient(connectionString).CreateReceiver(oneQueue);
    var message = await receiver.ReceiveMessageAsync();
    Print("received", oneQueue, $"{message.Body}");
    await Console.In.ReadLineAsync();
    await Call("complete", oneQueue, () => receiver.CompleteMessageAsync(message));
    return;
}

using var stopSending = new CancellationTokenSource();
List<Task> senders = [];

// One connection has a little of everything, and then each kind has one to itself.
var shared = new ServiceBusClient(connectionString);
foreach (var (group, connect) in new (string, Func<ServiceBusClient>)[] { ("shared", () => shared), ("own", () => new(connectionString)) })
{
    string QueueOf(string kind)
    {
        var queue = $"{prefix}-{group}-{kind}";
        senders.Add(Send(connect().CreateSender(queue), kind switch { "sessions" or "sessions-let-go" => 3, "session" => 1, _ => 0 }));
        return queue;
    }
    await Process(connect().CreateProcessor(QueueOf("pushed")), () => 10);
    // It falls behind, so that many prefetched messages wait in it.
    var prefetching = new ServiceBusProcessorOptions { PrefetchCount = 100, MaxConcurrentCalls = 2 };
    await Process(connect().CreateProcessor(QueueOf("prefetched"), prefetching), () => stopSending.IsCancellationRequested ? 0 : 400);
    var impatient = new ServiceBusSessionProcessorOptions { SessionIdleTimeout = TimeSpan.FromSeconds(1) };
    await ProcessSessions(connect().CreateSessionProcessor(QueueOf("sessions-let-go"), impatient));
    await ProcessSessions(connect().CreateSessionProcessor(QueueOf("sessions")));
    _ = Receive(connect().CreateReceiver(QueueOf("single")));
    _ = ReceiveSession(connect(), QueueOf("session"));
}

await Console.In.ReadLineAsync();
await stopSending.CancelAsync();
await Task.WhenAll(senders);
Print("stopped", "", "");
await Console.In.ReadToEndAsync();

static void Print(string what, string queue, string detail) =>
    Console.WriteLine(JsonSerializer.Serialize(new { what, queue, detail }));

static async Task Call(string name, string queue, Func<Task> call)
{
    var watch = Stopwatch.StartNew();
    try
    {
        await call();
    }
    catch (Exception error)
    {
        Print("error", queue, $"{name}: {error.Message}");
    }
    if (watch.ElapsedMilliseconds > 500) Print("slow", queue, $"{watch.ElapsedMilliseconds} {name}");
}

async Task Send(ServiceBusSender sender, int sessionCount)
{
    for (var number = 0; !stopSending.IsCancellationRequested; number++)
    {
        var message = new ServiceBusMessage($"{number}") { SessionId = sessionCount > 0 ? $"s{number % sessionCount}" : null };
        await Call("send", sender.EntityPath, () => sender.SendMessageAsync(message));
        Print("sent", sender.EntityPath, $"{number}");
        await Task.Delay(50);
    }
}

static async Task Handle(string queue, ServiceBusReceivedMessage message, int workMs = 10)
{
    await Task.Delay(workMs);
    Print("received", queue, $"{message.Body}");
}

static Task PrintError(ProcessErrorEventArgs args)
{
    Print("error", args.EntityPath, $"{args.ErrorSource}: {args.Exception.Message}");
    return Task.CompletedTask;
}

static Task Process(ServiceBusProcessor processor, Func<int> workMs)
{
    processor.ProcessMessageAsync += args => Handle(args.EntityPath, args.Message, workMs());
    processor.ProcessErrorAsync += PrintError;
    return processor.StartProcessingAsync();
}

static Task ProcessSessions(ServiceBusSessionProcessor processor)
{
    processor.ProcessMessageAsync += args => Handle(args.EntityPath, args.Message);
    processor.ProcessErrorAsync += PrintError;
    return processor.StartProcessingAsync();
}

static async Task<bool> ReceiveOnce(ServiceBusReceiver receiver)
{
    ServiceBusReceivedMessage? message = null;
    await Call("receive", receiver.EntityPath, async () => message = await receiver.ReceiveMessageAsync());
    if (message is null) return false;
    await Handle(receiver.EntityPath, message);
    await Call("complete", receiver.EntityPath, () => receiver.CompleteMessageAsync(message));
    return true;
}

static async Task Receive(ServiceBusReceiver receiver)
{
    while (true) await ReceiveOnce(receiver);
}

// Takes the next session, and keeps it until it has no more messages.
static async Task ReceiveSession(ServiceBusClient client, string queue)
{
    while (true)
    {
        ServiceBusSessionReceiver? session = null;
        await Call("accept", queue, async () => session = await client.AcceptNextSessionAsync(queue));
        if (session is null) continue;
        while (await ReceiveOnce(session)) { }
        await Call("close", queue, () => session.CloseAsync());
    }
}
