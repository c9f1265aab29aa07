import { Code, UINT_MAX } from "../amqp/codec/codes.ts";
import { Descriptor } from "../amqp/codec/descriptors.ts";
import { encode } from "../amqp/codec/encode.ts";
import {
  ABSENT,
  byteAt,
  fieldAt,
  firstItem,
  integerAt,
  isTrueAt,
  sizeAt,
  sizeWidth,
  valueEnd,
} from "../amqp/codec/scan.ts";
import { symbol } from "../amqp/codec/values.ts";
import { Writer } from "../amqp/codec/writer.ts";
import type { MessageState, StoredMessage } from "../model/commands.ts";
import { END_OF_TIME_MS } from "../model/limits.ts";
import { shownPartitionKey } from "../model/partitioning.ts";
import {
  Annotation,
  DESCRIPTOR_BYTES,
  HeaderField,
  type Layout,
  locateSections,
  PROPERTY_FIELD_COUNT,
  PropertyField,
} from "./layout.ts";
import { envelopeOf, readEnvelope } from "./read.ts";

const STATE_NUMBERS: Readonly<Record<MessageState, number>> = {
  active: 0,
  locked: 0,
  retrying: 0,
  deferred: 1,
  scheduled: 2,
};

/** An annotation's key and its value's type, encoded once. The value that follows has a fixed width. */
function entryStart(name: string, code: number): Buffer {
  return Buffer.concat([encode(symbol(name)), Buffer.of(code)]);
}

const LOCK_TOKEN = entryStart(Annotation.lockToken, Code.uuid);
const SEQUENCE = entryStart(Annotation.sequenceNumber, Code.long);
const ORIGIN_SEQUENCE = entryStart(Annotation.enqueueSequenceNumber, Code.long);
const ENQUEUED_AT = entryStart(Annotation.enqueuedAt, Code.timestamp);
const LOCKED_UNTIL = entryStart(Annotation.lockedUntil, Code.timestamp);
const PARTITION_KEY = encode(symbol(Annotation.partitionKey));
const STATE = entryStart(Annotation.state, Code.int);

/** How a message is being handed to a client. */
export interface Presentation {
  readonly fragment: number;
  /** As a UUID, if the client gets a lock. */
  readonly lockToken: Buffer | null;
  /** On a link a message is always active, and Azure does not say so. */
  readonly showsState: boolean;
}

/** Writes the sections that the broker has a say in, and returns the rest of the message, which is sent as stored. */
export function writeDelivery(writer: Writer, message: StoredMessage, presentation: Presentation): Buffer {
  const { bytes } = message;
  const layout = locateSections(bytes);
  writeHeader(writer, message, layout.header);
  writeDeliveryAnnotations(writer, bytes, presentation.lockToken, layout.deliveryAnnotations);
  writeAnnotations(writer, message, presentation, layout);
  writeProperties(writer, message, layout);
  return bytes.subarray(layout.application === ABSENT ? layout.body : layout.application - DESCRIPTOR_BYTES);
}

/** A message as a management reply holds it. */
export function encodeDelivery(message: StoredMessage, fragment: number, lockToken: Buffer | null = null): Buffer {
  const writer = new Writer();
  const rest = writeDelivery(writer, withOwnTimeToLive(message), { fragment, lockToken, showsState: true });
  return Buffer.concat([writer.written(), rest]);
}

/** A scheduled message does not age yet, but whoever peeks at it is shown the time to live that it will have. */
function withOwnTimeToLive(message: StoredMessage): StoredMessage {
  const timeToLiveMs = message.state === "scheduled" ? readEnvelope(message.bytes).timeToLiveMs : null;
  return timeToLiveMs === null ? message : { ...message, expiresAtMs: message.enqueuedAtMs + timeToLiveMs };
}

function expires({ expiresAtMs }: StoredMessage): boolean {
  return expiresAtMs < END_OF_TIME_MS;
}

/** The .NET and Java SDKs fail without a delivery count. */
function writeHeader(writer: Writer, message: StoredMessage, header: number): void {
  const { bytes, expiresAtMs, enqueuedAtMs } = message;
  const list = writer.beginComposite(Descriptor.header);
  writeFlag(writer, bytes, fieldAt(bytes, header, HeaderField.durable));
  const priority = integerAt(bytes, fieldAt(bytes, header, HeaderField.priority));
  writer.byte(priority === null ? Code.null : Code.ubyte);
  if (priority !== null) writer.byte(priority);
  if (expires(message)) writer.uint(Math.max(0, Math.min(expiresAtMs - enqueuedAtMs, UINT_MAX)));
  else writer.nulls(1);
  writeFlag(writer, bytes, fieldAt(bytes, header, HeaderField.firstAcquirer));
  writer.uint(message.deliveryCount);
  writer.endCollection(list, 5);
}

