import { z } from "zod";
import { RefusalError } from "../../model/errors.ts";
import { END_OF_TIME_MS } from "../../model/limits.ts";
import { readOrRefuse, SEQUENCE_NUMBER } from "../../model/readers.ts";
import { isJsonNumber, isJsonObject, scalarText } from "../../text/json-text.ts";
import { choice, duration, text as requiredText, respelled, time } from "./scalars.ts";
import { propertyValue } from "./typed-values.ts";

export const sequenceNumber = respelled(z.string().regex(/^\d{1,19}$/), (json) => {
  const written = scalarText(json);
  // Whatever wrote so large a number without quotes may have rounded it to that of another message.
  if (isJsonNumber(json) && Number(written) > Number.MAX_SAFE_INTEGER) {
    throw new RefusalError("badArgument", "A sequence number this large must be in quotes.");
  }
  return written === null ? json : readOrRefuse(SEQUENCE_NUMBER, "It", written);
}).describe("Up to 64 bits, so it is a string");

export const messageState = choice(["active", "locked", "scheduled", "deferred", "retrying"]);

/** Zod drops a key named `__proto__`, so that name passes through it with one more underscore. */
const applicationProperties = respelled(
  z
    .record(z.string(), propertyValue)
    .overwrite((marked) => renamed(marked, (name) => name.replace(/^_(__+proto__)$/, "$1"))),
  (json) => (isJsonObject(json) ? renamed(json, (name) => name.replace(/^__+proto__$/, "_$&")) : json),
);

function renamed<Value>(
  record: Readonly<Record<string, Value>>,
  rename: (name: string) => string,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [rename(name), value]));
}

export const textOrBytes = {
  body: z.string(),
  bodyEncoding: choice(["text", "base64"]).optional().describe("Text unless it says otherwise"),
};

const text = requiredText.optional();

export const message = z
  .strictObject({
    messageId: text,
    correlationId: text,
    subject: text,
    contentType: text,
    sessionId: text,
    partitionKey: text,
    to: text,
    replyTo: text,
    replyToSessionId: text,
    timeToLiveMs: duration(z.int().positive()).optional(),
    scheduledAtMs: time(z.int().min(-END_OF_TIME_MS).max(END_OF_TIME_MS)).optional(),
    applicationProperties: applicationProperties.optional(),
    ...textOrBytes,
    amqp: text.describe(
      "In exports: the message's own encoding in base64. It supplies exact types and all that has no field here. " +
        "Where a field differs from it, the field wins",
    ),
  })
  .meta({ id: "Message" });

export const connectionId = z.string().nullable().describe("The holder's AMQP connection, which may have closed since");

/** What the broker knows about a message. An import ignores these. */
export const brokerFields = {
  sequenceNumber,
  state: messageState,
  enqueuedAtMs: z.number(),
  expiresAtMs: z.number().nullable(),
  dueAtMs: z.number().nullable().describe("When a scheduled or retrying message becomes active"),
  deadLetteredAtMs: z.number().optional().describe("When a dead letter died, unless version 1 made it one"),
  deliveryCount: z.int().describe("Failed deliveries so far"),
  sizeBytes: z.int(),
  lock: z.object({ holder: z.string(), connectionId, untilMs: z.number() }).nullable(),
  bodyTruncated: z.boolean(),
  bodyKind: z
    .enum(["value", "sequence"])
    .optional()
    .describe("An AMQP body other than data. Unless it is one string or binary, body shows it as JSON"),
};

export const storedMessage = z.object({ ...brokerFields, ...message.shape }).meta({ id: "StoredMessage" });

export const selection = z
  .strictObject({
    sequenceNumbers: z.array(sequenceNumber).max(10_000).optional(),
    state: messageState.optional(),
    sessionId: text,
    filter: z.string().min(1).optional().describe("A SQL filter, as in a subscription rule"),
    text: z.string().min(1).optional().describe("Text that the body contains, in any case, escaped as JSON or not"),
    reason: z.string().nullable().optional().describe("The DeadLetterReason, or null for those that have none"),
  })
  .meta({ id: "Selection", description: "A message must meet every condition given. With none, all are selected" });

const tally = {
  scanned: z.int(),
  matched: z.int(),
  changed: z.int().describe("Fewer than matched if some were locked or had gone, or if an import dropped some"),
  locked: z.int().optional().describe("Those of the matched that a receiver held, if there were any"),
  total: z.int().describe("About how many there are to scan"),
};

export const progress = z.object({ type: z.literal("progress"), ...tally }).meta({ id: "Progress" });
export const done = z
  .object({ type: z.literal("done"), ...tally })
  .meta({ id: "Done", description: "The last line of an operation that finished" });
export const match = z
  .object({ before: z.string(), text: z.string(), after: z.string() })
  .describe("In a search for text: its first place in the body");
export const found = z
  .object({ type: z.literal("message"), message: storedMessage, match: match.optional() })
  .meta({ id: "Found" });
export const reasonGroup = z
  .object({
    type: z.literal("group"),
    reason: z.string().nullable(),
    count: z.int(),
    description: z.string().nullable().describe("That of the group's first message"),
    oldestEnqueuedAtMs: z.number(),
    newestEnqueuedAtMs: z.number(),
  })
  .meta({ id: "ReasonGroup" });

export const session = z
  .object({
    sessionId: z.string(),
    messageCount: z.int(),
    stateBytes: z.int().nullable(),
    stateUpdatedAtMs: z.number().nullable(),
    lock: brokerFields.lock,
  })
  .meta({ id: "Session" });

export const sessionState = z.strictObject({ state: z.strictObject(textOrBytes).nullable() });
