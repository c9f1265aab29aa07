import { existsSync, statSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { type Command, Option } from "commander";
import { type Invocation, runs } from "./connect.ts";
import { interruptible } from "./interruption.ts";
import { addSelectionFlags, addSourceFlags, pathOf, type SelectionFlags, selectionOf } from "./message-flags.ts";
import { jsonLine } from "./message-printer.ts";
import { addYesFlag, type ConfirmFlags, confirm, plural, print, remark, report } from "./output.ts";
import { follow, withSteps } from "./progress.ts";

interface ExportFlags extends SelectionFlags, ConfirmFlags {
  readonly output?: string;
  readonly entities?: boolean;
  readonly withKeys?: boolean;
  readonly azure?: string;
  readonly format?: "config" | "bicep";
}

type Write = (text: string) => Promise<unknown>;

const WRITE_SIZE = 256 * 1024;

export function define(command: Command): void {
  const selectingOptions = [...addSelectionFlags(addSourceFlags(command, { entity: "[entity]" })).options];
  addYesFlag(command)
    .option("-o, --output <file>", "write to this file instead of standard output")
    .option("--entities", "export the namespace's entities as a config file, instead of messages")
    .addOption(
      new Option("--format <format>", "with --entities (default: bicep for an output named *.bicep)").choices([
        "config",
        "bicep",
      ]),
    )
    .option("--with-keys", "with --entities: include their keys")
    .option("--azure <connection-string>", "with --entities: read them from this Azure namespace");
  const examples = [
    "export orders --dead-letters -o dead.jsonl",
    "export --entities -o Config.json",
    "export --entities -o main.bicep",
    `export --entities --azure "$AZURE_CONNECTION_STRING" -o Config.json`,
  ];
  runs<ExportFlags>(command, examples, async (invocation) => {
    const { output, entities = false, withKeys, azure } = invocation.flags;
    if (entities === invocation.args.length > 0)
      throw new Error("Name either an entity, for its messages, or --entities.");
    if (!entities && (withKeys || azure !== undefined)) throw new Error("--with-keys and --azure go with --entities.");
    if (!entities && invocation.flags.format !== undefined) throw new Error("--format goes with --entities.");
    const selecting = selectingOptions.find((option) => command.getOptionValueSource(option.attributeName()) === "cli");
    if (entities && selecting) throw new Error(`${selecting.long} selects messages, and does not go with --entities.`);
    const produce = (write: Write): Promise<number | null> =>
      entities ? writeEntities(invocation, write) : interruptible((stop) => writeMessages(invocation, write, stop));
    if (output === undefined || output === "-") return void (await produce(print));
    if (existsSync(output)) {
      if (!statSync(output).isFile()) throw new Error(`'${output}' is not a file.`);
      await confirm(invocation.flags, `Overwrite '${output}'?`);
    }
    const count = await writeWhole(output, produce);
    const text = `Wrote ${count === null ? "the entities" : plural(count, "message")} to '${output}'.`;
    await report(invocation.flags, { file: output, messages: count }, text);
  });
}

async function writeMessages(
  { api, flags, args }: Invocation<ExportFlags>,
  write: Write,
  stop: AbortSignal,
): Promise<number> {
  let unwritten = "";
  const events = api.stoppable("exportMessages", { path: pathOf(args, flags) }, selectionOf(flags), stop);
  const { type, matched } = await follow(events, async ({ message }) => {
    unwritten += `${jsonLine(message)}\n`;
    if (unwritten.length < WRITE_SIZE) return;
    await write(unwritten);
    unwritten = "";
  });
  await write(unwritten);
  if (type === "stopped") throw new Error(`Stopped after ${plural(matched, "message")}. The export is not whole.`);
  return matched;
}

async function writeEntities(invocation: Invocation<ExportFlags>, write: Write): Promise<null> {
  const { output = "", format = /\.bicep$/i.test(output) ? "bicep" : "config" } = invocation.flags;
  const config = await configFileOf(invocation);
  if (format === "config") await write(config);
  else {
    const { writeBicep } = await import("../../topology/bicep/write.ts");
    await write(writeBicep(config, (warning) => remark(`warning: ${warning}`)));
  }
  return null;
}

async function configFileOf({ api, flags }: Invocation<ExportFlags>): Promise<string> {
  const { azure, withKeys = false } = flags;
  if (azure === undefined) {
    const keys = withKeys ? "include" : "omit";
    return interruptible((stop) => withSteps((show) => api.watch(show, "exportConfig", { keys }, undefined, stop)));
  }
  const { exportFromAzure } = await import("./azure-export.ts");
  return withSteps((onProgress) => exportFromAzure(azure, { withKeys, warn: remark, onProgress }));
}

/** The file gets its name only when it is complete, so that a broken export is never taken for a whole one. */
async function writeWhole<T>(path: string, produce: (write: Write) => Promise<T>): Promise<T> {
  const partial = `${path}.${process.pid}.partial`;
  const file = await open(partial, "wx", 0o600);
  try {
    const result = await produce((text) => file.appendFile(text));
    await file.sync();
    await file.close();
    await rename(partial, path);
    return result;
  } catch (error) {
    await file.close();
    await rm(partial, { force: true });
    throw error;
  }
}
