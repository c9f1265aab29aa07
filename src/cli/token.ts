import type { Command } from "commander";
import { createDevelopmentToken } from "../auth/jwt.ts";
import { printJson, repeatable, wholeUnits } from "./flags.ts";
import { parseRole } from "./issuer-flags.ts";

interface TokenFlags {
  readonly grant?: readonly string[];
  readonly subject: string;
  readonly lifetimeSeconds: number;
  readonly json?: boolean;
}

const YEAR_SECONDS = 365 * 24 * 3600;

const EXAMPLES = `
Any server in development mode accepts the token, and no other does.

Examples:
  busway token                                  every right, in every namespace
  busway token --grant Send --grant Listen@shop
  busway token --grant 'View:billing-*'         only entities whose names begin so
  curl -H "Authorization: Bearer $(busway token)" 'localhost:5672/$Resources/Queues'`;

export function define(command: Command): void {
  command
    .option("--grant <role>", "a role for the token; repeatable (default: Manage)", repeatable(parseRole, /,/))
    .option("--subject <name>", "whom the token is for", "developer")
    .option("--lifetime-seconds <number>", "how long it lasts", wholeUnits("seconds", 1, YEAR_SECONDS), 3600)
    .option("--json", "print it as the AccessToken that a TokenCredential gives")
    .addHelpText("after", EXAMPLES)
    .action(async ({ grant: roles = ["Manage"], subject, lifetimeSeconds, json }: TokenFlags) => {
      const expiresAtMs = (Math.ceil(Date.now() / 1000) + lifetimeSeconds) * 1000;
      const token = await createDevelopmentToken({ subject, roles, expiresAtMs });
      if (json) printJson({ token, expiresOnTimestamp: expiresAtMs });
      else process.stdout.write(`${token}\n`);
    });
}
