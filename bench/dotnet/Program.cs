// Sends in batches while a prefetching processor completes each message.
// For each count that it reads, it passes that many messages and prints the milliseconds that they took.
using System.Diagnostics;
using System.Security.Cryptography;
using Azure.Messaging.ServiceBus;

const int BatchSize = 100;
const int Senders = 4;

await using var client = new ServiceBusClient(args[0]);
var sender = client.CreateSender(args[1]);
var body = RandomNumberGenerator.GetBytes(1024);
var left = 0;
var done = new TaskCompletionSource();

await using var processor = client.CreateProcessor(args[1], new ServiceBusProcessorOptions
{
    AutoCompleteMessages = false,
    MaxConcurrentCalls = 200,
    PrefetchCount = 1000,
});
processor.ProcessMessageAsync += async received =>
{
    await received.CompleteMessageAsync(received.Message);
    if (Interlocked.Decrement(ref left) == 0) done.SetResult();
};
processor.ProcessErrorAsync += failure =>
{
    done.TrySetException(failure.Exception);
    return Task.CompletedTask;
};
await processor.StartProcessingAsync();

while (Console.ReadLine() is { } line)
{
    var batches = int.Parse(line) / BatchSize;
    done = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
    left = batches * BatchSize;
    var watch = Stopwatch.StartNew();
    await Parallel.ForAsync(0, batches, new ParallelOptions { MaxDegreeOfParallelism = Senders }, async (_, token) =>
        await sender.SendMessagesAsync(Enumerable.Range(0, BatchSize).Select(_ => new ServiceBusMessage(body)), token));
    await done.Task.WaitAsync(TimeSpan.FromMinutes(2));
    Console.WriteLine(watch.ElapsedMilliseconds);
}
