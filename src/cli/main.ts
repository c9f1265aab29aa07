#!/usr/bin/env node
import { Command } from "commander";
import { VERSION } from "../server/version.ts";
import { COMMANDS } from "./commands.ts";
import { readFlagsFromEnvironment } from "./environment.ts";

async function main(args: readonly string[]): Promise<void> {
  const program = new Command("busway")
    .description("A self-hosted server that speaks the protocols of Azure Service Bus and Azure Relay.")
    .version(VERSION)
    .enablePositionalOptions()
    .addHelpText("after", "\nEvery flag is also an environment variable: --root-key is BUSWAY_ROOT_KEY.");

  const wanted = args[0] === "help" ? args[1] : args[0];
  for (const { name, summary, load } of COMMANDS) {
    const command = program.command(name).description(summary).summary(summary);
    if (name !== wanted) continue;
    (await load()).define(command);
    readFlagsFromEnvironment(command);
  }
  await program.parseAsync(args, { from: "user" });
}

try {
  await main(process.argv.slice(2));
} catch (error) {
  process.stderr.write(`error: ${error instanceof Error ? error.message : error}\n`, () => process.exit(1));
}
