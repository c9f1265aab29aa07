import { z } from "zod";
import { rights } from "./entities.ts";

const key = z.object({
  entity: z.string().nullable().describe("Null for a key of the namespace"),
  name: z.string(),
  rights,
  outcome: z.enum(["created", "updated"]),
});

export const imported = z
  .object({
    created: z.int(),
    updated: z.int(),
    unchanged: z.int(),
    keys: z.array(key).readonly().describe("Installed from the file. A check also lists those with retired secrets"),
    warnings: z.array(z.string()),
  })
  .meta({ id: "Imported", description: "Counts of queues, topics, subscriptions and relays" });
