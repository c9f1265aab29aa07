using System.Net.WebSockets;
using System.Transactions;

namespace Interop;

static class ErrorScenarios
{
    [Scenario("missing-entity")]
    public static async Task MissingEntity(Bus bus)
    {
        var queue = new Queue(bus, bus.Client, "missing");
        await Refused(MessagingEntityNotFound, () => queue.Send("a"));
        await Refused(MessagingEntityNotFound, queue.ConsumeOne);
        await Refused(MessagingEntityNotFound, queue.Peek);
        await Refused(MessagingEntityNotFound, queue.NextSession);
        await Refused(MessagingEntityNotFound, queue.Counts);
        await Refused(MessagingEntityNotFound, () => bus.Admin.DeleteQueueAsync("missing"));
        await Refused(MessagingEntityNotFound, () => bus.Admin.CreateSubscriptionAsync("missing", "any"));
    }

    [Scenario("wrong-key")]
    public static async Task WrongKey(Bus bus)
    {
        var queue = await bus.Queue();
        var forged = bus.Route with { HasEmulatorFlag = false, Token = $"{Server.Token[..^8]}AAAAAAAA" };
        foreach (var wrong in new[] { bus.Route.WithKey(Server.RootKeyName, "wrong"), forged })
        {
            await Unauthorized(() => queue.Through(wrong).Send("a"));
            await Unauthorized(() => wrong.NewAdmin().GetQueueAsync(queue.Path));
        }
        Assert.Empty(await queue.Peek());
    }

    [Scenario("message-too-large")]
    public static async Task MessageTooLarge(Bus bus)
    {
        var queue = await bus.Queue();
        var text = new string('x', 300_000);
        await Refused(MessageSizeExceeded, () => queue.Send(text));
        await Refused(MessageSizeExceeded, () => queue.Sender.ScheduleMessageAsync(new(text), DateTimeOffset.UtcNow));
        await queue.Send("small");
        HasBodies(await queue.Peek(), "small");
    }

    [Scenario("full-queue")]
    public static async Task FullQueue(Bus bus)
    {
        var queue = await bus.Queue(options => options.MaxSizeInMegabytes = 1);
        var text = new string('x', 250_000);
        await queue.Send(text, text, text, text);
        await Refused(QuotaExceeded, () => queue.Send(text));
        await queue.Consume(1);
        await queue.Send(text);
    }

    [Scenario("status")]
    public static async Task Status(Bus bus)
    {
        var queue = await bus.Queue();
        await queue.Send("before");
        await queue.Update(properties => properties.Status = EntityStatus.SendDisabled);
        await Refused(MessagingEntityDisabled, () => queue.Send("refused"));
        await queue.Update(properties => properties.Status = EntityStatus.ReceiveDisabled);
        await queue.Send("after");
        await Refused(MessagingEntityDisabled, queue.ConsumeOne);
        await queue.Update(properties => properties.Status = EntityStatus.Disabled);
        await Refused(MessagingEntityDisabled, () => queue.Send("refused"));
        await Refused(MessagingEntityDisabled, queue.ConsumeOne);
        await queue.Update(properties => properties.Status = EntityStatus.Active);
        HasBodies(await queue.Consume(2), "before", "after");
    }

    [Scenario("namespace-limits")]
    public static async Task NamespaceLimits(Bus bus)
    {
        var name = $"limited-{Guid.NewGuid():N}";
        await Server.CreateNamespace(name);
        var route = bus.Route.WithKey($"{Server.RootKeyName}@{name}", Server.RootKey);
        await route.NewAdmin().CreateQueueAsync("orders");
        var queue = new Queue(bus, bus.NewClient(route: route), "orders");
        var retrying = queue.Through(bus.NewClient(options => options.RetryOptions = new(), route));
        await retrying.Send("held");
        var receiver = queue.Receiver();
        var held = await receiver.TakeOne();

        // The batch leaves eight seconds of debt, and the SDK waits ten before it tries again.
        await Server.Limit(name, new { maxOperationsPerSecond = 10, maxSizeInMegabytes = 1 });
        await queue.SendBatch(Numbered(90));
        var retried = retrying.Send("retried");
        await Refused(ServiceBusy, () => queue.Through(route).Send("refused"));
        await receiver.RenewMessageLockAsync(held);
        await receiver.CompleteMessageAsync(held);
        await retried;
        await Server.Limit(name, new { maxOperationsPerSecond = 100 });
        HasBodies(await queue.Consume(91), [.. Numbered(90), "retried"]);

        var text = new string('x', 250_000);
        await queue.Send(text, text, text, text);
        await Refused(QuotaExceeded, () => queue.Send(text));
    }

    [Scenario("failure-reasons")]
    public static async Task FailureReasons(Bus bus)
    {
        var queue = await bus.Queue(options => options.MaxSizeInMegabytes = 1);
        var disabled = await bus.Queue(options => options.Status = EntityStatus.Disabled);
        var sessions = await bus.SessionQueue();
        var causes = new Dictionary<ServiceBusFailureReason, Func<Task>>
        {
            [MessagingEntityNotFound] = () => bus.Client.CreateSender("missing").SendEach("a"),
            [MessagingEntityAlreadyExists] = () => bus.Admin.CreateTopicAsync(queue.Path),
            [MessagingEntityDisabled] = () => disabled.Send("a"),
            [MessageNotFound] = () => queue.Receiver().ReceiveDeferredMessageAsync(404),
            [MessageSizeExceeded] = () => queue.Send(new string('x', 300_000)),
            [ServiceBusy] = async () =>
            {
                await Server.Inject(new { kind = "serverBusy", entity = queue.Path });
                // A client that was told so holds back its calls for 10 seconds.
                await queue.Through(bus.NewClient()).Send("a");
            },
            [MessageLockLost] = async () =>
            {
                await queue.Send("a");
                var receiver = queue.Receiver();
                var message = await receiver.TakeOne();
                await receiver.CompleteMessageAsync(message);
                await receiver.CompleteMessageAsync(message);
            },
            [QuotaExceeded] = () => queue.Send([.. Enumerable.Repeat(new string('x', 250_000), 5)]),
            [SessionCannotBeLocked] = async () =>
            {
                await sessions.Session("twice");
                await sessions.Session("twice");
            },
            [SessionLockLost] = async () =>
            {
                var session = await sessions.Session("slow");
                await Server.Advance(Minutes(6));
                await session.GetSessionStateAsync();
            },
            [ServiceTimeout] = () =>
                sessions.Through(bus.NewClient(options => options.RetryOptions.TryTimeout = Seconds(2))).NextSession(),
            [GeneralError] = async () =>
            {
                using var scope = new TransactionScope(TransactionScopeAsyncFlowOption.Enabled);
                await sessions.Sender.SendMessageAsync(InSession("in time"));
                await Server.Advance(Minutes(3));
                await sessions.Sender.SendMessageAsync(InSession("after the transaction's time limit"));
            },
            [ServiceCommunicationProblem] = () => Server.WhileKilled(() => queue.Through(bus.NewClient()).Send("a")),
        };
        Assert.Equal(Enum.GetValues<ServiceBusFailureReason>(), causes.Keys.Order());
        foreach (var (reason, cause) in causes)
        {
            // The SDK does not translate the failure to open a WebSocket.
            if (reason == ServiceCommunicationProblem && bus.Route.Transport == ServiceBusTransportType.AmqpWebSockets)
            {
                await Assert.ThrowsAsync<WebSocketException>(cause);
            }
            else await Refused(reason, cause);
        }
    }
}
