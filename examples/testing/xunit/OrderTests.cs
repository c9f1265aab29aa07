// xUnit runs these classes at the same time, all on a queue named "orders".

using Azure.Messaging.ServiceBus;
using Xunit;

public class Reminders : BuswayTest
{
    [Fact]
    public async Task ArriveAfterADay()
    {
        var tomorrow = (await Now()).AddDays(1);
        await Client.CreateSender("orders").ScheduleMessageAsync(new ServiceBusMessage("reminder"), tomorrow);
        var receiver = Client.CreateReceiver("orders");
        Assert.Equal(ServiceBusMessageState.Scheduled, (await receiver.PeekMessageAsync()).State);

        await AdvanceClock(TimeSpan.FromDays(1));
        Assert.Equal("reminder", (await receiver.ReceiveMessageAsync()).Body.ToString());
    }
}

public class ForgottenOrders : BuswayTest
{
    [Fact]
    public async Task AreDeadLetteredAfterAWeek()
    {
        await Client.CreateSender("orders").SendMessageAsync(new ServiceBusMessage("forgotten"));
        await AdvanceClock(TimeSpan.FromDays(8));
        var deadLetters = Client.CreateReceiver("orders", new ServiceBusReceiverOptions { SubQueue = SubQueue.DeadLetter });
        Assert.Equal("TTLExpiredException", (await deadLetters.ReceiveMessageAsync()).DeadLetterReason);
    }
}

public class Workers : BuswayTest
{
    [Fact]
    public async Task MayTakeThreeMinutes()
    {
        await Client.CreateSender("orders").SendMessageAsync(new ServiceBusMessage("slow"));
        var receiver = Client.CreateReceiver("orders");
        var order = await receiver.ReceiveMessageAsync();
        await AdvanceClock(TimeSpan.FromMinutes(3));
        await receiver.CompleteMessageAsync(order);
        Assert.Null(await receiver.PeekMessageAsync());
    }
}
