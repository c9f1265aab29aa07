using System.Collections.Concurrent;

namespace Interop;

static class ProcessorScenarios
{
    [Scenario("streaming")]
    public static async Task Streaming(Bus bus)
    {
        var queue = await bus.Queue();
        await queue.Send("waiting");
        var processor = queue.Processor(new());
        var processing = await Processing.Start(processor);
        await queue.Send(Numbered(10));
        await Eventually(0, queue.Total);
        HasBodies(processing.Handled, ["waiting", .. Numbered(10)]);
        await processor.StopProcessingAsync();
        Assert.Empty(processing.Errors);

        var other = await bus.Queue();
        await other.Send("a", "b");
        HasBodies(await other.Receiver().ReceiveMessagesAsync().Take(2).ToListAsync(), "a", "b");
    }

    [Scenario("processor-concurrency")]
    public static async Task Concurrency(Bus bus)
    {
        foreach (var prefetch in new[] { 0, 100 })
        {
            var queue = await bus.Queue(options => options.MaxDeliveryCount = 2);
            await queue.SendBatch([.. Numbered(1000), "poison"]);
            var gate = new Gate();
            var processor = queue.Processor(new() { MaxConcurrentCalls = 16, PrefetchCount = prefetch });
            var processing = await Processing.Start(processor, call =>
                call.Message.Text() == "poison" ? throw new FormatException() : gate.Pass());
            await gate.Holds(16);
            processor.UpdateConcurrency(32);
            gate.Open();

            var dead = await queue.DeadLetters.ConsumeOne();
            Assert.Equal(("poison", "MaxDeliveryCountExceeded"), (dead.Text(), dead.DeadLetterReason));
            await Eventually(0, queue.Total);
            Assert.Equal(Numbered(1000), processing.Handled.Select(message => message.Text()).Order());
            Assert.Equal([typeof(FormatException), typeof(FormatException)], processing.Errors.Select(e => e.GetType()));
        }
    }

    [Scenario("session-processor")]
    public static async Task SessionProcessor(Bus bus)
    {
        foreach (var prefetch in new[] { 0, 10 })
        {
            var texts = Numbered(20).SelectMany(number => "abcdefghijkl".Select(id => id + number)).ToArray();
            var queue = await bus.SessionQueue(texts);
            var gate = new Gate();
            var processor = queue.SessionProcessor(
                new() { MaxConcurrentSessions = 6, PrefetchCount = prefetch, SessionIdleTimeout = Seconds(0.3) });
            var processing = await Processing.Start(processor, async call =>
            {
                await gate.Pass();
                var handled = (await call.GetSessionStateAsync())?.ToObjectFromJson<int>() ?? 0;
                Assert.Equal(call.SessionId + Numbered(20)[handled], call.Message.Text());
                await call.SetSessionStateAsync(BinaryData.FromObjectAsJson(handled + 1));
            });
            await gate.Holds(6);
            gate.Open();
            await Eventually(0, queue.Total);
            await processor.StopProcessingAsync();
            processing.HandledOnce(texts);
        }
    }

    /// <summary>In real time, since the SDK renews by its own clock.</summary>
    [Scenario("processor-lock-renewal")]
    public static async Task LockRenewal(Bus bus)
    {
        await Server.ResetClock();
        var lockDuration = Seconds(8);
        var queue = await bus.Queue(options => options.LockDuration = lockDuration);
        var sessions = await bus.Queue(options => (options.LockDuration, options.RequiresSession) = (lockDuration, true));
        string[] texts = ["a slow", "b slow"];
        foreach (var each in new[] { queue, sessions }) await each.Sender.SendMessagesAsync(texts.Select(InSession));

        // A spare call of each processor would take a message whose lock had lapsed.
        Task OutlastLock() => Task.Delay(lockDuration + Seconds(1));
        Processing[] both =
        [
            await Processing.Start(queue.Processor(new() { MaxConcurrentCalls = 3 }), _ => OutlastLock()),
            await Processing.Start(sessions.SessionProcessor(new() { MaxConcurrentSessions = 3 }), _ => OutlastLock()),
        ];
        await Eventually(0, async () => await queue.Total() + await sessions.Total());
        foreach (var processing in both) processing.HandledOnce(texts);
    }

    [Scenario("processor-lock-lost")]
    public static async Task LockLost(Bus bus)
    {
        var (queue, sessions) = (await bus.Queue(), await bus.SessionQueue("a slow"));
        await queue.Send("a slow");
        var gate = new Gate();
        var plain = await Processing.Start(queue.Processor(new()), _ => gate.Pass());
        var bySession = await Processing.Start(
            sessions.SessionProcessor(new() { MaxConcurrentSessions = 1 }), _ => gate.Pass());
        await gate.Holds(2);
        await Server.Advance(Minutes(6));

        // Longer than the server waits before it ends the link of a client that is asking for messages.
        await Task.Delay(Seconds(1.5));
        gate.Open();
        await Eventually(0, async () => await queue.Total() + await sessions.Total());
        foreach (var (processing, reason) in new[] { (plain, MessageLockLost), (bySession, SessionLockLost) })
        {
            Assert.Equal([1, 2], processing.Handled.Select(message => message.DeliveryCount));
            Assert.Equal(reason, Assert.IsType<ServiceBusException>(Assert.Single(processing.Errors)).Reason);
        }
    }

