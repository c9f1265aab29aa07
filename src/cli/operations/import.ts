import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { ApiError } from "../../api/client.ts";
import { importFile, type ReadyMessage } from "../../api/messages/import.ts";
import { isThrottling, RefusalError, type RefusalKind } from "../../model/errors.ts";
import { explain, type Invocation, runs } from "./connect.ts";
import { plural, remark, report } from "./output.ts";
import { readInput } from "./parsers.ts";
import { follow, withSteps } from "./progress.ts";

/** A namespace's rate slows an import down, and does not stop it halfway. */
const THROTTLED_WAIT_MS = 1_000;

export function define(command: Command): void {
  command
    .argument("[entity]", "the queue or topic to send to")
    .argument("[file]", "messages as JSON Lines or a JSON array; - is standard input")
    .option("--entities <file>", "create or update the entities of a config file, instead of sending messages");
  const examples = [
    "import orders dead.jsonl",
    "export orders | busway import orders-copy -",
    "import --entities Config.json",
  ];
  runs<{ entities?: string }>(command, examples, async (invocation) => {
    const { flags, args } = invocation;
    if (args.length !== (flags.entities === undefined ? 2 : 0)) {
      throw new Error("Name either an entity and a file of messages, or --entities and a config file.");
    }
    await (flags.entities === undefined ? importMessages(invocation) : importEntities(invocation, flags.entities));
  });
}

/** The file is read here rather than uploaded, so that it may be larger than a request. */
async function importMessages({ api, flags, args: [path = "", file = ""] }: Invocation<unknown>): Promise<void> {
  const send = (batch: readonly ReadyMessage[]): Promise<unknown> =>
    api.call("send", { path }, { messages: batch.map(({ message }) => message) }).catch((error: unknown) => {
      if (error instanceof ApiError && isThrottling(error.message))
        return sleep(THROTTLED_WAIT_MS).then(() => send(batch));
      const kind = error instanceof ApiError ? (error.code as RefusalKind) : "timeout";
      throw new RefusalError(kind, explain(error, "the server"));
    });
  const { changed } = await follow(importFile(await readInput(file), path, randomUUID, send));
  await report(flags, { sent: changed }, `Sent ${plural(changed, "message")} to '${path}'.`);
}

async function importEntities({ api, flags }: Invocation<unknown>, file: string): Promise<void> {
  const config = await readInput(file);
  const outcome = await withSteps((show) => api.watch(show, "importConfig", {}, config));
  for (const warning of outcome.warnings) remark(`warning: ${warning}`);
  await report(
    flags,
    outcome,
    `Created ${outcome.created}, updated ${outcome.updated}, left ${outcome.unchanged} as they were.`,
  );
}
