import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { ApiError } from "../../api/client.ts";
import { importFile, type ReadyMessage } from "../../api/messages/import.ts";
import { outcomeOf } from "../../api/outcome-notes.ts";
import type { SendOutcome } from "../../api/types.ts";
import { isThrottling, RefusalError, type RefusalKind } from "../../model/errors.ts";
import { parametersOption } from "../flags.ts";
import { explain, type Invocation, runs } from "./connect.ts";
import { type ImportEntitiesFlags, importEntities } from "./import-entities.ts";
import { interruptible } from "./interruption.ts";
import { pathOf } from "./message-flags.ts";
import { remark } from "./output.ts";
import { readInput } from "./parsers.ts";
import { follow } from "./progress.ts";
import { reportSent } from "./sent.ts";

/** A namespace's rate slows an import down, and does not stop it halfway. */
const THROTTLED_WAIT_MS = 1_000;
const MAX_RUNS_SHOWN = 20;

interface ImportFlags {
  readonly entities?: string;
  readonly subscription?: string;
  readonly newIds?: boolean;
}

export function define(command: Command): void {
  command
    .argument("[entity]", "the queue or topic to send to")
    .argument("[file]", "messages as JSON Lines or a JSON array; - is standard input")
    .option("-s, --subscription <name>", "put them into this subscription alone, whatever its rules")
    .option("--new-ids", "give every message a new id, so that none is dropped as a duplicate")
    .option(
      "--entities <file>",
      "create or update the entities of a config file or a template, instead of sending messages",
    )
    .addOption(parametersOption())
    .option("--dry-run", "with --entities: print the plan and change nothing; exits 2 if anything differs")
    .option("--prune", "with --entities: also delete what the file lacks, with its messages")
    .option("-y, --yes", "with --entities: do not ask before installing keys or pruning");
  const examples = [
    "import orders dead.jsonl",
    "import events -s audit saved.jsonl",
    "export orders | busway import orders-copy -",
    "import --entities Config.json",
    "import --entities main.bicep --parameters dev.bicepparam",
    "import --entities Config.json --prune --dry-run",
  ];
  runs<ImportFlags & ImportEntitiesFlags>(command, examples, async (invocation) => {
    const { flags, args } = invocation;
    if (args.length !== (flags.entities === undefined ? 2 : 0)) {
      throw new Error("Name either an entity and a file of messages, or --entities and a config file.");
    }
    if (flags.entities !== undefined && (flags.newIds || flags.subscription !== undefined)) {
      throw new Error("--new-ids and --subscription are for messages, and do not go with --entities.");
    }
    if (flags.dryRun && flags.entities === undefined) throw new Error("--dry-run is only for --entities.");
    if (flags.parameters && flags.entities === undefined) throw new Error("--parameters is only for --entities.");
    if (flags.prune && flags.entities === undefined) throw new Error("--prune is only for --entities.");
    await (flags.entities === undefined ? importMessages(invocation) : importEntities(invocation, flags.entities));
  });
}

/** The file is read here rather than uploaded, so that it may be larger than a request. */
async function importMessages({ api, flags, args }: Invocation<ImportFlags>): Promise<void> {
  const path = flags.subscription === undefined ? (args[0] ?? "") : pathOf(args, flags);
  const send = (batch: readonly ReadyMessage[]): Promise<SendOutcome> =>
    api.call("send", { path }, { messages: batch.map(({ message }) => message) }).then(outcomeOf, (error: unknown) => {
      if (error instanceof ApiError && isThrottling(error.message))
        return sleep(THROTTLED_WAIT_MS).then(() => send(batch));
      const kind = error instanceof ApiError ? (error.code as RefusalKind) : "timeout";
      throw new RefusalError(kind, explain(error, "the server"));
    });
  const file = await readInput(args[1] ?? "");
  const options = { entity: path, newMessageId: randomUUID, replacesIds: flags.newIds === true, send };
  const duplicateLines: number[] = [];
  const { type, matched, changed, duplicates, unrouted, unconfirmed } = await interruptible((stop) =>
    follow(importFile(file, { ...options, stop }), ({ line }) => duplicateLines.push(line)),
  );
  const counts = { stored: changed, duplicates, unrouted, unconfirmed };
  await reportSent(flags, path, counts, { sent: matched, duplicateLines }, type !== "done");
  if (duplicates === 0) return;
  const which = changed === 0 ? "import the file" : `import just ${describeLines(duplicateLines)}`;
  remark(`To store them all the same, ${which} with --new-ids.`);
}

/** Such as "lines 1-4, 9". */
function describeLines(lines: readonly number[]): string {
  const runs: Array<[first: number, last: number]> = [];
  for (const line of lines) {
    const run = runs.at(-1);
    if (run !== undefined && line <= run[1] + 1) run[1] = line;
    else runs.push([line, line]);
  }
  const shown = runs.slice(0, MAX_RUNS_SHOWN).map(([first, last]) => (first === last ? first : `${first}-${last}`));
  const rest = runs.length > MAX_RUNS_SHOWN ? " and the others that --json lists" : "";
  return `line${lines.length === 1 ? "" : "s"} ${shown.join(", ")}${rest}`;
}
