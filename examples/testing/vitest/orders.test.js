// These run at the same time, all on a queue named "orders".

import { expect } from "vitest";
import { test } from "./busway.js";

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

test("a reminder arrives after a day", async ({ namespace, client }) => {
  const tomorrow = new Date(namespace.now().getTime() + DAY);
  await client.createSender("orders").scheduleMessages({ body: "reminder" }, tomorrow);
  const receiver = client.createReceiver("orders");
  expect(await receiver.peekMessages(10)).toMatchObject([{ state: "scheduled" }]);

  await namespace.advanceClock(DAY);
  expect(await receiver.receiveMessages(1)).toMatchObject([{ body: "reminder" }]);
});

test("an order that nobody takes is dead-lettered after a week", async ({ namespace, client }) => {
  await client.createSender("orders").sendMessages({ body: "forgotten" });
  await namespace.advanceClock(8 * DAY);
  const deadLetters = client.createReceiver("orders", { subQueueType: "deadLetter" });
  expect(await deadLetters.receiveMessages(1)).toMatchObject([{ deadLetterReason: "TTLExpiredException" }]);
});

test("a worker may take three minutes", async ({ namespace, client }) => {
  await client.createSender("orders").sendMessages({ body: "slow" });
  const receiver = client.createReceiver("orders", { maxAutoLockRenewalDurationInMs: 0 });
  const [order] = await receiver.receiveMessages(1);
  await namespace.advanceClock(3 * MINUTE);
  await receiver.completeMessage(order);
  expect(await receiver.peekMessages(10)).toEqual([]);
});
