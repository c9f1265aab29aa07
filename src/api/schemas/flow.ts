/** What flows where. */

import { z } from "zod";
import { concern, rates } from "./entities.ts";

const clients = z.object({
  total: z.int().describe("Connections that have such a link"),
  programs: z
    .array(
      z.object({
        remoteAddress: z.string(),
        client: z.string(),
        keys: z.array(z.string()).readonly(),
        connections: z.int(),
        connectionId: z.string().describe("The oldest of them"),
      }),
    )
    .describe("Connections that are alike, counted together. Only the two largest groups"),
});

export const flowNode = z
  .object({
    path: z.string(),
    name: z.string(),
    kind: z.enum(["queue", "topic", "subscription"]),
    active: z.int().nullable().describe("Null while it cannot be counted"),
    deadLetter: z.int().nullable(),
    rates: rates.nullable(),
    concerns: z.array(concern),
    senders: clients,
    receivers: clients,
    hiddenSources: z.int().describe("Entities that pass messages to it, and that were left out"),
    hiddenTargets: z.int().describe("Those that it passes messages to"),
  })
  .meta({ id: "FlowNode" });

export const flowEdge = z
  .object({ from: z.string(), to: z.string(), kind: z.enum(["copy", "forward", "deadLetters"]) })
  .meta({ id: "FlowEdge", description: "By paths. A copy goes from a topic to its subscription" });

export const flowGroup = z
  .object({ nodes: z.array(flowNode), edges: z.array(flowEdge) })
  .meta({ id: "FlowGroup", description: "Entities that are joined. Of a large group, the busiest part" });
