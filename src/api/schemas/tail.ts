import { z } from "zod";
import { storedMessage } from "./messages.ts";

const arrivals = z
  .object({ type: z.literal("messages"), items: z.array(storedMessage) })
  .meta({ id: "Arrivals", description: "Messages as they were when they came, in order within each partition" });

const missed = z
  .object({
    type: z.literal("missed"),
    cause: z
      .enum(["behind", "moved"])
      .describe("The tail fell too far behind, or the entity went on without it, as when it is cut off for long"),
    count: z.int().nullable().describe("Exact if it was behind, and otherwise null"),
  })
  .meta({ id: "Missed", description: "Arrivals that will not be shown" });

const watching = z
  .object({
    type: z.literal("progress"),
    unreachable: z.int().describe("Partitions that do not answer just now. The tail catches up when they do"),
  })
  .meta({ id: "Watching", description: "The first line, from which on nothing is passed over. It is repeated" });

export const tailEvent = z.union([watching, arrivals, missed]);
