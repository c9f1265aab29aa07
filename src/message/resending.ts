/** A message that was received from any Service Bus, on its way to another. */

import { UINT_MAX } from "../amqp/codec/codes.ts";
import { valueAt } from "../amqp/codec/decode.ts";
import { Descriptor } from "../amqp/codec/descriptors.ts";
import { encode } from "../amqp/codec/encode.ts";
import { ABSENT, fieldAt, integerAt } from "../amqp/codec/scan.ts";
import { type AmqpValue, asBigInt, asInteger, asMembers, described, timestamp, uint } from "../amqp/codec/values.ts";
import { END_OF_TIME_MS } from "../model/limits.ts";
import { DEAD_LETTER_PROPERTIES } from "../model/mishaps.ts";
import {
  Annotation,
  DESCRIPTOR_BYTES,
  HeaderField,
  type Layout,
  locateSections,
  PROPERTY_FIELD_COUNT,
  PropertyField,
} from "./layout.ts";
import { BROKER_OWNED } from "./normalize.ts";
import { type Envelope, envelopeOf, readMessageId } from "./read.ts";
import { type EntryChanges, type FieldChanges, rewriteMessage } from "./rewrite.ts";
import { canonicalSections, malformed } from "./sections.ts";

const DAY_MS = 86_400_000;

/** What a server says of a message that it delivers or shows. */
export interface Received extends Envelope {
  readonly bytes: Buffer;
  /** With the footer. */
  readonly body: Buffer;
  readonly messageId: string;
  readonly sequenceNumber: bigint;
  readonly enqueuedAtMs: number;
  readonly deliveryCount: number;
  readonly state: "active" | "deferred" | "scheduled";
}

export function readReceived(incoming: Buffer): Received {
  const bytes = canonicalSections(incoming);
  const layout = locateSections(bytes);
  const annotations = asMembers(layout.annotations === ABSENT ? null : valueAt(bytes, layout.annotations));
  const sequenceNumber = asBigInt(annotations.get(Annotation.sequenceNumber));
  const enqueuedAtMs = asInteger(annotations.get(Annotation.enqueuedAt));
  if (sequenceNumber === null || enqueuedAtMs === null) throw malformed("It has no sequence number or enqueued time.");
  const state = asInteger(annotations.get(Annotation.state));
  return {
    ...envelopeOf(bytes, layout),
    timeToLiveMs: timeToLiveOf(bytes, layout, enqueuedAtMs),
    bytes,
    body: bytes.subarray(layout.body),
    messageId: readMessageId(bytes),
    sequenceNumber,
    enqueuedAtMs,
    deliveryCount: integerAt(bytes, fieldAt(bytes, layout.header, HeaderField.deliveryCount)) ?? 0,
    state: state === 1 ? "deferred" : state === 2 ? "scheduled" : "active",
  };
}

/** Azure writes "never" as a full header, and an expiry at the end of time or none. */
function timeToLiveOf(bytes: Buffer, { header, properties }: Layout, enqueuedAtMs: number): number | null {
  const headerMs = integerAt(bytes, fieldAt(bytes, header, HeaderField.timeToLive));
  if (headerMs !== UINT_MAX) return headerMs || null;
  const expiresAtMs = integerAt(bytes, fieldAt(bytes, properties, PropertyField.absoluteExpiryTime));
  if (expiresAtMs === null || expiresAtMs > END_OF_TIME_MS - DAY_MS) return null;
  return Math.max(headerMs, expiresAtMs - enqueuedAtMs);
}

/** For comparing: its properties, without those that a server writes as it falls due or is dead-lettered. */
export function propertiesAsSent(incoming: Buffer): Buffer {
  const bytes = canonicalSections(incoming);
  const { properties, application } = locateSections(bytes);
  const fields = Array.from({ length: PROPERTY_FIELD_COUNT }, (_, field) => {
    const isTime = field === PropertyField.absoluteExpiryTime || field === PropertyField.creationTime;
    const offset = isTime ? ABSENT : fieldAt(bytes, properties, field);
    return offset === ABSENT ? null : valueAt(bytes, offset);
  });
  const own = [...asMembers(application === ABSENT ? null : valueAt(bytes, application))]
    .filter(([name]) => !DEAD_LETTER_PROPERTIES.some((each) => each === name))
    .sort(([left], [right]) => (left < right ? -1 : 1));
  return Buffer.concat([...fields, ...own.flat()].map((value) => encode(value)));
}

export interface Resending {
  readonly nowMs: number;
  readonly timeToLiveMs: number | null;
  /** To add, or with null to remove. */
  readonly annotations: Readonly<Record<string, AmqpValue>>;
}

/** Without what its server added. All else keeps its bytes. */
export function forResending(bytes: Buffer, { nowMs, timeToLiveMs, annotations }: Resending): Buffer {
  const removed: EntryChanges = new Map([...BROKER_OWNED].map((name) => [name, null]));
  const given = Object.entries(annotations).map(
    ([name, value]) => [name, value === null ? null : encode(value)] as const,
  );
  const header: FieldChanges = [];
  header[HeaderField.timeToLive] = timeToLiveMs === null ? null : uint(Math.min(timeToLiveMs, UINT_MAX));
  header[HeaderField.deliveryCount] = null;
  const properties: FieldChanges = [];
  properties[PropertyField.absoluteExpiryTime] = timeToLiveMs === null ? null : timestamp(nowMs + timeToLiveMs);
  if (timeToLiveMs !== null) properties[PropertyField.creationTime] = timestamp(nowMs);
  const changed = new Map([...removed, ...given]);
  return rewriteMessage(bytes, { header, properties, deliveryAnnotations: removed, annotations: changed });
}

/** To be sent in `BATCH_FORMAT`. Azure routes a batch by what its envelope repeats of the first message. */
export function joinBatch(messages: readonly [Buffer, ...Buffer[]]): Buffer {
  const { application, body } = locateSections(messages[0]);
  const envelope = messages[0].subarray(0, application === ABSENT ? body : application - DESCRIPTOR_BYTES);
  return Buffer.concat([envelope, ...messages.map((bytes) => encode(described(Descriptor.data, bytes)))]);
}
