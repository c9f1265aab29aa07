using Azure;
using Azure.Core;
using Azure.Messaging.ServiceBus;
using Azure.ResourceManager;
using Azure.ResourceManager.Resources;
using Azure.ResourceManager.ServiceBus;
using Azure.ResourceManager.ServiceBus.Models;

const string Subscription = "00000000-0000-0000-0000-000000000001";
const WaitUntil Done = WaitUntil.Completed;

ArmClient ClientWith(string variable) => new(
    new FixedToken(Environment.GetEnvironmentVariable(variable)!),
    Subscription,
    new ArmClientOptions { Environment = new ArmEnvironment(new Uri(args[0]), args[0]), Retry = { MaxRetries = 0 } });

static async Task<List<T>> All<T>(IAsyncEnumerable<T> items) => await items.ToListAsync();

static async Task Refused(int status, string code, Func<Task> call)
{
    var refusal = await Assert.ThrowsAsync<RequestFailedException>(call);
    Assert.Equal((status, code), (refusal.Status, refusal.ErrorCode));
}

var groupId = ResourceGroupResource.CreateResourceIdentifier(Subscription, "main");
var namespaces = ClientWith("ADMIN_TOKEN").GetResourceGroupResource(groupId).GetServiceBusNamespaces();

ServiceBusNamespaceResource shop = (await namespaces.CreateOrUpdateAsync(Done, "shop", new(AzureLocation.NorthEurope)
{
    Sku = new(ServiceBusSkuName.Standard),
    Tags = { ["team"] = "sales" },
})).Value;
Assert.Equal(("Succeeded", "sales"), (shop.Data.ProvisioningState, shop.Data.Tags["team"]));
shop = await shop.UpdateAsync(new(AzureLocation.NorthEurope) { Tags = { ["team"] = "billing" } });
shop = await shop.AddTagAsync("stage", "test");
Assert.Equal(["stage=test", "team=billing"], shop.Data.Tags.Select(tag => $"{tag.Key}={tag.Value}").Order());
shop = await shop.RemoveTagAsync("team");
Assert.Equal(["stage"], shop.Data.Tags.Keys);
Assert.Equal(shop.Id, Assert.Single(await All(namespaces.GetAllAsync())).Id);
var network = await shop.GetServiceBusNetworkRuleSet().GetAsync();
Assert.Equal(ServiceBusNetworkRuleSetDefaultAction.Allow, network.Value.Data.DefaultAction);
Console.WriteLine("passed: namespaces");

var queues = shop.GetServiceBusQueues();
var orders = (await queues.CreateOrUpdateAsync(Done, "orders", new() { LockDuration = TimeSpan.FromSeconds(45) })).Value;
Assert.Equal(TimeSpan.MaxValue, orders.Data.DefaultMessageTimeToLive);
orders.Data.MaxDeliveryCount = 3;
orders = (await orders.UpdateAsync(Done, orders.Data)).Value;
Assert.Equal((3, TimeSpan.FromSeconds(45)), (orders.Data.MaxDeliveryCount, orders.Data.LockDuration));
foreach (var name in new[] { "a", "b" }) await queues.CreateOrUpdateAsync(Done, name, new());
var pages = await All(queues.GetAllAsync(top: 2).AsPages());
Assert.Equal(["a b", "orders"], pages.Select(page => string.Join(' ', page.Values.Select(queue => queue.Data.Name))));
Console.WriteLine("passed: queues");

var events = (await shop.GetServiceBusTopics().CreateOrUpdateAsync(Done, "events", new())).Value;
var large = (await events.GetServiceBusSubscriptions().CreateOrUpdateAsync(Done, "large", new() { ForwardTo = "orders" })).Value;
var rules = large.GetServiceBusRules();
await rules.CreateOrUpdateAsync(Done, "amount", new()
{
    FilterType = ServiceBusFilterType.SqlFilter,
    SqlFilter = new() { SqlExpression = "amount > 100" },
    Action = new() { SqlExpression = "SET size = 'large'" },
});
var red = await rules.CreateOrUpdateAsync(Done, "red", new()
{
    FilterType = ServiceBusFilterType.CorrelationFilter,
    CorrelationFilter = new() { Subject = "paint", ApplicationProperties = { ["colour"] = "red" } },
});
Assert.Equal("red", red.Value.Data.CorrelationFilter.ApplicationProperties["colour"]);
Assert.Equal(["amount", "red"], (await All(rules.GetAllAsync())).Select(rule => rule.Data.Name));
Console.WriteLine("passed: topics, subscriptions and rules");

var sending = (await events.GetServiceBusTopicAuthorizationRules()
    .CreateOrUpdateAsync(Done, "send", new() { Rights = { ServiceBusAccessRight.Send } })).Value;
ServiceBusAccessKeys before = await sending.GetKeysAsync();
ServiceBusAccessKeys after = await sending.RegenerateKeysAsync(new(ServiceBusAccessKeyType.PrimaryKey));
Assert.NotEqual(before.PrimaryKey, after.PrimaryKey);
Assert.Equal(before.SecondaryKey, after.SecondaryKey);
ServiceBusNamespaceAuthorizationRuleResource root =
    await shop.GetServiceBusNamespaceAuthorizationRuleAsync("RootManageSharedAccessKey");
await using (var publisher = new ServiceBusClient(after.PrimaryConnectionString))
await using (var consumer = new ServiceBusClient((await root.GetKeysAsync()).Value.PrimaryConnectionString))
{
    var messages = new[] { 1, 500 }.Select(amount => new ServiceBusMessage { ApplicationProperties = { ["amount"] = amount } });
    await publisher.CreateSender("events").SendMessagesAsync(messages);
    var received = (await consumer.CreateReceiver("orders").ReceiveMessageAsync()).ApplicationProperties;
    Assert.Equal((500, "large"), ((int)received["amount"], (string)received["size"]));
}
Assert.Equal(1, (await orders.GetAsync()).Value.Data.CountDetails.ActiveMessageCount);
Console.WriteLine("passed: keys and connection strings");

Assert.False((await queues.ExistsAsync("missing")).Value);
await Refused(404, "EntityNotFound", () => queues.GetAsync("missing"));
await Refused(400, "BadRequest", () => queues.CreateOrUpdateAsync(Done, "bad", new() { MaxDeliveryCount = 0 }));
await Refused(403, "AuthorizationFailed", () => ClientWith("OUTSIDER_TOKEN").GetServiceBusQueueResource(orders.Id).GetAsync());
Console.WriteLine("passed: refusals");

await red.Value.DeleteAsync(Done);
await large.DeleteAsync(Done);
await sending.DeleteAsync(Done);
await events.DeleteAsync(Done);
Assert.Empty(await All(shop.GetServiceBusTopics().GetAllAsync()));
await shop.DeleteAsync(Done);
Assert.False((await namespaces.ExistsAsync("shop")).Value);
Console.WriteLine("passed: deleting");

sealed class FixedToken(string token) : TokenCredential
{
    public override AccessToken GetToken(TokenRequestContext context, CancellationToken cancellation) =>
        new(token, DateTimeOffset.UtcNow.AddHours(1));

    public override ValueTask<AccessToken> GetTokenAsync(TokenRequestContext context, CancellationToken cancellation) =>
        new(GetToken(context, cancellation));
}
