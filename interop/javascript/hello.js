import { ServiceBusClient } from "@azure/service-bus";

const client = new ServiceBusClient(process.env.BUSWAY_CONNECTION_STRING);
await client.createSender("greetings").sendMessages({ body: "Hello" });

const receiver = client.createReceiver("greetings");
const [message] = await receiver.receiveMessages(1);
console.log(`Received: ${message.body}`);
await receiver.completeMessage(message);
await client.close();
