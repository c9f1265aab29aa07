import { array, int, long, stringMap, timestamp, uuid } from "../../../amqp/codec/values.ts";
import { TO_PEEK } from "../../../auth/rights.ts";
import { refusalToSend } from "../../../entity-client/access.ts";
import { COMPLETE, lockTokenUuid, type Sender } from "../../../entity-client/index.ts";
import { checkedPatch, encodeDelivery, normalizeMessage, replaceBody } from "../../../message/index.ts";
import type { Outcome } from "../../../model/commands.ts";
import { holderOn } from "../../../model/holders.ts";
import { LIMITS } from "../../../model/limits.ts";
import { tooLarge } from "../incoming.ts";
import { deadLetter, withoutLock } from "../outcomes.ts";
import { maxMessageBytesOf, sendingAs } from "../sender-link.ts";
import { type Answer, type Call, expected, Members, type Operation } from "./call.ts";

const RECEIVE_AND_DELETE = 0n;
const PEEK_LOCK = 1n;

/** Microsoft's table of rights puts scheduling under Listen, though the SDKs offer it on senders. */
const TO_SCHEDULE = ["Send", "Listen"] as const;

/** The SDKs repeat beside a message what it says itself. */
const SCHEDULED_MEMBERS = ["message", "message-id", "session-id", "partition-key", "via-partition-key"];

export const MESSAGE_OPERATIONS: Readonly<Record<string, Operation>> = {
  "peek-message": {
    right: TO_PEEK,
    members: ["from-sequence-number", "message-count", "omit-message-body"],
    run: peek,
  },
  "renew-lock": { right: "Listen", members: ["lock-tokens"], run: renewLocks },
  "receive-by-sequence-number": {
    right: "Listen",
    members: ["sequence-numbers", "receiver-settle-mode"],
    run: receiveDeferred,
  },
  "update-disposition": {
    right: "Listen",
    members: [
      "lock-tokens",
      "disposition-status",
      "properties-to-modify",
      "deadletter-reason",
      "deadletter-description",
    ],
    run: settle,
  },
  "batch-delete-messages": {
    right: "Listen",
    members: ["message-count", "enqueued-time-utc"],
    refusesTransactions: true,
    auditedAs: "purge",
    run: deleteBatch,
  },
  "schedule-message": { right: TO_SCHEDULE, members: ["messages"], run: schedule },
  "cancel-scheduled-message": { right: TO_SCHEDULE, members: ["sequence-numbers"], run: cancelScheduled },
};

async function peek({ source, body }: Call): Promise<Answer> {
  const found = await source.peek({
    fromSequenceNumber: body.long("from-sequence-number"),
    count: body.count("message-count", 1, LIMITS.messagesPerPeek),
    sessionId: body.optionalSessionId(),
  });
  const omitsBodies = body.flag("omit-message-body");
  const messages = found.map((message) => {
    const shown = omitsBodies ? { ...message, bytes: replaceBody(message.bytes, Buffer.alloc(0)) } : message;
    return stringMap({ message: encodeDelivery(shown, message.fragment) });
  });
  return messages.length === 0 ? null : { messages };
}

async function renewLocks({ source, body }: Call): Promise<Answer> {
  return { expirations: array("timestamp", (await source.renewLocks(body.locks())).map(timestamp)) };
}

/** Three SDKs read a lock token beside the message, and two read it inside. */
async function receiveDeferred({ client, source, body, session }: Call): Promise<Answer> {
  const mode = body.long("receiver-settle-mode");
  const deletes = mode === RECEIVE_AND_DELETE;
  if (!deletes && mode !== PEEK_LOCK) expected("receiver-settle-mode", "0 or 1");
  const sessionId = body.optionalSessionId();
  const received = await source.receiveDeferred({
    sequenceNumbers: body.sequenceNumbers(),
    mode: deletes ? "receiveAndDelete" : "peekLock",
    session: sessionId === null ? null : session(sessionId),
    holder: holderOn(client.id, client.remoteAddress),
  });
  const messages = received.map((message) => {
    if (deletes) return stringMap({ message: encodeDelivery(withoutLock(message), message.fragment) });
    const token = lockTokenUuid(message);
    return stringMap({ message: encodeDelivery(message, message.fragment, token), "lock-token": uuid(token) });
  });
  return { messages };
}

async function settle({ source, body, transaction }: Call): Promise<Answer> {
  const locks = body.locks();
  const outcome = outcomeOf(body);
  const staging = transaction();
  if (staging === null) await source.settleAll(locks, outcome);
  else for (const lock of locks) staging.settle(source, lock, outcome);
  await staging?.checkLocks();
  return {};
}

function outcomeOf(body: Members): Outcome {
  const properties = body.map("properties-to-modify")?.all ?? new Map();
  switch (body.text("disposition-status").toLowerCase()) {
    case "completed":
      return COMPLETE;
    case "abandoned":
      return { kind: "abandon", patch: checkedPatch(properties) };
    case "defered":
      return { kind: "defer", patch: checkedPatch(properties) };
    case "suspended":
      return deadLetter(
        properties,
        body.optionalText("deadletter-reason"),
        body.optionalText("deadletter-description"),
      );
    default:
      return expected("disposition-status", "completed, abandoned, defered or suspended");
  }
}

async function deleteBatch({ source, body }: Call): Promise<Answer> {
  const deleted = await source.purge({
    state: "active",
    count: body.count("message-count", 1, LIMITS.messagesPerBatchDelete),
    enqueuedBeforeMs: Number(body.long("enqueued-time-utc")),
    sessionId: body.optionalSessionId(),
  });
  return { "message-count": int(deleted) };
}

async function schedule(call: Call): Promise<Answer> {
  const sender = senderOf(call);
  const limitBytes = maxMessageBytesOf(sender.definition);
  const messages = call.body.items("messages").map((entry) => {
    const members = new Members(entry);
    members.allowOnly(SCHEDULED_MEMBERS);
    const bytes = members.get("message");
    if (!Buffer.isBuffer(bytes)) return expected("message", "binary");
    if (bytes.length > limitBytes) throw tooLarge("message", bytes.length, limitBytes);
    return normalizeMessage(bytes, call.newMessageId);
  });
  if (messages.length === 0) return { "sequence-numbers": array("long", []) };
  const numbers = await (call.transaction()?.schedule(sender, messages) ?? sender.schedule(messages));
  return { "sequence-numbers": array("long", numbers.map(long)) };
}

async function cancelScheduled(call: Call): Promise<Answer> {
  const sender = senderOf(call);
  const numbers = call.body.sequenceNumbers();
  const staging = call.transaction();
  if (staging === null) await sender.cancelScheduled(numbers);
  else staging.cancelScheduled(sender, numbers);
  return {};
}

/** The status of an entity is left to its container, whose view of it is never behind. */
function senderOf({ client, source, address }: Call): Sender {
  const refusal = refusalToSend(source);
  if (refusal !== null && refusal.kind !== "entityDisabled") throw refusal;
  return sendingAs(client, address, client.front.entities.sender(source.definition));
}
