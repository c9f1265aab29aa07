/**
 * Messages between their bytes and JSON. JSON cannot say all that AMQP can, so a message is made by changing an
 * original only where the JSON differs from it. An export carries that original, and an edit has it at hand.
 */

import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { valueAt } from "../../amqp/codec/decode.ts";
import { encode } from "../../amqp/codec/encode.ts";
import { forEachEntry, textAt } from "../../amqp/codec/scan.ts";
import { type AmqpValue, timestamp } from "../../amqp/codec/values.ts";
import { editMessage, normalizeMessage, readBody, readProperties, replaceBody } from "../../message/index.ts";
import { Annotation, HeaderField, locateSections } from "../../message/layout.ts";
import { type EntryChanges, type FieldChanges, rewriteMessage } from "../../message/rewrite.ts";
import type { BrowsedMessage } from "../../model/commands.ts";
import { CORRELATION_FIELDS } from "../../model/definitions.ts";
import { readHolder } from "../../model/holders.ts";
import { END_OF_TIME_MS } from "../../model/limits.ts";
import { type Located, sequenceNumberOf } from "../../model/partitioning.ts";
import type { Message, StoredMessage } from "../types.ts";
import { fromBase64, withEditedBody } from "./edited-body.ts";
import { propertyFromJson, propertyToJson } from "./property-json.ts";

type TextOrBytes = Pick<Message, "body" | "bodyEncoding">;

const TEXT_FIELDS = [...CORRELATION_FIELDS, "partitionKey"] as const;
const NO_BYTES = Buffer.alloc(0);

export function bytesToJson(bytes: Buffer, maxBytes = bytes.length): TextOrBytes {
  if (!isUtf8(bytes)) return { body: bytes.toString("base64", 0, maxBytes), bodyEncoding: "base64" };
  // Streaming holds back a character that the cut would split.
  return { body: new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, maxBytes), { stream: true }) };
}

export function bytesFromJson({ body, bodyEncoding }: TextOrBytes): Buffer {
  return bodyEncoding === "base64" ? fromBase64("body", body) : Buffer.from(body);
}

export function messageToJson(message: Located<BrowsedMessage>, maxBodyBytes?: number): StoredMessage {
  const { bytes, lockHolder } = message;
  const { fields, timeToLiveMs, scheduledAtMs } = readProperties(bytes);
  const { kind, bytes: body } = readBody(bytes);
  const application = [...applicationOf(bytes)].map(([name, value]) => [name, propertyToJson(value)]);
  return {
    sequenceNumber: String(sequenceNumberOf(message)),
    ...Object.fromEntries(TEXT_FIELDS.flatMap((name) => (name in fields ? [[name, fields[name]]] : []))),
    ...(timeToLiveMs !== null && { timeToLiveMs }),
    ...(scheduledAtMs !== null && { scheduledAtMs }),
    applicationProperties: Object.fromEntries(application),
    ...bytesToJson(body, maxBodyBytes),
    ...(kind !== "data" && { bodyKind: kind }),
    bodyTruncated: body.length > (maxBodyBytes ?? body.length),
    state: message.state,
    enqueuedAtMs: message.enqueuedAtMs,
    expiresAtMs: message.expiresAtMs >= END_OF_TIME_MS ? null : message.expiresAtMs,
    dueAtMs: message.dueAtMs,
    ...(message.deadLetteredAtMs !== undefined && { deadLetteredAtMs: message.deadLetteredAtMs }),
    deliveryCount: message.deliveryCount,
    sizeBytes: bytes.length,
    lock: lockHolder === null ? null : { ...readHolder(lockHolder), untilMs: message.lockedUntilMs },
  };
}

/** With all that is needed to make the same message again. */
export function messageToExport(message: Located<BrowsedMessage>): StoredMessage {
  // `amqp` says the kind of body too, and version 1 would refuse a file that named it, or the time of death.
  const { bodyKind: _, deadLetteredAtMs: _died, ...json } = messageToJson(message);
  return { ...json, amqp: originalOf(message.bytes) };
}

/** The field `amqp`. A plain body is not written twice. */
export function originalOf(bytes: Buffer): string {
  const bare = replaceBody(bytes, NO_BYTES);
  const isPlain = replaceBody(bare, readBody(bytes).bytes).equals(bytes);
  return (isPlain ? bare : bytes).toString("base64");
}

/** Normalized, and ready to send. */
export function messageFromJson(json: Message, newMessageId: () => string, stored?: Buffer): Buffer {
  const carried = json.amqp === undefined ? null : normalizeMessage(fromBase64("amqp", json.amqp), newMessageId);
  const original = carried ?? stored ?? replaceBody(NO_BYTES, NO_BYTES);
  const withBody = withEditedBody(original, bytesFromJson(json));
  return normalizeMessage(withProperties(withBody, json), newMessageId);
}

function withProperties(bytes: Buffer, json: Message): Buffer {
  const before = readProperties(bytes);
  const { timeToLiveMs = null, scheduledAtMs = null } = json;
  const changedFields = TEXT_FIELDS.filter((name) => json[name] !== before.fields[name]);
  const edited = editMessage(bytes, {
    fields: Object.fromEntries(changedFields.map((name) => [name, json[name] ?? null])),
    timeToLiveMs: timeToLiveMs === before.timeToLiveMs ? undefined : (timeToLiveMs ?? undefined),
  });
  const header: FieldChanges = [];
  if (timeToLiveMs === null && before.timeToLiveMs !== null) header[HeaderField.timeToLive] = null;
  const schedule = scheduledAtMs === null ? null : encode(timestamp(scheduledAtMs));
  const annotations =
    scheduledAtMs === before.scheduledAtMs ? undefined : new Map([[Annotation.scheduledAt, schedule]]);
  return rewriteMessage(edited, { header, annotations, application: applicationChanges(bytes, json) });
}

function applicationChanges(bytes: Buffer, { applicationProperties = {} }: Message): EntryChanges | undefined {
  const before = applicationOf(bytes);
  const changes: EntryChanges = new Map();
  for (const name of before.keys()) {
    if (!Object.hasOwn(applicationProperties, name)) changes.set(name, null);
  }
  for (const [name, json] of Object.entries(applicationProperties)) {
    const old = before.get(name);
    if (old !== undefined && isDeepStrictEqual(propertyToJson(old), json)) continue;
    changes.set(name, encode(propertyFromJson(name, json, old ?? null)));
  }
  return changes.size === 0 ? undefined : changes;
}

function applicationOf(bytes: Buffer): Map<string, AmqpValue> {
  const properties = new Map<string, AmqpValue>();
  forEachEntry(bytes, locateSections(bytes).application, (key, value) => {
    properties.set(textAt(bytes, key) ?? "", valueAt(bytes, value));
  });
  return properties;
}
