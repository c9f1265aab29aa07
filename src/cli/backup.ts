import type { Command } from "commander";
import { copyStore } from "../store/sqlite/copy-store.ts";
import { printJson } from "./flags.ts";
import { DEFAULT_DATA_DIRECTORY } from "./storage-flags.ts";

const EXAMPLES = `
Run it on the server's machine. The backup holds every key, so keep it private.

Examples:
  busway backup /backups/monday
  busway backup --data /var/lib/busway /backups/monday`;

export function define(command: Command): void {
  command
    .argument("<backup>", "the directory to write; it must not hold a backup already")
    .option("--data <directory>", "the server's data directory", DEFAULT_DATA_DIRECTORY)
    .option("--json", "print JSON, for scripts")
    .addHelpText("after", EXAMPLES)
    .action(async (backup: string, flags: { data: string; json?: boolean }) => {
      const report = await copyStore(flags.data, backup);
      if (flags.json) printJson(report);
      else process.stdout.write(`Backed up to ${report.directory}, and checked the copy.\n`);
    });
}
