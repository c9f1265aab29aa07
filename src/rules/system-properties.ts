import { nameKey } from "../model/definitions.ts";
import { END_OF_TIME_MS } from "../model/limits.ts";
import { CORRELATION_FIELD_NAMES } from "../model/names.ts";
import type { PropertyValue, TextField } from "../model/properties.ts";
import { EvaluationFailure } from "./errors.ts";
import type { Scope } from "./message-view.ts";
import { NULL, textValue } from "./values.ts";

export interface SystemProperty {
  read(scope: Scope): PropertyValue;
  /** What SET changes. Absent where the broker assigns the value. */
  readonly target?: TextField | "timeToLive";
}

/** The name after `sys.` of each text field. */
export const FIELD_NAMES: Readonly<Record<TextField, string>> = {
  ...CORRELATION_FIELD_NAMES,
  partitionKey: "PartitionKey",
  viaPartitionKey: "ViaPartitionKey",
};

const OTHER_PROPERTIES: Readonly<Record<string, SystemProperty>> = {
  TimeToLive: { read: (scope) => timeOrNull("duration", scope.timeToLiveMs), target: "timeToLive" },
  ScheduledEnqueueTimeUtc: { read: (scope) => timeOrNull("dateTime", scope.scheduledAtMs) },
  EnqueuedTimeUtc: { read: ({ subject }) => ({ type: "dateTime", value: subject.enqueuedAtMs }) },
  ExpiresAtUtc: { read: (scope) => ({ type: "dateTime", value: expiresAtMs(scope) }) },
  SequenceNumber: { read: ({ subject }) => ({ type: "integer", value: subject.sequenceNumber }) },
  DeliveryCount: { read: ({ subject }) => ({ type: "integer", value: BigInt(subject.deliveryCount) }) },
  Size: { read: ({ subject }) => ({ type: "integer", value: BigInt(subject.sizeBytes) }) },
};

const BY_KEY: ReadonlyMap<string, SystemProperty> = new Map([
  ...Object.entries(FIELD_NAMES).map(([field, name]) => [nameKey(name), textProperty(field as TextField)] as const),
  ...Object.entries(OTHER_PROPERTIES).map(([name, property]) => [nameKey(name), property] as const),
]);

export function findSystemProperty(name: string): SystemProperty | undefined {
  return BY_KEY.get(nameKey(name));
}

/** Azure accepts a rule that names a system property that does not exist, and fails it on each message. */
export function failOnSystemProperty(name: string): () => never {
  const hint = nameKey(name) === "subject" ? " The subject of a message is sys.Label." : "";
  const failure = new EvaluationFailure(`There is no system property sys.${name}.${hint}`);
  return () => {
    throw failure;
  };
}

function textProperty(field: TextField): SystemProperty {
  return { read: (scope) => textValue(scope.field(field)), target: field };
}

function timeOrNull(type: "dateTime" | "duration", valueMs: number | null): PropertyValue {
  return valueMs === null ? NULL : { type, value: valueMs };
}

function expiresAtMs({ subject, timeToLiveMs }: Scope): number {
  return timeToLiveMs === null ? END_OF_TIME_MS : Math.min(subject.enqueuedAtMs + timeToLiveMs, END_OF_TIME_MS);
}
