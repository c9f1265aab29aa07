import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { connectionString } from "./connection-string.js";

const admin = new ServiceBusAdministrationClient(connectionString);
const client = new ServiceBusClient(connectionString);

const filters = {
  large: { sqlExpression: "total >= 100" },
  european: { applicationProperties: { region: "EU" } },
};
await admin.createTopic("example-orders");
for (const [name, filter] of Object.entries(filters)) {
  await admin.createSubscription("example-orders", name, { defaultRuleOptions: { name, filter } });
}

await client.createSender("example-orders").sendMessages([
  { body: "a book", applicationProperties: { region: "EU", total: 20 } },
  { body: "a bicycle", applicationProperties: { region: "EU", total: 700 } },
  { body: "a piano", applicationProperties: { region: "US", total: 9000 } },
]);

for (const name of Object.keys(filters)) {
  const receiver = client.createReceiver("example-orders", name, { receiveMode: "receiveAndDelete" });
  const messages = await receiver.receiveMessages(2);
  console.log(`${name}: ${messages.map((message) => message.body).join(", ")}`);
}

await client.close();
await admin.deleteTopic("example-orders");
