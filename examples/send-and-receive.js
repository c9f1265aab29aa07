import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { connectionString } from "./connection-string.js";

const admin = new ServiceBusAdministrationClient(connectionString);
const client = new ServiceBusClient(connectionString);

await admin.createQueue("example-greetings");
await client.createSender("example-greetings").sendMessages({ body: "Hello from Busway" });

const receiver = client.createReceiver("example-greetings");
const [message] = await receiver.receiveMessages(1);
console.log(`Received: ${message.body}`);
await receiver.completeMessage(message);

await client.close();
await admin.deleteQueue("example-greetings");
