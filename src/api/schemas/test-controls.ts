import { z } from "zod";
import { duration, flag } from "./scalars.ts";
import { fault } from "./unit.ts";

const named = z.strictObject({ name: z.string() });

const clockReading = z
  .object({
    now: z.string().describe("ISO 8601"),
    offsetMs: z.number().describe("How far that is ahead of true time"),
  })
  .meta({ id: "ClockReading" });

export const TEST_CONTRACTS = {
  createThrowawayNamespace: {
    parameters: z.strictObject({
      fromConfig: flag.optional().describe("It starts with what --config gives the default namespace"),
    }),
    reply: z.object({ name: z.string(), connectionString: z.string() }),
  },
  deleteThrowawayNamespace: { parameters: named },
  getNamespaceClock: { parameters: named, reply: clockReading },
  advanceNamespaceClock: {
    parameters: named,
    body: z.strictObject({ advanceMs: duration(z.int().min(0)) }),
    reply: clockReading,
  },
  injectFault: { body: fault },
  clearFaults: {},
} as const;
