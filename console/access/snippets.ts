/** Programs to start from. They read the connection string from the environment, so they hold no secret. */

export interface Target {
  /** The queue or topic to send to. */
  readonly name: string;
  /** Null for a queue. */
  readonly subscription: string | null;
  /** Null unless the entity needs sessions. */
  readonly sessionId: string | null;
}

function quoted(...texts: ReadonlyArray<string | null>): string {
  return texts.flatMap((text) => (text === null ? [] : JSON.stringify(text))).join(", ");
}

function javaScript({ name, subscription, sessionId }: Target): string {
  const source = quoted(name, subscription, sessionId);
  return `// npm install @azure/service-bus
import { ServiceBusClient } from "@azure/service-bus";

const client = new ServiceBusClient(process.env.BUSWAY_CONNECTION_STRING);
await client.createSender(${quoted(name)}).sendMessages({ body: "Hello"${sessionId ? `, sessionId: ${quoted(sessionId)}` : ""} });

const receiver = ${sessionId ? `await client.acceptSession(${source})` : `client.createReceiver(${source})`};
const [message] = await receiver.receiveMessages(1);
console.log(message.body);
await receiver.completeMessage(message);
await client.close();`;
}

function python({ name, subscription, sessionId }: Target): string {
  const session = sessionId ? `, session_id=${quoted(sessionId)}` : "";
  return `# pip install azure-servicebus
import os
from azure.servicebus import ServiceBusClient, ServiceBusMessage

with ServiceBusClient.from_connection_string(os.environ["BUSWAY_CONNECTION_STRING"]) as client:
    with client.get_${subscription ? "topic" : "queue"}_sender(${quoted(name)}) as sender:
        sender.send_messages(ServiceBusMessage("Hello"${session}))

    with client.get_${subscription ? "subscription" : "queue"}_receiver(${quoted(name, subscription)}${session}) as receiver:
        for message in receiver.receive_messages(max_wait_time=5):
            print(message)
            receiver.complete_message(message)`;
}

function cSharp({ name, subscription, sessionId }: Target): string {
  const source = quoted(name, subscription, sessionId);
  return `// dotnet add package Azure.Messaging.ServiceBus
using Azure.Messaging.ServiceBus;

await using var client = new ServiceBusClient(Environment.GetEnvironmentVariable("BUSWAY_CONNECTION_STRING"));
await client.CreateSender(${quoted(name)}).SendMessageAsync(new ServiceBusMessage("Hello")${sessionId ? ` { SessionId = ${quoted(sessionId)} }` : ""});

var receiver = ${sessionId ? `await client.AcceptSessionAsync(${source})` : `client.CreateReceiver(${source})`};
var message = await receiver.ReceiveMessageAsync();
Console.WriteLine(message.Body);
await receiver.CompleteMessageAsync(message);`;
}

function java({ name, subscription, sessionId }: Target): string {
  const target = `${subscription ? "topic" : "queue"}Name(${quoted(name)})`;
  const source = `${target}${subscription ? `.subscriptionName(${quoted(subscription)})` : ""}.buildClient()`;
  return `// Maven: com.azure:azure-messaging-servicebus
import com.azure.messaging.servicebus.*;

var builder = new ServiceBusClientBuilder().connectionString(System.getenv("BUSWAY_CONNECTION_STRING"));
try (var sender = builder.sender().${target}.buildClient()) {
    sender.sendMessage(new ServiceBusMessage("Hello")${sessionId ? `.setSessionId(${quoted(sessionId)})` : ""});
}
try (var receiver = builder.${sessionId ? `sessionReceiver().${source}.acceptSession(${quoted(sessionId)})` : `receiver().${source}`}) {
    for (var message : receiver.receiveMessages(1)) {
        System.out.println(message.getBody());
        receiver.complete(message);
    }
}`;
}

function go({ name, subscription, sessionId }: Target): string {
  const source = `For${subscription ? "Subscription" : "Queue"}(${sessionId ? "ctx, " : ""}${quoted(name, subscription, sessionId)}, nil)`;
  return `// go get github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus
// Errors are passed over here for brevity.
ctx := context.Background()
client, _ := azservicebus.NewClientFromConnectionString(os.Getenv("BUSWAY_CONNECTION_STRING"), nil)
defer client.Close(ctx)

sender, _ := client.NewSender(${quoted(name)}, nil)
sender.SendMessage(ctx, &azservicebus.Message{Body: []byte("Hello")${sessionId ? `, SessionID: to.Ptr(${quoted(sessionId)})` : ""}}, nil)

receiver, _ := client.${sessionId ? "AcceptSession" : "NewReceiver"}${source}
messages, _ := receiver.ReceiveMessages(ctx, 1, nil)
fmt.Println(string(messages[0].Body))
receiver.CompleteMessage(ctx, messages[0], nil)`;
}

function shell({ name, subscription, sessionId }: Target): string {
  return `busway send ${name} "Hello"${sessionId ? ` --session-id ${sessionId}` : ""}
busway receive ${subscription ? `${name}/Subscriptions/${subscription}` : name}`;
}

export const SNIPPETS = { JavaScript: javaScript, Python: python, "C#": cSharp, Java: java, Go: go, Shell: shell };

export function relaySnippet(name: string): string {
  return `# Beside the service
busway tunnel expose ${name} 5432

# Anywhere else: localhost:15432 now leads to it
busway tunnel open ${name} 15432`;
}
