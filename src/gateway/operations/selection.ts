import { randomUUID } from "node:crypto";
import type { Match, Selection } from "../../api/types.ts";
import { readBody, readProperties } from "../../message/index.ts";
import type { BrowsedMessage } from "../../model/commands.ts";
import { type Located, sequenceNumberOf } from "../../model/partitioning.ts";
import type { MessageProperties } from "../../model/properties.ts";
import { compileFilter, type RuleSubject } from "../../rules/index.ts";
import { textFinder } from "./text-search.ts";

export type Candidate = Located<BrowsedMessage>;

export const REASON = "DeadLetterReason";
export const DESCRIPTION = "DeadLetterErrorDescription";

export function textProperty({ application }: MessageProperties, name: string): string | null {
  const property = application.get(name);
  return property?.type === "string" ? property.value : null;
}

export function ruleSubject(
  bytes: Buffer,
  facts: Omit<RuleSubject, "properties" | "sizeBytes" | "newGuid">,
): RuleSubject {
  return { ...facts, properties: readProperties(bytes), sizeBytes: bytes.length, newGuid: randomUUID };
}

/** Whether the selection can be judged only by reading each message. */
export function readsMessages(selection: Selection): boolean {
  return Object.keys(selection).some((condition) => condition !== "state");
}

/** Null if the selection asks for no text. */
export function matchFinder({ text }: Selection): ((message: Candidate) => Match | null) | null {
  if (text === undefined) return null;
  const find = textFinder(text);
  return ({ bytes }) => find(readBody(bytes).bytes.toString());
}

/** Judges all but sequence numbers, which decide what is read. Refuses a filter that is not valid. */
export function compileSelection({
  state,
  sessionId,
  filter,
  text,
  reason,
}: Selection): (message: Candidate) => boolean {
  const selects = filter === undefined ? null : compileFilter({ kind: "sql", expression: filter, parameters: [] });
  const matchIn = matchFinder({ text });
  const needsProperties = selects !== null || reason !== undefined || sessionId !== undefined;
  const propertiesMatch = (message: Candidate): boolean => {
    const { bytes, enqueuedAtMs, deliveryCount, lockedUntilMs } = message;
    const subject = ruleSubject(bytes, {
      sequenceNumber: sequenceNumberOf(message),
      originSequenceNumber: BigInt(message.originSequence),
      enqueuedAtMs,
      deliveryCount,
      lockedUntilMs,
      state: message.state === "deferred" ? "Deferred" : message.state === "scheduled" ? "Scheduled" : "Active",
    });
    return (
      (sessionId === undefined || subject.properties.fields.sessionId === sessionId) &&
      (reason === undefined || textProperty(subject.properties, REASON) === reason) &&
      (selects === null || selects(subject))
    );
  };
  return (message) =>
    (state === undefined || message.state === state) &&
    (!needsProperties || propertiesMatch(message)) &&
    (matchIn === null || matchIn(message) !== null);
}
