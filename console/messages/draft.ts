/** A message as it is being typed. What the user does not touch goes back as it came. */

import type { Message, PropertyValue, StoredMessage } from "../../src/gateway/operations/api-types.ts";
import { readBoolean, readNumber, readRows, readTimeMs, type TypedRow } from "../ui/typed-values.tsx";

export const PROPERTY_TYPES = [
  "string",
  "number",
  "boolean",
  "int",
  "long",
  "double",
  "dateTime",
  "duration",
  "guid",
  "binary",
  "amqp",
  "null",
] as const;
export type PropertyRow = TypedRow<(typeof PROPERTY_TYPES)[number]>;

export const TEXT_FIELDS = {
  subject: "Subject",
  messageId: "Message ID",
  sessionId: "Session ID",
  correlationId: "Correlation ID",
  contentType: "Content type",
  partitionKey: "Partition key",
  to: "To",
  replyTo: "Reply to",
  replyToSessionId: "Reply to session ID",
} as const;
export type TextFieldName = keyof typeof TEXT_FIELDS;
export const TEXT_FIELD_NAMES = Object.keys(TEXT_FIELDS) as readonly TextFieldName[];

export interface Draft extends Omit<Message, "applicationProperties"> {
  readonly properties: readonly PropertyRow[];
}

export const EMPTY_DRAFT: Draft = { body: "", properties: [] };

export function rowOf(name: string, value: PropertyValue): PropertyRow {
  if (value === null) return { name, type: "null", text: "" };
  if (typeof value === "object") return { name, type: value.type, text: String(value.value) };
  return { name, type: typeof value as "string" | "number" | "boolean", text: String(value) };
}

function propertyOf(row: PropertyRow): PropertyValue {
  const { type, text } = row;
  switch (type) {
    case "string":
      return text;
    case "null":
      return null;
    case "boolean":
      return readBoolean(row);
    case "number":
      // A JSON number would round a whole number of more than 53 bits.
      return /^-?\d{16,19}$/.test(text) && !Number.isSafeInteger(Number(text))
        ? { type: "long", value: text }
        : readNumber(row);
    case "int":
    case "double":
    case "duration":
      return { type, value: readNumber(row) };
    case "dateTime":
      return { type, value: new Date(readTimeMs(row)).toISOString() };
    default:
      return { type, value: text };
  }
}

/** Without the marks of its dead-lettering. */
export function draftOf(message: StoredMessage): Draft {
  const { body, bodyEncoding, timeToLiveMs, scheduledAtMs, applicationProperties = {} } = message;
  const { DeadLetterReason: _reason, DeadLetterErrorDescription: _description, ...own } = applicationProperties;
  const fields = Object.fromEntries(TEXT_FIELD_NAMES.map((name) => [name, message[name]]));
  const properties = Object.entries(own).map(([name, value]) => rowOf(name, value));
  return { ...fields, body, bodyEncoding, timeToLiveMs, scheduledAtMs, properties };
}

/** Throws if a property's text does not fit its type. */
export function messageOf({ properties, ...message }: Draft): Message {
  return { ...message, applicationProperties: Object.fromEntries(readRows(properties, propertyOf)) };
}
