import { Code, isString, isSymbol } from "../amqp/codec/codes.ts";
import { Descriptor } from "../amqp/codec/descriptors.ts";
import { encode } from "../amqp/codec/encode.ts";
import {
  ABSENT,
  byteAt,
  contentAt,
  contentStart,
  fieldAt,
  forEachEntry,
  integerAt,
  textAt,
  valueEnd,
} from "../amqp/codec/scan.ts";
import { timestamp } from "../amqp/codec/values.ts";
import { RefusalError } from "../model/errors.ts";
import { END_OF_TIME_MS, LIMITS } from "../model/limits.ts";
import {
  Annotation,
  DESCRIPTOR_BYTES,
  HeaderField,
  type Layout,
  locateSections,
  PropertyField,
  sectionCode,
} from "./layout.ts";
import { identifierAt } from "./read.ts";
import { AssignedId, type EntryChanges, keyAt, type MessageChanges, rewriteMessage } from "./rewrite.ts";
import { canonicalSections, malformed } from "./sections.ts";

/** The message format of a transfer whose data sections are each a message. */
export const BATCH_FORMAT = 0x8001_3700;

/** A message that was received and is sent again still carries these. */
export const BROKER_OWNED: ReadonlySet<string> = new Set([
  Annotation.sequenceNumber,
  Annotation.enqueueSequenceNumber,
  Annotation.enqueuedAt,
  Annotation.lockedUntil,
  Annotation.lockToken,
  Annotation.state,
  Annotation.deadLetterSource,
]);

/**
 * Checks an incoming message and brings it into the form that is stored, which every other function here expects
 * and cannot fail on. Returns the same buffer when nothing has to change.
 */
export function normalizeMessage(incoming: Buffer, newMessageId: () => string): Buffer {
  const bytes = canonicalSections(incoming);
  const layout = locateSections(bytes);
  checkHeaderSize(layout.body);
  const sessionId = fieldAt(bytes, layout.properties, PropertyField.sessionId);
  if (sessionId !== ABSENT) checkKey("SessionId", bytes, sessionId);

  const header = integerAt(bytes, fieldAt(bytes, layout.header, HeaderField.deliveryCount)) ? uncounted() : undefined;
  const deliveryAnnotations = cleanAnnotations(bytes, layout.deliveryAnnotations, ABSENT);
  const annotations = cleanAnnotations(bytes, layout.annotations, sessionId);
  const properties = hasMessageId(bytes, layout) ? undefined : [new AssignedId(newMessageId())];
  const application = cleanApplicationProperties(bytes, layout.application);
  if (!(header || deliveryAnnotations || annotations || properties || application)) return bytes;
  return rewriteMessage(bytes, { header, deliveryAnnotations, annotations, properties, application });
}

/** The messages of a batch, not yet normalized. They share memory with it. */
export function splitBatch(incoming: Buffer): Buffer[] {
  const bytes = canonicalSections(incoming);
  const messages: Buffer[] = [];
  for (let offset = locateSections(bytes).body; offset < bytes.length; offset = valueEnd(bytes, offset)) {
    if (sectionCode(bytes, offset) === Descriptor.data) messages.push(contentAt(bytes, offset + DESCRIPTOR_BYTES));
  }
  if (messages.length === 0) throw malformed("A batch must hold at least one message, each in a data section.");
  checkBatchCount(messages.length);
  return messages;
}

export function checkBatchCount(count: number): void {
  if (count <= LIMITS.messagesPerBatch) return;
  throw new RefusalError(
    "messageTooLarge",
    `The batch has ${count} messages; the limit is ${LIMITS.messagesPerBatch}.`,
  );
}

function uncounted(): MessageChanges["header"] {
  const changes = [];
  changes[HeaderField.deliveryCount] = null;
  return changes;
}