    [Scenario("processor-stop")]
    public static async Task Stop(Bus bus)
    {
        foreach (var prefetch in new[] { 0, 20 })
        {
            // The locks outlast the scenario, so what comes back was given back.
            var queue = await bus.Queue(options => options.LockDuration = Minutes(5));
            await queue.SendBatch(Numbered(50));
            var gate = new Gate();
            var processor = queue.Processor(new() { MaxConcurrentCalls = 4, PrefetchCount = prefetch });
            var processing = await Processing.Start(processor, _ => gate.Pass());
            await gate.Holds(4);
            var closing = processor.CloseAsync();
            gate.Open();
            await closing;
            processing.HandledOnce(Numbered(4));

            var rest = await queue.Consume(46);
            Assert.Equal(Numbered(50)[4..], rest.Select(message => message.Text()).Order());
            Assert.All(rest, message => Assert.Equal(1, message.DeliveryCount));
        }

        // A processor that is stopped while it waits takes nothing more, and can be started again.
        var idle = await bus.Queue(options => options.LockDuration = Minutes(5));
        var waiting = idle.Processor(new() { MaxConcurrentCalls = 4 });
        var resumed = await Processing.Start(waiting);
        await idle.Send("before");
        await Eventually(0, idle.Total);
        await waiting.StopProcessingAsync();
        await idle.Send("for another");
        HasBodies(await idle.Consume(1), "for another");
        await waiting.StartProcessingAsync();
        await idle.Send("after");
        await Eventually(0, idle.Total);
        resumed.HandledOnce(["before", "after"]);
    }

    [Scenario("session-processor-stop")]
    public static async Task SessionStop(Bus bus)
    {
        foreach (var prefetch in new[] { 0, 5 })
        {
            var texts = Numbered(10).SelectMany(number => "ab".Select(id => id + number)).ToArray();
            var queue = await bus.SessionQueue(texts);

            // Two calls are in their handlers at the stop, and two wait for a session.
            var options = new ServiceBusSessionProcessorOptions { MaxConcurrentSessions = 4, PrefetchCount = prefetch };
            var (gate, processor) = (new Gate(), queue.SessionProcessor(options));
            var first = await Processing.Start(processor, _ => gate.Pass());
            await gate.Holds(2);
            var closing = processor.CloseAsync();
            gate.Open();
            await closing;
            first.HandledOnce(texts[..2]);

            await queue.Sender.SendMessageAsync(InSession("c0000"));
            var second = await Processing.Start(queue.Through(bus.NewClient()).SessionProcessor(options));
            await Eventually(0, queue.Total);
            second.HandledOnce([.. texts[2..], "c0000"]);
            second.KeptSessionsInOrder();
            Assert.All(second.Handled, message => Assert.Equal(1, message.DeliveryCount));
        }
    }

    /// <summary>Runs against a scale unit. Sends go on, and handlers hold locks, while the broker is killed.</summary>
    [Scenario("processor-failover")]
    public static async Task Failover(Bus bus)
    {
        var texts = Numbered(100).SelectMany(number => "abcd".Select(id => id + number)).ToArray();
        foreach (var hasSessions in new[] { false, true })
        {
            // The client does not retry sends, so a failover must look like a pause to it.
            var queue = await bus.Queue(options => options.RequiresSession = hasSessions);
            var consumer = queue.Through(bus.NewRetryingClient());
            await queue.Sender.SendMessagesAsync(texts[..200].Select(InSession));

            var gate = new Gate();
            var started = new ConcurrentQueue<string>();
            Task Handle(ServiceBusReceivedMessage message)
            {
                started.Enqueue(message.Text());
                return string.CompareOrdinal(message.Text()[1..], "0025") < 0 ? Task.CompletedTask : gate.Pass();
            }
            var processing = hasSessions
                ? await Processing.Start(
                    consumer.SessionProcessor(new() { MaxConcurrentSessions = 4, PrefetchCount = 10 }),
                    call => Handle(call.Message))
                : await Processing.Start(
                    consumer.Processor(new() { MaxConcurrentCalls = 4, PrefetchCount = 10 }),
                    call => Handle(call.Message));
            await gate.Holds(4);
            // A message lock outlives its broker once it is 100 ms old.
            await Task.Delay(500);

            var killing = Server.KillBrokerOf(queue.Path);
            foreach (var text in texts[200..^4]) await queue.Sender.SendMessageAsync(InSession(text));
            await killing;
            gate.Open();
            await queue.Sender.SendMessagesAsync(texts[^4..].Select(InSession));
            await Eventually(0, queue.Total);

            // No lock is lost, so every message is handled once.
            Assert.Equal(texts.Order(), started.Order());
            Assert.Empty(processing.Errors);
            if (!hasSessions) continue;
            foreach (var session in processing.Handled.GroupBy(message => message.SessionId, message => message.Text()))
            {
                Assert.Equal(session.Order(), session);
            }
        }
    }
}
