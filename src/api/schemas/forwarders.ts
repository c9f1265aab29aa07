import { z } from "zod";

const forwarder = z.object({
  path: z.string(),
  forwards: z.array(z.enum(["messages", "deadLetters"])).readonly(),
});

export const forwarders = z.object({
  items: z.array(forwarder).readonly().describe("The first 100 that the token may view"),
  total: z.int(),
});
