import { closedToReceiver, wrongSessionUse } from "../../model/access.ts";
import type { SessionReceipts } from "../../model/broker-port.ts";
import type { Source, SubQueue } from "../../model/commands.ts";
import { nameKey } from "../../model/definitions.ts";
import { entityNotFound } from "../../model/errors.ts";
import { formatAddress } from "../../model/paths.ts";
import type { DemandTarget } from "../../model/router.ts";
import type { Fragment } from "../fragment.ts";
import type { DeliveryQueue } from "../queue/delivery-queue.ts";
import type { Queue } from "../queue/queue.ts";
import { resumeSession } from "../queue/session-resumption.ts";
import type { Tap } from "../tail/tap.ts";
import type { TapReader } from "../tail/tap-reader.ts";
import { readerOf } from "../tail/taps.ts";

/** The queue or subscription that a command names. */
export function queueOf(fragment: Fragment, source: Source): Queue {
  if (source.subscription === null) return fragment.root;
  const subscription = fragment.subscriptions.byName.get(nameKey(source.subscription));
  if (subscription === undefined) throw entityNotFound(formatAddress(fragment.definition.name, source));
  return subscription.queue;
}

/** The queue for a client that takes messages from it, with or without a session. */
export function queueToReceiveFrom(fragment: Fragment, source: Source, withSession: boolean): Queue {
  const queue = queueOf(fragment, source);
  const refusal = closedToReceiver(queue.path, queue.settings, source.subQueue, withSession);
  if (refusal !== null) throw refusal;
  queue.activity.accessed();
  return queue;
}

export function tapOf(fragment: Fragment, source: Source): Tap | undefined {
  return queueOf(fragment, source).taps?.get(source.subQueue);
}

export function checkSessionUse(queue: Queue, subQueue: SubQueue, withSession: boolean): void {
  const refusal = wrongSessionUse(queue.path, queue.settings, subQueue, withSession);
  if (refusal !== null) throw refusal;
}

/** Where a standing receiver waits. */
export function deliveryQueueFor(
  fragment: Fragment,
  { source, wants, holder }: DemandTarget,
  received: SessionReceipts,
): DeliveryQueue | TapReader {
  if (wants === "arrivals") return readerOf(queueOf(fragment, source), source.subQueue, holder);
  const queue = queueToReceiveFrom(fragment, source, wants !== "messages");
  if (wants === "messages") return queue.subQueues[source.subQueue];
  if (wants === "freeSessions") return queue.sessions.free;
  const session = queue.sessions.held(wants);
  resumeSession(queue, session, received);
  return session;
}
