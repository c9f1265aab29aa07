import { z } from "zod";
import { rights } from "./entities.ts";

export const access = z
  .object({
    namespace: z.string(),
    principal: z.string().describe("The key's name, or jwt: and the token's subject"),
    rights: rights.describe("In the whole namespace"),
    limited: z
      .array(z.object({ on: z.string().describe("A path, or the beginning of names and a star"), rights }))
      .readonly()
      .describe("From roles that are limited to part of the namespace"),
    unitRoot: z.boolean().describe("The token opens the unit too"),
  })
  .meta({ id: "Access" });