function hasMessageId(bytes: Buffer, layout: Layout): boolean {
  const offset = fieldAt(bytes, layout.properties, PropertyField.messageId);
  if (offset === ABSENT) return false;
  const mostCharacters = valueEnd(bytes, offset) - contentStart(bytes, offset);
  if (isString(byteAt(bytes, offset)) && mostCharacters <= LIMITS.identifierLength) return true;
  const id = identifierAt(bytes, offset);
  if (id === null) throw malformed("MessageId must be a string, a number, a UUID or binary.");
  checkLength("MessageId", id);
  return true;
}

function checkKey(name: string, bytes: Buffer, offset: number): string {
  const key = textAt(bytes, offset);
  if (key === null) throw malformed(`${name} must be a string.`);
  checkLength(name, key);
  return key;
}

function checkLength(name: string, text: string): void {
  if (text.length <= LIMITS.identifierLength) return;
  const message = `${name} has ${text.length} characters; the limit is ${LIMITS.identifierLength}.`;
  throw new RefusalError("outOfRange", message);
}

/** The annotations that we define leave with exactly their type, because the Go SDK panics on any other. */
function cleanAnnotations(bytes: Buffer, map: number, sessionId: number): EntryChanges | undefined {
  if (map === ABSENT) return undefined;
  const changes: EntryChanges = new Map();
  let hasStringKeys = false;
  forEachEntry(bytes, map, (key, value) => {
    const name = keyAt(bytes, key);
    if (name === null) return;
    hasStringKeys ||= !isSymbol(byteAt(bytes, key));
    const isKey = name === Annotation.partitionKey || name === Annotation.viaPartitionKey;
    const isSchedule = name === Annotation.scheduledAt;
    if (BROKER_OWNED.has(name) || ((isKey || isSchedule) && bytes[value] === Code.null)) {
      changes.set(name, null);
    } else if (isSchedule) {
      const atMs = integerAt(bytes, value);
      if (atMs === null) throw malformed("ScheduledEnqueueTime must be a timestamp.");
      if (atMs > END_OF_TIME_MS) throw new RefusalError("outOfRange", "ScheduledEnqueueTime is after the year 9999.");
      if (bytes[value] !== Code.timestamp) changes.set(name, encode(timestamp(atMs)));
    } else if (isKey) {
      const isPartitionKey = name === Annotation.partitionKey;
      const text = checkKey(isPartitionKey ? "PartitionKey" : "TransactionPartitionKey", bytes, value);
      if (isPartitionKey && sessionId !== ABSENT && text !== textAt(bytes, sessionId)) {
        throw new RefusalError("badArgument", "SessionId and PartitionKey must be equal when both are set.");
      }
      if (!isString(byteAt(bytes, value))) changes.set(name, encode(text));
    }
  });
  return hasStringKeys || changes.size > 0 ? changes : undefined;
}

function cleanApplicationProperties(bytes: Buffer, map: number): EntryChanges | undefined {
  if (map === ABSENT) return undefined;
  let hasSymbolKeys = false;
  forEachEntry(bytes, map, (key, value) => {
    if (isSymbol(byteAt(bytes, key))) hasSymbolKeys = true;
    else if (!isString(byteAt(bytes, key))) throw malformed("The name of an application property must be a string.");
    checkPropertySize(valueEnd(bytes, value) - key);
  });
  return hasSymbolKeys ? new Map() : undefined;
}

export function checkPropertySize(sizeBytes: number): void {
  if (sizeBytes <= LIMITS.propertyBytes) return;
  const message = `An application property takes ${sizeBytes} bytes; the limit is ${LIMITS.propertyBytes}.`;
  throw new RefusalError("messageTooLarge", message);
}

export function hasOversizedHeaders(normalized: Buffer): boolean {
  return locateSections(normalized).body > LIMITS.headerBytes;
}

export function checkHeaderSize(sizeBytes: number): void {
  if (sizeBytes <= LIMITS.headerBytes) return;
  const message = `The message's properties take ${sizeBytes} bytes; the limit is ${LIMITS.headerBytes}.`;
  throw new RefusalError("messageTooLarge", message);
}