function writeFlag(writer: Writer, bytes: Buffer, offset: number): void {
  if (offset === ABSENT) writer.byte(Code.null);
  else writer.boolean(isTrueAt(bytes, offset));
}

/** As on Azure, the section is there even when it is empty. */
function writeDeliveryAnnotations(writer: Writer, bytes: Buffer, lockToken: Buffer | null, own: number): void {
  writer.descriptor(Descriptor.deliveryAnnotations);
  const map = writer.beginCollection(Code.map32);
  if (lockToken !== null) {
    writer.raw(LOCK_TOKEN);
    writer.raw(lockToken);
  }
  writer.endCollection(map, (lockToken === null ? 0 : 2) + copyEntries(writer, bytes, own));
}

function writeAnnotations(writer: Writer, message: StoredMessage, presentation: Presentation, layout: Layout): void {
  writer.descriptor(Descriptor.messageAnnotations);
  const map = writer.beginCollection(Code.map32);
  let count = writeLong(writer, SEQUENCE, presentation.fragment, message.sequence);
  count += writeLong(writer, ENQUEUED_AT, 0, message.enqueuedAtMs);
  if (message.lockedUntilMs > 0) count += writeLong(writer, LOCKED_UNTIL, 0, message.lockedUntilMs);
  if (!message.wasSentHere) count += writeLong(writer, ORIGIN_SEQUENCE, 0, message.originSequence);
  if (presentation.showsState) {
    writer.raw(STATE);
    writer.uint32(STATE_NUMBERS[message.state]);
    count += 2;
  }
  count += writeImpliedPartitionKey(writer, message.bytes, layout);
  writer.endCollection(map, count + copyEntries(writer, message.bytes, layout.annotations));
}

/** It is not stored, so that a message's session can be edited without its key. Gives the number of items written. */
function writeImpliedPartitionKey(writer: Writer, bytes: Buffer, layout: Layout): number {
  if (fieldAt(bytes, layout.properties, PropertyField.sessionId) === ABSENT) return 0;
  const envelope = envelopeOf(bytes, layout);
  const key = shownPartitionKey(envelope);
  if (key === null || key === envelope.partitionKey) return 0;
  writer.raw(PARTITION_KEY);
  writer.text(Code.string8, key);
  return 2;
}

/** Writes an entry of eight bytes without a BigInt, and gives the number of items that it adds to its map. */
function writeLong(writer: Writer, start: Buffer, top16Bits: number, value: number): number {
  writer.raw(start);
  writer.uint32((top16Bits << 16) | Math.floor(value / 2 ** 32));
  writer.uint32(value >>> 0);
  return 2;
}

/** Writes the keys and values of the sender's own map, and gives their number. */
function copyEntries(writer: Writer, bytes: Buffer, map: number): number {
  if (map === ABSENT) return 0;
  const width = sizeWidth(byteAt(bytes, map));
  writer.raw(bytes, firstItem(bytes, map), valueEnd(bytes, map));
  return sizeAt(bytes, map + 1 + width, width);
}

/**
 * .NET and JavaScript take the time to live to be expiry minus creation, so the two are set together. A message that
 * never expires has no expiry, and only the creation time that its sender gave it.
 */
function writeProperties(writer: Writer, message: StoredMessage, { properties }: Layout): void {
  const { bytes, enqueuedAtMs, expiresAtMs } = message;
  const end = valueEnd(bytes, properties);
  const list = writer.beginComposite(Descriptor.properties);
  const times = copyFields(writer, bytes, firstItem(bytes, properties), end, PropertyField.absoluteExpiryTime);
  const creation = times < end ? valueEnd(bytes, times) : end;
  if (expires(message)) writer.timestamp(expiresAtMs);
  else writer.nulls(1);
  const createdAtMs = expires(message) ? enqueuedAtMs : integerAt(bytes, creation < end ? creation : ABSENT);
  if (createdAtMs === null) writer.nulls(1);
  else writer.timestamp(createdAtMs);
  const afterTimes = creation < end ? valueEnd(bytes, creation) : end;
  copyFields(writer, bytes, afterTimes, end, PROPERTY_FIELD_COUNT - PropertyField.sessionId);
  writer.endCollection(list, PROPERTY_FIELD_COUNT);
}

/** Writes `count` fields, with nulls for those past `end`, and returns the offset after the last one copied. */
function copyFields(writer: Writer, bytes: Buffer, start: number, end: number, count: number): number {
  let offset = start;
  let copied = 0;
  for (; copied < count && offset < end; copied++) offset = valueEnd(bytes, offset);
  writer.raw(bytes, start, offset);
  writer.nulls(count - copied);
  return offset;
}
