import type { CorrelationField } from "./definitions.ts";

/** A property as rules see it. Every AMQP integer type is an `integer`; times and durations are milliseconds. */
export type PropertyValue =
  | { readonly type: "null" }
  | { readonly type: "boolean"; readonly value: boolean }
  | { readonly type: "integer"; readonly value: bigint }
  | { readonly type: "double" | "dateTime" | "duration"; readonly value: number }
  | { readonly type: "string" | "guid"; readonly value: string }
  /** Binary, lists and whatever else no rule can compute with. */
  | { readonly type: "opaque" };

export type TextField = CorrelationField | "partitionKey" | "viaPartitionKey";

/** The properties of one message, decoded. */
export interface MessageProperties {
  readonly fields: Readonly<Partial<Record<TextField, string>>>;
  readonly timeToLiveMs: number | null;
  readonly scheduledAtMs: number | null;
  /** Keys keep the sender's case. */
  readonly application: ReadonlyMap<string, PropertyValue>;
}

/** What a rule's action does to its copy. `null` removes a property or unsets a field. */
export interface MessageEdit {
  readonly fields?: Readonly<Partial<Record<TextField, string | null>>>;
  readonly timeToLiveMs?: number;
  readonly application?: ReadonlyMap<string, PropertyValue | null>;
}

/** Application properties to add or overwrite, each value still in its AMQP encoding so that its type survives. */
export type PropertyPatch = ReadonlyArray<readonly [name: string, encodedValue: Buffer]>;

export function patchBytes(patch: PropertyPatch): number {
  return patch.reduce((bytes, [name, value]) => bytes + name.length + value.length, 0);
}
