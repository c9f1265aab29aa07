/** The operations API as types, inferred from the schemas that check it. Nothing here exists at run time. */

import type { z } from "zod";
import type { CONTRACTS } from "./contracts.ts";
import type { Operation } from "./route-table.ts";
import type { connection } from "./schemas/connections.ts";
import type * as entities from "./schemas/entities.ts";
import type * as lists from "./schemas/entity-lists.ts";
import type * as flow from "./schemas/flow.ts";
import type * as history from "./schemas/history.ts";
import type * as messages from "./schemas/messages.ts";
import type * as outcomes from "./schemas/outcomes.ts";
import type { anySettings } from "./schemas/settings.ts";
import type { propertyValue } from "./schemas/typed-values.ts";
import type * as unit from "./schemas/unit.ts";

type Contracts = typeof CONTRACTS;

/** A request has two forms: as it is written ("input"), and with its defaults filled in ("output"). */
type Form = "input" | "output";
type Infer<Schema, In extends Form> = In extends "input" ? z.input<Schema> : z.output<Schema>;

export type ParametersOf<Name extends Operation, In extends Form = "input"> = Contracts[Name] extends {
  parameters: infer Schema;
}
  ? Infer<Schema, In> & object
  : Record<never, never>;

export type BodyOf<Name extends Operation, In extends Form = "input"> = Contracts[Name] extends { body: infer Schema }
  ? Schema extends "file"
    ? Uint8Array
    : Infer<Schema, In>
  : undefined;

export type ReplyOf<Name extends Operation> = Contracts[Name] extends { reply: infer Schema }
  ? Schema extends "file"
    ? string
    : z.output<Schema>
  : undefined;

export type EventOf<Name extends Operation> = Contracts[Name] extends { events: infer Schema }
  ? z.output<Schema>
  : never;

/** Those that answer with a stream of events. */
export type LongOperation = {
  [Name in Operation]: Contracts[Name] extends { events: unknown } ? Name : never;
}[Operation];
export type ShortOperation = Exclude<Operation, LongOperation>;

/** Short ones that tell of their progress if they are asked to. */
export type CountedOperation = {
  [Name in Operation]: Contracts[Name] extends { countsSteps: true } ? Name : never;
}[Operation];

export type Entity = z.output<typeof entities.entity>;
export type Queue = z.output<typeof entities.queue>;
export type Topic = z.output<typeof entities.topic>;
export type Subscription = z.output<typeof entities.subscription>;
export type Relay = z.output<typeof entities.relay>;
export type Settings = z.output<typeof anySettings>;
export type Counts = z.output<typeof entities.counts>;
export type Rates = z.output<typeof entities.rates>;
export type HistoryPoint = z.output<typeof lists.historyPoint>;
export type Rule = z.output<typeof entities.rule>;
export type RuleBody = z.input<typeof entities.ruleBody>;
export type Explanation = z.output<typeof entities.explanation>;
export type Key = z.output<typeof entities.key>;
export type FlowGroup = z.output<typeof flow.flowGroup>;
export type FlowNode = z.output<typeof flow.flowNode>;
export type FlowEdge = z.output<typeof flow.flowEdge>;
export type Listener = z.output<typeof entities.listener>;

export type Message = z.output<typeof messages.message>;
export type StoredMessage = z.output<typeof messages.storedMessage>;
export type MessageState = z.output<typeof messages.messageState>;
export type PropertyValue = z.output<typeof propertyValue>;
export type Selection = z.output<typeof messages.selection>;
export type Progress = z.output<typeof messages.progress>;
export type Done = z.output<typeof messages.done>;
export type Found = z.output<typeof messages.found>;
export type Match = z.output<typeof messages.match>;
export type SendOutcome = z.output<typeof outcomes.sendOutcome>;
export type Duplicate = z.output<typeof outcomes.duplicate>;
export type ImportProgress = z.output<typeof outcomes.importProgress>;
export type ImportDone = z.output<typeof outcomes.importDone>;
/** What stands in place of `done` when an operation was asked to stop. */
export type Stopped<Last = Progress> = Omit<Last, "type"> & { type: "stopped" };
export type ReasonGroup = z.output<typeof messages.reasonGroup>;
export type TraceEvent = z.output<typeof history.traceEvent>;
export type FoundInHistory = z.output<typeof history.foundKept>;
export type Session = z.output<typeof messages.session>;

export type Steps = Omit<z.output<typeof unit.steps>, "type">;
export type Status = z.output<typeof unit.status>;
export type Namespace = z.output<typeof unit.namespace>;
export type ClientConnection = z.output<typeof connection>;
export type Fault = z.output<typeof unit.fault>;
export type Failure = z.output<typeof unit.failure>;

export type SignIn = NonNullable<ReplyOf<"getServer">["signIn"]>;
export type Access = ReplyOf<"getOwnNamespace">["access"];
