import { z } from "zod";
import { END_OF_TIME_MS } from "../../../model/limits.ts";

export const sequenceNumber = z
  .string()
  .regex(/^\d{1,19}$/, "must be a sequence number, as a string of digits")
  .describe("Up to 64 bits, so it is a string");

export const messageState = z.enum(["active", "locked", "scheduled", "deferred", "retrying"]);

export const propertyValue = z
  .union(
    [
      z.string(),
      z.number(),
      z.boolean(),
      z.null(),
      z.strictObject({ type: z.literal("int"), value: z.int32() }),
      z.strictObject({ type: z.literal("long"), value: z.union([z.int(), z.string().regex(/^-?\d{1,19}$/)]) }),
      z.strictObject({ type: z.enum(["double", "duration"]), value: z.number() }),
      z.strictObject({ type: z.literal("dateTime"), value: z.string().describe("ISO 8601, with its zone") }),
      z.strictObject({ type: z.literal("guid"), value: z.guid() }),
      z.strictObject({ type: z.enum(["binary", "amqp"]), value: z.base64() }),
    ],
    'must be text, a number, true, false, null or a typed value such as {"type":"long","value":"1"}',
  )
  .meta({
    id: "PropertyValue",
    description: "A whole number is sent as a long. Durations are milliseconds. The type amqp is any encoded value",
  });

export const textOrBytes = {
  body: z.string(),
  bodyEncoding: z.enum(["text", "base64"]).optional().describe("Text unless it says otherwise"),
};

const text = z.string().optional();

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
    timeToLiveMs: z.int().positive().optional(),
    scheduledAtMs: z.int().min(-END_OF_TIME_MS).max(END_OF_TIME_MS).optional(),
    applicationProperties: z.record(z.string(), propertyValue).optional(),
    ...textOrBytes,
    amqp: text.describe(
      "In exports: the message's own encoding in base64. It supplies exact types and all that has no field here. " +
        "Where a field differs from it, the field wins",
    ),
  })
  .meta({ id: "Message" });

/** What the broker knows about a message. An import ignores these. */
export const brokerFields = {
  sequenceNumber,
  state: messageState,
  enqueuedAtMs: z.number(),
  expiresAtMs: z.number().nullable(),
  dueAtMs: z.number().nullable().describe("When a scheduled or retrying message becomes active"),
  deliveryCount: z.int().describe("Failed deliveries so far"),
  sizeBytes: z.int(),
  lock: z.object({ holder: z.string(), untilMs: z.number() }).nullable(),
  bodyTruncated: z.boolean(),
};

export const storedMessage = z.object({ ...brokerFields, ...message.shape }).meta({ id: "StoredMessage" });

export const selection = z
  .strictObject({
    sequenceNumbers: z.array(sequenceNumber).max(10_000).optional(),
    state: messageState.optional(),
    sessionId: text,
    filter: z.string().min(1).optional().describe("A SQL filter, as in a subscription rule"),
    text: z.string().min(1).optional().describe("Text that the body contains, in any case"),
    reason: z.string().nullable().optional().describe("The DeadLetterReason, or null for those that have none"),
  })
  .meta({ id: "Selection", description: "A message must meet every condition given. With none, all are selected" });

const tally = {
  scanned: z.int(),
  matched: z.int(),
  changed: z.int().describe("Fewer than matched if some were locked, or had gone"),
  total: z.int().describe("About how many there are to scan"),
};

export const progress = z.object({ type: z.literal("progress"), ...tally }).meta({ id: "Progress" });
export const done = z
  .object({ type: z.literal("done"), ...tally })
  .meta({ id: "Done", description: "The last line of an operation that finished" });
export const found = z.object({ type: z.literal("message"), message: storedMessage }).meta({ id: "Found" });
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
