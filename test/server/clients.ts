import { ServiceBusAdministrationClient, ServiceBusClient, type ServiceBusReceivedMessage } from "@azure/service-bus";
import { onTestFinished } from "vitest";

/** The SDK's two clients, without retries, for the length of a test. */
export function connect(connectionString: string) {
  const client = new ServiceBusClient(connectionString, { retryOptions: { maxRetries: 0 } });
  onTestFinished(() => client.close());
  return { client, admin: new ServiceBusAdministrationClient(connectionString) };
}

/** Every message of a queue, or of a topic's subscription, without taking any. */
export async function peekAll(connectionString: string, entity: string, subscription?: string) {
  // A client remembers how far it has peeked, so each look takes a new one.
  const { client } = connect(connectionString);
  const receiver =
    subscription === undefined ? client.createReceiver(entity) : client.createReceiver(entity, subscription);
  const messages: ServiceBusReceivedMessage[] = [];
  for (;;) {
    const page = await receiver.peekMessages(250);
    if (page.length === 0) return messages;
    messages.push(...page);
  }
}
