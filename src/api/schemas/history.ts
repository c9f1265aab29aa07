/** What happened to messages, and those that have finished. */

import { z } from "zod";
import { ENDINGS, EVENT_KINDS } from "../../model/history.ts";
import { found, sequenceNumber } from "./messages.ts";

export const traceEvent = z
  .object({
    atMs: z.number().describe("By the clock of the broker that held the entity"),
    kind: z.enum(EVENT_KINDS),
    path: z.string().describe("The queue, topic, subscription or dead-letter queue where it happened"),
    messageId: z.string().nullable(),
    correlationId: z.string().nullable(),
    sequenceNumber: sequenceNumber.nullable(),
    key: z.string().optional().describe("Of a sender: the key's name, or the token's subject"),
    client: z.string().optional().describe("The sender, or the receiver of a delivery"),
    rules: z.array(z.string()).optional().describe("Those that matched"),
    to: z.string().optional().describe("Where it was forwarded, if that entity still exists"),
    from: z.string().optional().describe("Where it arrived from, if that entity still exists"),
    dueAtMs: z.number().optional(),
    deliveryCount: z.int().optional().describe("Of a delivery: 1 for the first"),
    reason: z.string().optional().describe("The DeadLetterReason"),
  })
  .meta({ id: "TraceEvent" });

export const trace = z.object({
  items: z.array(traceEvent),
  truncated: z.boolean().describe("There are more events than the limit"),
  searched: z.int().describe("How many queues and topics that keep a history were asked"),
  unreachable: z.array(z.object({ path: z.string(), reason: z.string() })).describe("Their events may be missing"),
});

export const summary = z.object({
  retentionMs: z.number().describe("What is in force. 0 means off"),
  bytes: z.number(),
  maxBytes: z.number(),
  oldestAtMs: z.number().nullable(),
});

export const foundKept = found
  .extend({ finishedAtMs: z.number(), outcome: z.enum(ENDINGS) })
  .meta({ id: "FoundInHistory" });

export const erasure = z.object({
  erased: z.int().describe("Finished copies of the message that were kept"),
  events: z.int(),
  waiting: z.int().describe("Copies that have not finished. They and their events are left alone"),
});
