import { z } from "zod";
import { CORRELATION_FIELDS } from "../../model/definitions.ts";
import { oneOf, readOrRefuse } from "../../model/readers.ts";
import { isJsonObject, scalarText } from "../../text/json-text.ts";
import { CONCERN_NAMES } from "../entity-measures.ts";
import { choice, respelled, text } from "./scalars.ts";
import { anySettings, SETTINGS_SCHEMAS } from "./settings.ts";
import { ruleValue } from "./typed-values.ts";

const count = z.int().nonnegative();
const timeMs = z.number().describe("Unix time in milliseconds");
const revision = z.string().describe("Changes with every edit. Give it as ifRevision");

export const counts = z
  .object({
    active: count.describe("Includes locked, deferred and retrying messages. For a topic, in all subscriptions"),
    locked: count,
    deferred: count,
    retrying: count,
    scheduled: count,
    deadLetter: count,
    transfer: count,
    transferDeadLetter: count,
    oldestEnqueuedAtMs: timeMs.nullable(),
    receivers: count,
    enqueuedTotal: count.describe("For rates. Starts again from 0 when its container moves or restarts"),
    completedTotal: count.describe("Like enqueuedTotal"),
    sizeBytes: count.nullable().describe("Null for a subscription"),
    limited: z.boolean().describe("Some partitions did not answer, and are not counted"),
  })
  .meta({ id: "Counts" });

const named = {
  name: z.string(),
  path: z.string().describe("What the routes of this entity take"),
  createdAtMs: timeMs,
  updatedAtMs: timeMs,
  revision: revision.optional().describe("Left out of lists. Give it as ifRevision"),
};

export const rates = z
  .object({
    inPerSecond: z.number(),
    outPerSecond: z.number().describe("Completed or forwarded"),
    trend: z.array(z.number()).optional().describe("inPerSecond through the last five minutes, oldest first"),
  })
  .meta({ id: "Rates", description: "Over the last ten seconds that were sampled" });
export const concern = z.enum(CONCERN_NAMES);

const counted = {
  ...named,
  counts: counts.nullable().describe("Null while its container is not serving"),
  rates: rates.nullable().describe("Null until it has been sampled twice, and while its broker is of version 1"),
  concerns: z.array(concern).describe("Why it needs attention, the gravest first"),
};
const containers = z.array(z.int()).describe("The container of each partition");

export const queue = z
  .object({ kind: z.literal("queue"), ...counted, containers, settings: SETTINGS_SCHEMAS.queue })
  .meta({ id: "Queue" });
export const topic = z
  .object({
    kind: z.literal("topic"),
    ...counted,
    containers,
    subscriptionCount: count.nullable(),
    settings: SETTINGS_SCHEMAS.topic,
  })
  .meta({ id: "Topic" });
export const subscription = z
  .object({ kind: z.literal("subscription"), ...counted, topic: z.string(), settings: SETTINGS_SCHEMAS.subscription })
  .meta({ id: "Subscription" });
export const relay = z
  .object({
    kind: z.literal("relay"),
    ...named,
    dynamic: z.boolean(),
    listenerCount: count,
    channels: count.describe("Relayed WebSockets that are open"),
    requests: count.describe("Relayed HTTP requests under way"),
    settings: SETTINGS_SCHEMAS.relay,
  })
  .meta({ id: "Relay" });
export const entity = z.discriminatedUnion("kind", [queue, topic, subscription, relay]);

const ruleValues = z
  .array(z.tuple([z.string(), ruleValue]).readonly())
  .readonly()
  .default([])
  .describe("Pairs of name and typed value. Times and durations are milliseconds");
const sql = { expression: z.string(), parameters: ruleValues };

const FILTER_KIND = oneOf(["true", "false", "sql", "correlation"]);
const filter = respelled(
  z.discriminatedUnion("kind", [
    z.strictObject({ kind: z.literal("true") }),
    z.strictObject({ kind: z.literal("false") }),
    z.strictObject({ kind: z.literal("sql"), ...sql }),
    z.strictObject({
      kind: z.literal("correlation"),
      fields: z.partialRecord(z.enum(CORRELATION_FIELDS), text).default({}),
      properties: ruleValues,
    }),
  ]),
  (json) =>
    isJsonObject(json) ? { ...json, kind: readOrRefuse(FILTER_KIND, "Its kind", scalarText(json.kind) ?? "") } : json,
);

export const ruleBody = z
  .strictObject({
    filter,
    action: z.strictObject(sql).nullable().default(null),
  })
  .meta({ id: "RuleBody" });

export const rule = z
  .object({ name: z.string(), ...ruleBody.shape, createdAtMs: timeMs, revision })
  .meta({ id: "Rule" });

export const newEntity = z.strictObject({
  kind: choice(["queue", "topic", "subscription", "relay"]),
  settings: anySettings.default({}),
  rule: ruleBody.optional().describe("A subscription's first rule, named $Default. Without it, it takes everything"),
});

const outcome = z.enum(["true", "false", "unknown", "error"]);
const explainedValue = z.object({ type: z.string(), value: z.string().nullable() });
const explainedCondition = z
  .object({
    kind: z.string(),
    source: z.string(),
    outcome,
    error: z.string().nullable(),
    values: z.array(explainedValue.extend({ source: z.string() })).readonly(),
    get children(): z.ZodReadonly<z.ZodArray<typeof explainedCondition>> {
      return z.array(explainedCondition).readonly();
    },
  })
  .meta({ id: "ExplainedCondition" });

export const explanation = z
  .object({
    outcome: outcome.describe("Only true selects the message"),
    error: z.string().nullable(),
    position: z.int().nullable().describe("Where a rule that is not valid goes wrong, counting from 1"),
    condition: explainedCondition.nullable(),
    edit: z
      .array(z.object({ scope: z.enum(["sys", "user"]), name: z.string(), to: explainedValue.nullable() }))
      .readonly()
      .nullable()
      .describe("What the action changes"),
    kept: z
      .array(z.string())
      .readonly()
      .describe("The sys. properties that the action sets, but in which the receiver still sees the sender's value"),
  })
  .meta({ id: "Explanation" });

export const rights = z.array(choice(["Send", "Listen", "Manage", "View"])).readonly();

export const key = z
  .object({
    name: z.string(),
    rights,
    revision: revision.optional().describe("Left out where the secrets are. Give it as ifRevision"),
    secrets: z
      .object({
        primaryKey: z.string(),
        secondaryKey: z.string(),
        primaryConnectionString: z.string(),
        secondaryConnectionString: z.string(),
      })
      .nullable()
      .describe("Null for the unit's root key, unless the caller holds it"),
  })
  .meta({ id: "Key" });

export const listener = z
  .object({ id: z.string(), node: z.string(), remoteAddress: z.string(), connectedAtMs: timeMs })
  .meta({ id: "Listener" });
