import { readEnvelope } from "../../message/index.ts";
import type { Exchanges } from "../../model/commands.ts";
import type { Fragment } from "../fragment.ts";
import { Message, statusOf } from "../storage/message.ts";
import { queueOf } from "./access.ts";

/** No quota and no status refuses these messages: they were let in once, and a refusal would lose them. */
export function putBack(fragment: Fragment, { source, messages }: Exchanges["putBack"]["request"]): void {
  const { packSet } = fragment;
  const { subQueue } = source;
  const queue = queueOf(fragment, source);
  for (const { bytes } of messages) packSet.requireUploaded(bytes);
  const kept = new Set(queue.messages.getAll(messages.map(({ sequence }) => sequence)).map(({ sequence }) => sequence));
  const returning = new Set(messages.map(({ sequence }) => sequence));
  queue.storedLocks.messages.removeLingering(({ message }) => returning.has(message.sequence));
  for (const { bytes, sequence, originSequence, wasSentHere, enqueuedAtMs, expiresAtMs, ...rest } of messages) {
    if (kept.has(sequence) || sequence >= queue.messages.nextSequence) continue;
    kept.add(sequence);
    const { sessionId } = readEnvelope(bytes);
    // How often it was forwarded is no longer known, only that it was.
    const hops = Number(!wasSentHere && source.subscription === null);
    const facts = { enqueuedAtMs, expiresAtMs, originSequence, hops, sessionId };
    const body = packSet.add(bytes, queue.packKindOf());
    const status = statusOf(subQueue, "active");
    const message = new Message(sequence, facts, body, status, 0, rest.deliveryCount, [], null, rest.deadLetteredAtMs);
    queue.replace(null, message);
    fragment.context.history?.record("released", queue, message);
  }
}
