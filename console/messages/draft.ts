/** A message as it is being typed. What the user does not touch goes back as it came. */

import type { Message, PropertyValue, StoredMessage } from "../../src/api/types.ts";
import { readPropertyJson } from "../../src/model/typed-values.ts";
import { readRows, type TypedRow } from "../ui/typed-values.tsx";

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
  /** Only to tell the user. The server keeps the kind, from the original or from `amqp`. */
  readonly bodyKind?: StoredMessage["bodyKind"];
}

export const EMPTY_DRAFT: Draft = { body: "", properties: [] };

export function rowOf(name: string, value: PropertyValue): PropertyRow {
  if (value === null) return { name, type: "null", text: "" };
  if (typeof value === "object") return { name, type: value.type, text: String(value.value) };
  return { name, type: typeof value as "string" | "number" | "boolean", text: String(value) };
}

function propertyOf({ name, type, text }: PropertyRow): PropertyValue {
  return type === "null" ? null : readPropertyJson(`'${name}'`, type, text);
}

/** Without the marks of its dead-lettering. */
export function draftOf(message: StoredMessage): Draft {
  const { body, bodyEncoding, bodyKind, timeToLiveMs, scheduledAtMs, applicationProperties = {} } = message;
  const { DeadLetterReason: _reason, DeadLetterErrorDescription: _description, ...own } = applicationProperties;
  const fields = Object.fromEntries(TEXT_FIELD_NAMES.map((name) => [name, message[name]]));
  const properties = Object.entries(own).map(([name, value]) => rowOf(name, value));
  return { ...fields, body, bodyEncoding, bodyKind, timeToLiveMs, scheduledAtMs, properties };
}

/** A new message that differs from this one in nothing but its ID. */
export function copyOf(message: StoredMessage): Draft {
  return { ...draftOf(message), messageId: undefined, amqp: message.amqp };
}

/** Throws if a property's text does not fit its type. */
export function messageOf({ properties, bodyKind: _, ...message }: Draft): Message {
  return { ...message, applicationProperties: Object.fromEntries(readRows(properties, propertyOf)) };
}
