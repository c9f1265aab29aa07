import { z } from "zod";
import { connectionId, sessionState } from "./messages.ts";

export const release = z
  .strictObject({
    state: sessionState.shape.state.optional().describe("Replaces the state, or with null clears it"),
    deadLetter: z.boolean().optional().describe("Dead-letters its active, locked and deferred messages"),
    deadLetterReason: z.string().min(1).max(256).optional().describe("DeadLetteredByOperator unless it is given"),
  })
  .meta({ id: "SessionRelease", description: "What changes in the commit that ends the holder's lock" });

export const released = z.object({
  takenFrom: z.object({ holder: z.string(), connectionId }).nullable().describe("Null if the session was free"),
  deadLettered: z.int(),
});
