import { z } from "zod";
import { rights } from "./entities.ts";

export const access = z
  .object({
    principal: z.string().describe("The key's name, or jwt: and the token's subject"),
    rights: rights.describe("In the whole namespace"),
    limited: z
      .array(z.object({ on: z.string().describe("A path, or the beginning of names and a star"), rights }))
      .readonly()
      .describe("From roles that are limited to part of the namespace"),
  })
  .meta({ id: "Access" });

export const signIn = z
  .object({ issuer: z.string(), clientId: z.string(), scope: z.string() })
  .describe("How the console signs people in, if it does");
