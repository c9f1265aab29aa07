import { z } from "zod";
import { rights } from "./entities.ts";
import { flag } from "./scalars.ts";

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
    deleted: z.int().optional().describe("With prune: all that the file lacked, rules and keys included"),
  })
  .meta({ id: "Imported", description: "Counts of queues, topics, subscriptions and relays" });

const change = z.object({
  action: z.enum(["create", "change", "delete", "leftOver"]).describe("What is left over stays, unless it is pruned"),
  kind: z.enum(["queue", "topic", "subscription", "relay", "rule", "key"]),
  path: z.string().nullable().describe("For a rule or key, that of its holder. Null is the namespace"),
  name: z.string().nullable().describe("Of a rule or key"),
  settings: z.array(z.object({ name: z.string(), from: z.string().nullable(), to: z.string().nullable() })).readonly(),
  messages: z.int().nullable().optional().describe("That would go with it. Null if they cannot be counted now"),
});

export const importPlan = imported
  .extend({
    changes: z.array(change).readonly().describe("Empty if nothing differs"),
    holdsSecrets: z.boolean().describe("False if the file gives no key a secret, as a template does not"),
    revision: z.string().describe("Stands for what the file lacks"),
  })
  .meta({ id: "ImportPlan" });

export const pruning = { prune: flag.optional().describe("Also delete what the file lacks, with its messages") };
