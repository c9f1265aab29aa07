import { Code, isString, UINT_MAX } from "../amqp/codec/codes.ts";
import { valueAt } from "../amqp/codec/decode.ts";
import { ABSENT, contentStart, fieldAt, forEachEntry, integerAt, textAt, valueEnd } from "../amqp/codec/scan.ts";
import { asBigInt, uuidText } from "../amqp/codec/values.ts";
import { CORRELATION_FIELDS } from "../model/definitions.ts";
import type { MessageProperties, PropertyValue, TextField } from "../model/properties.ts";
import { Annotation, HeaderField, type Layout, locateSections, PropertyField } from "./layout.ts";
import { toPropertyValue } from "./property-values.ts";
import { AssignedId } from "./rewrite.ts";

/** What decides where a message goes, and when it comes and goes. */
export interface Envelope {
  timeToLiveMs: number | null;
  scheduledAtMs: number | null;
  sessionId: string | null;
  partitionKey: string | null;
  viaPartitionKey: string | null;
  deadLetterSource?: string;
}

export function readEnvelope(bytes: Buffer): Envelope {
  return envelopeOf(bytes, locateSections(bytes));
}

export function readMessageId(bytes: Buffer): string {
  return identifierAt(bytes, fieldAt(bytes, locateSections(bytes).properties, PropertyField.messageId)) ?? "";
}

/** Where a message's id and its correlation id stand as UTF-8. An id that it lacks is empty. */
export interface IdRanges {
  bytes: Buffer;
  start: number;
  middle: number;
  correlationStart: number;
  end: number;
}

/** Fills in `ranges`. Ids that are strings, as nearly all are, are found in place. */
export function idRanges(bytes: Buffer, ranges: IdRanges): IdRanges {
  const { properties } = locateSections(bytes);
  const id = fieldAt(bytes, properties, PropertyField.messageId);
  const correlation = fieldAt(bytes, properties, PropertyField.correlationId);
  if (isStringAt(bytes, id) && (correlation === ABSENT || isStringAt(bytes, correlation))) {
    ranges.bytes = bytes;
    ranges.start = contentStart(bytes, id);
    ranges.middle = valueEnd(bytes, id);
    ranges.correlationStart = correlation === ABSENT ? 0 : contentStart(bytes, correlation);
    ranges.end = correlation === ABSENT ? 0 : valueEnd(bytes, correlation);
    return ranges;
  }
  const text = identifierAt(bytes, id) ?? "";
  ranges.bytes = Buffer.from(text + (identifierAt(bytes, correlation) ?? ""));
  ranges.start = 0;
  ranges.middle = ranges.correlationStart = Buffer.byteLength(text);
  ranges.end = ranges.bytes.length;
  return ranges;
}

function isStringAt(bytes: Buffer, offset: number): boolean {
  return offset !== ABSENT && isString(bytes[offset] as number);
}

/** Of one encoded value. Null if it is no text. */
export function readText(value: Buffer): string | null {
  return textAt(value, 0);
}

export function readProperties(bytes: Buffer): MessageProperties {
  const layout = locateSections(bytes);
  const { timeToLiveMs, scheduledAtMs, partitionKey, viaPartitionKey, deadLetterSource } = envelopeOf(bytes, layout);
  const fields: Partial<Record<TextField, string>> = {};
  for (const name of CORRELATION_FIELDS) {
    const text = identifierAt(bytes, fieldAt(bytes, layout.properties, PropertyField[name]));
    if (text !== null) fields[name] = text;
  }
  if (partitionKey !== null) fields.partitionKey = partitionKey;
  if (viaPartitionKey !== null) fields.viaPartitionKey = viaPartitionKey;
  const application = new Map<string, PropertyValue>();
  forEachEntry(bytes, layout.application, (key, value) => {
    application.set(textAt(bytes, key) ?? "", toPropertyValue(valueAt(bytes, value)));
  });
  const hasAssignedId = AssignedId.isAt(bytes, fieldAt(bytes, layout.properties, PropertyField.messageId)) || undefined;
  return { fields, timeToLiveMs, scheduledAtMs, application, deadLetterSource, hasAssignedId };
}

/** An id of any of its AMQP types, as text. Binary that is not UTF-8 is read bytewise, so that different ids stay different. */
export function identifierAt(bytes: Buffer, offset: number): string | null {
  if (offset === ABSENT) return null;
  if (bytes[offset] === Code.uuid) return uuidText(bytes.subarray(offset + 1, offset + 17));
  const text = textAt(bytes, offset);
  if (text !== null && !text.includes("\ufffd")) return text;
  const value = valueAt(bytes, offset);
  return Buffer.isBuffer(value) ? value.toString("latin1") : (text ?? asBigInt(value)?.toString() ?? null);
}

export function envelopeOf(bytes: Buffer, layout: Layout): Envelope {
  const envelope: Envelope = {
    timeToLiveMs: timeToLiveOf(bytes, layout),
    scheduledAtMs: null,
    sessionId: textAt(bytes, fieldAt(bytes, layout.properties, PropertyField.sessionId)),
    partitionKey: null,
    viaPartitionKey: null,
  };
  if (layout.annotations === ABSENT) return envelope;
  forEachEntry(bytes, layout.annotations, (key, value) => {
    const name = textAt(bytes, key);
    if (name === Annotation.scheduledAt) envelope.scheduledAtMs = integerAt(bytes, value);
    else if (name === Annotation.partitionKey) envelope.partitionKey = textAt(bytes, value);
    else if (name === Annotation.viaPartitionKey) envelope.viaPartitionKey = textAt(bytes, value);
    else if (name === Annotation.deadLetterSource) envelope.deadLetterSource = textAt(bytes, value) ?? undefined;
  });
  return envelope;
}

/** The header holds 49 days at most. The SDKs express more as the span from creation to expiry. */
function timeToLiveOf(bytes: Buffer, layout: Layout): number | null {
  const headerMs = integerAt(bytes, fieldAt(bytes, layout.header, HeaderField.timeToLive));
  if (headerMs === null || headerMs <= 0) return null;
  if (headerMs !== UINT_MAX) return headerMs;
  const createdAtMs = integerAt(bytes, fieldAt(bytes, layout.properties, PropertyField.creationTime));
  const expiresAtMs = integerAt(bytes, fieldAt(bytes, layout.properties, PropertyField.absoluteExpiryTime));
  return createdAtMs === null || expiresAtMs === null ? headerMs : Math.max(headerMs, expiresAtMs - createdAtMs);
}
