import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { Key } from "./cells.ts";
import type { FieldReader, FieldWriter } from "./fields.ts";
import { Message, NO_PATCHES, type Progress } from "./message.ts";
import type { Slice } from "./pack.ts";

/** Which of the fields that most messages lack a row has. Part of the stored format, like the order of the fields. */
const HAS = { expiry: 1, session: 2, dueTime: 4, deliveries: 8, patches: 16, sentTo: 32, death: 64 } as const;

export function writeMessage(message: Message, fields: FieldWriter): void {
  const { expiresAtMs, sessionId, dueAtMs, deliveryCount, patches, sentTo, diedAtMs } = message;
  const has =
    (expiresAtMs === END_OF_TIME_MS ? 0 : HAS.expiry) |
    (sessionId === null ? 0 : HAS.session) |
    (dueAtMs === 0 ? 0 : HAS.dueTime) |
    (deliveryCount === 0 ? 0 : HAS.deliveries) |
    (patches.length === 0 ? 0 : HAS.patches) |
    (sentTo === null ? 0 : HAS.sentTo) |
    (diedAtMs === 0 ? 0 : HAS.death);
  fields.number(has);
  fields.number(message.status);
  writeSlice(message.body, fields);
  fields.number(message.enqueuedAtMs);
  fields.number(message.originSequence);
  fields.number(message.hops);
  if (has & HAS.expiry) fields.number(expiresAtMs);
  if (sessionId !== null) fields.text(sessionId);
  if (has & HAS.dueTime) fields.number(dueAtMs);
  if (has & HAS.deliveries) fields.number(deliveryCount);
  if (has & HAS.patches) fields.number(patches.length);
  for (const patch of patches) writeSlice(patch, fields);
  if (has & HAS.sentTo) fields.text(JSON.stringify(sentTo));
  if (has & HAS.death) fields.number(diedAtMs);
}

export function readMessage(fields: FieldReader, sequence: Key): Message {
  const has = fields.number();
  const status = fields.number();
  const body = readSlice(fields);
  const facts = {
    enqueuedAtMs: fields.number(),
    originSequence: fields.number(),
    hops: fields.number(),
    expiresAtMs: has & HAS.expiry ? fields.number() : END_OF_TIME_MS,
    sessionId: has & HAS.session ? fields.text() : null,
  };
  const dueAtMs = has & HAS.dueTime ? fields.number() : 0;
  const deliveryCount = has & HAS.deliveries ? fields.number() : 0;
  const patches = has & HAS.patches ? Array.from({ length: fields.number() }, () => readSlice(fields)) : NO_PATCHES;
  const sentTo = has & HAS.sentTo ? (JSON.parse(fields.text()) as Progress["sentTo"]) : null;
  const diedAtMs = has & HAS.death ? fields.number() : 0;
  return new Message(sequence as number, facts, body, status, dueAtMs, deliveryCount, patches, sentTo, diedAtMs);
}

export function writeSlice({ pack, offset, length, packBytes }: Slice, fields: FieldWriter): void {
  fields.number(pack);
  fields.number(offset);
  fields.number(length);
  fields.number(packBytes);
}

export function readSlice(fields: FieldReader): Slice {
  return { pack: fields.number(), offset: fields.number(), length: fields.number(), packBytes: fields.number() };
}
