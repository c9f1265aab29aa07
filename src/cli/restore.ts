import type { Command } from "commander";
import { copyStore } from "../store/sqlite/copy-store.ts";
import { printJson } from "./flags.ts";
import { DEFAULT_DATA_DIRECTORY } from "./storage-flags.ts";

const EXAMPLES = `
Nothing is ever overwritten: stop the server and move its old data directory aside first.

Example:
  busway restore /backups/monday --data /var/lib/busway`;

export function define(command: Command): void {
  command
    .argument("<backup>", "a directory written by busway backup")
    .option("--data <directory>", "the data directory to fill", DEFAULT_DATA_DIRECTORY)
    .option("--json", "print JSON, for scripts")
    .addHelpText("after", EXAMPLES)
    .action(async (backup: string, flags: { data: string; json?: boolean }) => {
      const report = await copyStore(backup, flags.data, "restore");
      if (flags.json) printJson(report);
      else process.stdout.write(`Restored to ${report.directory}. A server can now be started on it.\n`);
    });
}
