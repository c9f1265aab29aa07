import { Code, UINT_MAX } from "../../amqp/codec/codes.ts";
import { Descriptor } from "../../amqp/codec/descriptors.ts";
import { encode } from "../../amqp/codec/encode.ts";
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
} from "../../amqp/codec/scan.ts";
import { symbol, uuid } from "../../amqp/codec/values.ts";
import { Writer } from "../../amqp/codec/writer.ts";
import type { MessageState, StoredMessage } from "../commands.ts";
import { END_OF_TIME_MS } from "../limits.ts";
import {
  Annotation,
  DESCRIPTOR_BYTES,
  HeaderField,
  type Layout,
  locateSections,
  PROPERTY_FIELD_COUNT,
  PropertyField,
} from "./layout.ts";
import { writeMap } from "./rewrite.ts";

const STATE_NUMBERS: Readonly<Record<MessageState, number>> = {
  active: 0,
  locked: 0,
  retrying: 0,
  deferred: 1,
  scheduled: 2,
};

/** The annotations of every delivery, encoded once: each key is followed by a blank value of fixed width. */
const template = new Writer();

function slot(name: string, code: number, width: number): number {
  template.raw(encode(symbol(name)));
  template.byte(code);
  template.raw(Buffer.alloc(width));
  return template.length - width;
}

const SEQUENCE_SLOT = slot(Annotation.sequenceNumber, Code.long, 8);
const ORIGIN_SEQUENCE_SLOT = slot(Annotation.enqueueSequenceNumber, Code.long, 8);
const ENQUEUED_AT_SLOT = slot(Annotation.enqueuedAt, Code.timestamp, 8);
const STATE_SLOT = slot(Annotation.state, Code.int, 4);
const UNLOCKED_ANNOTATIONS = Buffer.from(template.written());
const LOCKED_UNTIL_SLOT = slot(Annotation.lockedUntil, Code.timestamp, 8);
const LOCKED_ANNOTATIONS = template.take();

/**
 * Writes the sections that the broker has a say in, and returns the rest of the message, which is sent as stored.
 * `lockToken` is for a message that travels without a delivery tag.
 */
export function writeDelivery(writer: Writer, message: StoredMessage, fragment: number, lockToken?: Buffer): Buffer {
  const { bytes } = message;
  const layout = locateSections(bytes);
  writeHeader(writer, message, layout.header);
  const token = lockToken && new Map([[Annotation.lockToken, encode(uuid(lockToken))]]);
  writeMap(writer, Descriptor.deliveryAnnotations, bytes, layout.deliveryAnnotations, token);
  writeAnnotations(writer, message, fragment, layout.annotations);
  writeProperties(writer, message, layout);
  return bytes.subarray(layout.application === ABSENT ? layout.body : layout.application - DESCRIPTOR_BYTES);
}

export function encodeDelivery(message: StoredMessage, fragment: number, lockToken?: Buffer): Buffer {
  const writer = new Writer();
  const rest = writeDelivery(writer, message, fragment, lockToken);
  return Buffer.concat([writer.written(), rest]);
}

/** The .NET and Java SDKs fail without a delivery count, and Go takes a message without a ttl for expired. */
function writeHeader(writer: Writer, message: StoredMessage, header: number): void {
  const { bytes } = message;
  const list = writer.beginComposite(Descriptor.header);
  writeFlag(writer, bytes, fieldAt(bytes, header, HeaderField.durable));
  const priority = integerAt(bytes, fieldAt(bytes, header, HeaderField.priority));
  writer.byte(priority === null ? Code.null : Code.ubyte);
  if (priority !== null) writer.byte(priority);
  writer.uint(Math.max(0, Math.min(message.expiresAtMs - message.enqueuedAtMs, UINT_MAX)));
  writeFlag(writer, bytes, fieldAt(bytes, header, HeaderField.firstAcquirer));
  writer.uint(message.deliveryCount);
  writer.endCollection(list, 5);
}

function writeFlag(writer: Writer, bytes: Buffer, offset: number): void {
  if (offset === ABSENT) writer.byte(Code.null);
  else writer.boolean(isTrueAt(bytes, offset));
}

function writeAnnotations(writer: Writer, message: StoredMessage, fragment: number, own: number): void {
  const { bytes } = message;
  const isLocked = message.lockedUntilMs > 0;
  writer.descriptor(Descriptor.messageAnnotations);
  const map = writer.beginCollection(Code.map32);
  const base = writer.length;
  writer.raw(isLocked ? LOCKED_ANNOTATIONS : UNLOCKED_ANNOTATIONS);
  setLong(writer, base + SEQUENCE_SLOT, fragment, message.sequence);
  setLong(writer, base + ORIGIN_SEQUENCE_SLOT, 0, message.originSequence);
  setLong(writer, base + ENQUEUED_AT_SLOT, 0, message.enqueuedAtMs);
  writer.setUint32(base + STATE_SLOT, STATE_NUMBERS[message.state]);
  if (isLocked) setLong(writer, base + LOCKED_UNTIL_SLOT, 0, message.lockedUntilMs);
  let count = isLocked ? 10 : 8;
  if (own !== ABSENT) {
    const width = sizeWidth(byteAt(bytes, own));
    count += sizeAt(bytes, own + 1 + width, width);
    writer.raw(bytes, firstItem(bytes, own), valueEnd(bytes, own));
  }
  writer.endCollection(map, count);
}

/** The bytes of `publicSequence`, without a BigInt for each message. */
function setLong(writer: Writer, offset: number, top16Bits: number, value: number): void {
  writer.setUint32(offset, (top16Bits << 16) | Math.floor(value / 2 ** 32));
  writer.setUint32(offset + 4, value % 2 ** 32);
}

/** .NET and JavaScript take the time to live to be expiry minus creation, so the two are always set together. */
function writeProperties(writer: Writer, message: StoredMessage, { properties }: Layout): void {
  const { bytes, enqueuedAtMs, expiresAtMs } = message;
  const end = valueEnd(bytes, properties);
  const list = writer.beginComposite(Descriptor.properties);
  const times = copyFields(writer, bytes, firstItem(bytes, properties), end, PropertyField.absoluteExpiryTime);
  const creation = times < end ? valueEnd(bytes, times) : end;
  const sentAtMs = expiresAtMs >= END_OF_TIME_MS && creation < end ? integerAt(bytes, creation) : null;
  writer.timestamp(Math.min(expiresAtMs, END_OF_TIME_MS));
  writer.timestamp(sentAtMs ?? enqueuedAtMs);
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
