import { type CorrelationField, DEFAULT_RULE_NAME, nameKey } from "./definitions.ts";
import { RefusalError } from "./errors.ts";

export type NameKind = "queue" | "topic" | "relay" | "subscription" | "rule" | "authorization rule" | "namespace";

interface NameFormat {
  readonly maxLength: number;
  readonly pattern: RegExp;
  readonly description: string;
}

/** What Azure calls these fields, in its XML, in SQL rules and in the emulator's config file. */
export const CORRELATION_FIELD_NAMES: Readonly<Record<CorrelationField, string>> = {
  correlationId: "CorrelationId",
  messageId: "MessageId",
  to: "To",
  replyTo: "ReplyTo",
  subject: "Label",
  sessionId: "SessionId",
  replyToSessionId: "ReplyToSessionId",
  contentType: "ContentType",
};

export const MAX_ENTITY_NAME_LENGTH = 260;

// Azure documents a letter or digit at each end, but takes the generic types of MassTransit ("Fault--Order--") and
// Rebus ("List_1__Order__").
const PATH: NameFormat = {
  maxLength: MAX_ENTITY_NAME_LENGTH,
  pattern: /^[\w.~/-]+$/,
  description: "letters, digits and . - _ ~ /",
};

const SEGMENT: NameFormat = {
  maxLength: 50,
  pattern: /^(?!\.+$)[\w.~-]+$/,
  description: "letters, digits and . - _ ~",
};

const HOST_LABEL: NameFormat = {
  maxLength: 50,
  pattern: /^[a-z]([a-z0-9-]*[a-z0-9])?$/i,
  description: "letters, digits and hyphens, with a letter first and a letter or digit last",
};

const FORMATS: Readonly<Record<NameKind, NameFormat>> = {
  queue: PATH,
  topic: PATH,
  relay: PATH,
  subscription: SEGMENT,
  rule: SEGMENT,
  "authorization rule": SEGMENT,
  namespace: HOST_LABEL,
};

/** Users' text, cut to a length that is fit to repeat in an error. */
export function excerpt(text: string): string {
  return text.length > 300 ? `${text.slice(0, 300)}…` : text;
}

/** What is wrong with a name, as the end of a sentence, or null if nothing is. */
function faultOf(kind: NameKind, name: string): string | null {
  if (kind === "rule" && nameKey(name) === nameKey(DEFAULT_RULE_NAME)) return null;
  const { maxLength, pattern, description } = FORMATS[kind];
  if (name.length > maxLength || !pattern.test(name)) return `use 1 to ${maxLength} ${description}`;
  if (/(^|\/)\.{0,2}(\/|$)/.test(name)) return "no part between slashes, or at either end, may be empty, '.' or '..'";
  if (/\/subscriptions(\/|$)/i.test(name)) return "'Subscriptions' after a slash addresses a topic's subscriptions";
  if (kind === "namespace" && nameKey(name) === "localhost") return "that host name reaches the default namespace";
  return null;
}

export function isValidName(kind: NameKind, name: string): boolean {
  return faultOf(kind, name) === null;
}

/** The name is cut if the two would be too long. */
export function withEnding(kind: NameKind, name: string, ending: string): string {
  return name.slice(0, FORMATS[kind].maxLength - ending.length) + ending;
}

/** Throws a `badArgument` refusal that says what is allowed. */
export function checkName(kind: NameKind, name: string): void {
  const fault = faultOf(kind, name);
  if (fault !== null)
    throw new RefusalError("badArgument", `'${excerpt(name)}' is not a valid ${kind} name: ${fault}.`);
}
