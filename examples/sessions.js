import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { connectionString } from "./connection-string.js";

const admin = new ServiceBusAdministrationClient(connectionString);
const client = new ServiceBusClient(connectionString);

await admin.createQueue("example-payments", { requiresSession: true });
const sender = client.createSender("example-payments");
await sender.sendMessages({ sessionId: "ada", body: 100 });
await sender.sendMessages({ sessionId: "grace", body: 50 });
await sender.sendMessages({ sessionId: "ada", body: -30 });

// Whoever holds a session is the only one to get its messages and to change its state.
for (let handled = 0; handled < 3; handled++) {
  const session = await client.acceptNextSession("example-payments");
  const [payment] = await session.receiveMessages(1);
  const balance = ((await session.getSessionState()) ?? 0) + payment.body;
  await session.setSessionState(balance);
  await session.completeMessage(payment);
  await session.close();
  console.log(`${session.sessionId}: ${balance}`);
}

await client.close();
await admin.deleteQueue("example-payments");
