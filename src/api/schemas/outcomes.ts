/** What came of an operation on messages. */

import { z } from "zod";
import { done, message, progress } from "./messages.ts";

const positions = z.array(z.int());

export const sendOutcome = z.object({
  stored: z.int().nullable().describe("Null if the broker is of version 1, which does not say what it drops"),
  duplicates: positions.describe("The positions, from 0, of those that duplicate detection dropped"),
  unrouted: positions.describe("The positions of those that no subscription took"),
});

const drops = {
  duplicates: z.int().describe("Dropped by duplicate detection"),
  unrouted: z.int().describe("Dropped because no subscription took them"),
  unconfirmed: z.int().describe("Among the changed: sent to a broker of version 1, which does not say what it drops"),
};

export const importProgress = progress.extend(drops).meta({ id: "ImportProgress" });
export const importDone = done.extend(drops).meta({ id: "ImportDone" });

export const duplicate = z
  .object({ type: z.literal("duplicate"), line: z.int(), message })
  .meta({ id: "Duplicate", description: "A message of the file that was dropped as a duplicate" });

export const stopped = z.looseObject({ type: z.literal("stopped") }).meta({
  id: "Stopped",
  description: "The last line of an operation that was asked to stop. It has the fields of its progress, and is exact",
});
