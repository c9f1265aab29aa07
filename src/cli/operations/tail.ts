import type { Command } from "commander";
import { ApiError } from "../../api/client.ts";
import type { EventOf } from "../../api/types.ts";
import { stopRequested, wholeNumber } from "../flags.ts";
import { runs } from "./connect.ts";
import { addSourceFlags, pathOf, type SourceFlags } from "./message-flags.ts";
import { bodyLimit, MessagePrinter } from "./message-printer.ts";
import { plural, remark } from "./output.ts";
import { poll } from "./tail-by-polling.ts";

/** The server ends a tail when its token expires. */
const LONGEST_TAIL_MS = 30 * 24 * 3_600_000;

export function tail(command: Command): void {
  addSourceFlags(command)
    .option("-n, --last <count>", "start this many sequence numbers before the end", wholeNumber(0, 1_000_000), 10)
    .addHelpText("after", "\nIt shows even those that a receiver completes at once. If it misses any, it says so.");
  const examples = ["tail orders", "tail events -s audit --json | jq .body"];
  runs<SourceFlags & { last: number }>(command, examples, async ({ api, lastingApi, flags, args }) => {
    const parameters = { path: pathOf(args, flags), last: flags.last, maxBodyBytes: bodyLimit(flags) };
    const printer = new MessagePrinter(flags.json ? "lines" : "table");
    const stopping = new AbortController();
    void stopRequested().then(() => stopping.abort());
    let unreachable: number | null = null;
    try {
      const lasting = lastingApi(parameters.path, LONGEST_TAIL_MS);
      for await (const event of lasting.stream("tail", parameters, undefined, stopping.signal)) {
        if (event.type === "messages") await printer.add(event.items);
        else if (event.type === "missed") remark(describeMissed(event));
        else {
          if (unreachable === null) remark(`Watching '${parameters.path}'. Ctrl-C ends it.`);
          if (event.unreachable !== (unreachable ?? 0)) remark(describeReach(event.unreachable));
          unreachable = event.unreachable;
        }
      }
    } catch (error) {
      if (stopping.signal.aborted) return;
      if (unreachable !== null || !cannotPush(error)) throw error;
      remark(
        "A node of version 1 cannot push. Looking five times a second, which misses what is completed in between.",
      );
      await poll(api, parameters, printer, stopping.signal);
    }
  });
}

function cannotPush(error: unknown): boolean {
  return (
    error instanceof ApiError && (error.code === "notImplemented" || error.message.startsWith("There is no route"))
  );
}

function describeMissed({ count }: EventOf<"tail"> & { type: "missed" }): string {
  if (count === null) return "Missed whatever came while this tail was cut off from its entity.";
  return `Missed ${plural(count, "message")}: no longer kept when this tail got to read.`;
}

function describeReach(unreachable: number): string {
  if (unreachable === 0) return "It answers again.";
  return `Waiting for ${unreachable === 1 ? "a container that does" : `${unreachable} containers that do`} not answer.`;
}
