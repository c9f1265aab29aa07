/** Finding entities by their counts, and what those counts have been. */

import { z } from "zod";
import { CONCERN_NAMES, HISTORY_MS, MEASURE_NAMES, readConditions, SORT_KEY, SORT_KEYS } from "../entity-measures.ts";
import { concern, entity, rates } from "./entities.ts";
import { choice, duration, flag, respelled, spelled } from "./scalars.ts";

export const comparing = {
  sort: spelled(SORT_KEY, z.enum(SORT_KEYS))
    .default("name")
    .describe("`match` puts first what `contains` names exactly, and `attention` the gravest concern"),
  order: choice(["asc", "desc"]).optional().describe("By default names ascend, and the largest count comes first"),
  where: respelled(z.string(), (json) => {
    if (typeof json === "string") readConditions(json);
    return json;
  })
    .default("")
    .describe(`Conditions that must all hold, such as deadLetter>0,oldestAge>=5m, on ${MEASURE_NAMES.join(", ")}`),
  concern: choice(["any", ...CONCERN_NAMES])
    .optional()
    .describe("Only what needs attention"),
  trend: flag.default(false).describe("Adds `trend` to the rates"),
};

export const warnings = {
  warnings: z.array(z.string()).describe("Why the answer may lack something. Empty if it is whole and current"),
};

export const overview = z
  .object({
    active: z.int(),
    deadLetter: z.int().describe("With transfer dead letters"),
    rates: rates.nullable().describe("Null until a first interval has been sampled"),
    needingAttention: z.int().describe("How many entities and subscriptions have any concern"),
    concerns: z.record(concern, z.int()).describe("How many have each"),
    gravest: z.array(entity).describe("The first five by `sort=attention`"),
    ...warnings,
  })
  .meta({ id: "Overview" });

export const historySpan = duration(z.number().min(60_000).max(HISTORY_MS)).default(3_600_000);

export const historyPoint = z.object({
  atMs: z.number().describe("The end of its step"),
  active: z.int().describe("The most that was seen in the step"),
  deadLetter: z.int().describe("Like active"),
  inPerSecond: z.number(),
  outPerSecond: z.number(),
});

export const history = z
  .object({
    fromMs: z.number(),
    toMs: z.number(),
    stepMs: z.number(),
    points: z.array(historyPoint).describe("Oldest first. A step in which the entity could not be counted has none"),
  })
  .meta({ id: "History" });
