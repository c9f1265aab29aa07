import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { connectionString } from "./connection-string.js";

const admin = new ServiceBusAdministrationClient(connectionString);
const client = new ServiceBusClient(connectionString);

await admin.createQueue("example-jobs", { maxDeliveryCount: 3 });
await client.createSender("example-jobs").sendMessages({ body: "a job that always fails" });

const receiver = client.createReceiver("example-jobs");
for (let attempt = 1; attempt <= 3; attempt++) {
  const [job] = await receiver.receiveMessages(1);
  console.log(`Attempt ${attempt} failed`);
  await receiver.abandonMessage(job);
}

const deadLetters = client.createReceiver("example-jobs", { subQueueType: "deadLetter" });
const [job] = await deadLetters.receiveMessages(1);
console.log(`${job.deadLetterReason}: ${job.body}`);
await deadLetters.completeMessage(job);

await client.close();
await admin.deleteQueue("example-jobs");
