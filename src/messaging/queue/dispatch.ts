import type { Message } from "../storage/message.ts";
import { readableTogether, slicesOf } from "../storage/message-bytes.ts";
import type { Consumer, DeliveryQueue } from "./delivery-queue.ts";
import type { Queue } from "./queue.ts";

/** Receivers that are woken beyond one for each message, since some may have no credit to bring. */
const FEWEST_SPARE_WAKE_UPS = 8;
const MOST_ROUNDS_OF_WAKE_UPS = 32;
const MOST_MESSAGES_PER_WAKE_UP = 128;

/**
 * Why dispatch stopped early: it waits for the next commit, the step's budget ran out, or receivers that were woken
 * or whose gateway was behind may soon take the next message.
 */
export type Stall = "commit" | "budget" | "receivers" | null;

/** How a round of dealing ended. When it is delayed, as behind expired messages, there may be some to take soon. */
type End = "empty" | "noCredit" | "congested" | "unsynced" | "delayed";

/** Locks the available messages, oldest first, and deals them to its receivers in turn. It may throw NotReady. */
export function dispatch(queue: Queue, deliveryQueue: DeliveryQueue): Stall {
  const { receivers } = deliveryQueue;
  const end = deliveryQueue === queue.sessions.free ? "noCredit" : deal(queue, deliveryQueue);
  for (const receiver of receivers) receiver.endPush();
  if (end === null) return "budget";
  if (end === "congested") return "receivers";
  if (end === "noCredit") return wakeSome(deliveryQueue);
  // A drain waits for a message that was there when it asked, but not for one that is still arriving.
  if (end !== "delayed") for (const receiver of receivers) receiver.served(false);
  return end === "empty" ? null : "commit";
}

/** Receivers of a partitioned entity bring credit when they are told of messages. One message must not wake thousands. */
function wakeSome(deliveryQueue: DeliveryQueue): Stall {
  const { receivers, turn } = deliveryQueue;
  const available = deliveryQueue.upcoming(Math.min(receivers.length, MOST_MESSAGES_PER_WAKE_UP)).length;
  const spare = Math.max(FEWEST_SPARE_WAKE_UPS, Math.ceil(receivers.length / MOST_ROUNDS_OF_WAKE_UPS));
  let left = available === 0 ? 0 : available + spare;
  for (let passed = 0; passed < receivers.length; passed++) {
    if (receivers[(turn + passed) % receivers.length]?.served(left > 0)) left--;
  }
  return available > 0 && left === 0 ? "receivers" : null;
}

/** Null if the budget ran out, or if something must be fetched before the rest. */
function deal(queue: Queue, deliveryQueue: DeliveryQueue): End | null {
  let end: End | null = null;
  queue.context.budget.repeat(() => {
    end = dealSome(queue, deliveryQueue);
    return end === null;
  });
  return end;
}

/** All that the receivers have credit for is fetched together. Null if there may be more to do. */
function dealSome(queue: Queue, deliveryQueue: DeliveryQueue): End | null {
  const { budget, commits } = queue.context;
  if (deliveryQueue.heldUntilCommit > commits.durable) return "delayed";
  const credit = deliveryQueue.receivers.reduce((sum, receiver) => sum + receiver.credit, 0);
  const sequences = deliveryQueue.upcoming(Math.max(1, Math.min(credit, budget.batch)));
  const unsyncedAt = sequences.findIndex((sequence) => queue.unsynced.has(sequence));
  const upcoming = queue.messages.getAll(unsyncedAt < 0 ? sequences : sequences.slice(0, Math.max(1, unsyncedAt)));
  const [first] = upcoming;
  if (first === undefined) return "empty";
  if (queue.expiry.isDue(first)) {
    if (!commits.hasRoomForStep) return "delayed";
    budget.shorten();
    const oldest = queue.messages.getAll(deliveryQueue.upcoming(budget.shortBatch));
    queue.expiry.applyToDue(oldest);
    // The sweep is at work on such a backlog too, and shares the commit.
    const isBacklog = oldest.length === budget.shortBatch && oldest.every((message) => queue.expiry.isDue(message));
    return (isBacklog || budget.exhausted) && commits.written > commits.durable ? "delayed" : null;
  }
  if (unsyncedAt === 0) return "unsynced";
  if (credit === 0) return "noCredit";
  if (nextToTake(deliveryQueue, first) === undefined) return "congested";
  const expiredAt = upcoming.findIndex((message) => queue.expiry.isDue(message));
  const ready = readableTogether(expiredAt < 0 ? upcoming : upcoming.slice(0, expiredAt), budget.limits.bytes);
  queue.packSet.require(slicesOf(ready));
  for (const message of ready) {
    const receiver = nextToTake(deliveryQueue, message);
    if (receiver === undefined) break;
    deliver(queue, deliveryQueue, message, receiver);
  }
  queue.activity.accessed();
  return null;
}

function deliver(queue: Queue, deliveryQueue: DeliveryQueue, message: Message, receiver: Consumer): void {
  deliveryQueue.turn++;
  deliveryQueue.took(message.sequence);
  const lock = queue.lock(message, receiver.holder, receiver.conduit);
  if (lock.session !== null) lock.pushNumber = ++lock.session.pushed;
  queue.storedLocks.storeSoon(lock);
  receiver.push(queue.handOut(lock), lock.session && queue.storedLocks.committedPushes(lock.session));
  queue.context.budget.bytes += message.body.length;
}

function nextToTake(deliveryQueue: DeliveryQueue, { body }: Message): Consumer | undefined {
  const { receivers } = deliveryQueue;
  for (let passed = 0; passed < receivers.length; passed++, deliveryQueue.turn++) {
    if (deliveryQueue.turn >= receivers.length) deliveryQueue.turn = 0;
    const receiver = receivers[deliveryQueue.turn] as Consumer;
    if (receiver.credit > 0 && receiver.conduit.hasRoomFor(body.length)) return receiver;
  }
  return undefined;
}
