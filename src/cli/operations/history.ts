/** The commands that read and change what history keeps. */

import { type Command, InvalidArgumentError } from "commander";
import type { OperationsClient } from "../../api/client.ts";
import { describeEvent } from "../../api/history-text.ts";
import type { TraceEvent } from "../../api/types.ts";
import { DURATION, TIME } from "../../model/readers.ts";
import { wholeNumber } from "../flags.ts";
import { carryOut } from "./changing.ts";
import { EXIT_INCOMPLETE, runs } from "./connect.ts";
import { addSelectorFlags, addSourceFlags, pathOf, type SelectionFlags, selectionOf } from "./message-flags.ts";
import { bodyLimit, FINISHED_COLUMNS, type FinishedMessage, MessagePrinter, withExcerpt } from "./message-printer.ts";
import {
  addYesFlag,
  type Columns,
  type ConfirmFlags,
  confirm,
  formatSpan,
  formatTable,
  formatTime,
  plural,
  remark,
  report,
} from "./output.ts";
import { follow } from "./progress.ts";

type Moment = { readonly agoMs: number } | { readonly atMs: number };

interface PeriodFlags {
  readonly since?: Moment;
  readonly until?: Moment;
}

function moment(text: string): Moment {
  const [atMs, agoMs] = [TIME.read(text), DURATION.read(text)];
  if (atMs !== null) return { atMs };
  if (agoMs !== null && agoMs >= 0) return { agoMs };
  throw new InvalidArgumentError(`It must be how long ago, such as 2h, or ${TIME.expected}.`);
}

function addKeptFlags(command: Command): Command {
  return addSelectorFlags(addSourceFlags(command, { deadLetters: false }))
    .option("--since <when>", "only those that finished since then: 2h, or a time", moment)
    .option("--until <when>", "only those that finished before then", moment);
}

/** By the server's clock, which is what history goes by. */
async function periodOf(api: OperationsClient, flags: PeriodFlags): Promise<{ sinceMs?: number; untilMs?: number }> {
  const { nowMs } = await api.call("getServer", {});
  const timeOf = (when?: Moment): number | undefined =>
    when && Math.max(0, Math.floor("atMs" in when ? when.atMs : nowMs - when.agoMs));
  return { sinceMs: timeOf(flags.since), untilMs: timeOf(flags.until) };
}

export function trace(command: Command): void {
  command
    .argument("[message-id]")
    .option("--correlation-id <id>", "every message with this correlation id")
    .option("--entity <name>", "look only in this queue or topic")
    .option("-n, --count <count>", "show up to this many events", wholeNumber(1, 10_000), 1000);
  const examples = ["trace A-1042", "trace --correlation-id checkout-7 --json"];
  runs<{ correlationId?: string; entity?: string; count: number }>(command, examples, async ({ api, flags, args }) => {
    const [messageId] = args;
    const { correlationId, entity: path, count: limit } = flags;
    if ((messageId === undefined) === (correlationId === undefined))
      throw new Error("Give a message id or --correlation-id, and not both.");
    const found = await api.call("trace", { messageId, correlationId, path, limit });
    const columns: Columns<TraceEvent> = {
      TIME: ({ atMs }) => new Date(atMs).toISOString(),
      ...(correlationId !== undefined && { MESSAGE: (event: TraceEvent) => event.messageId }),
      WHERE: (event) => event.path,
      SEQUENCE: (event) => event.sequenceNumber,
      WHAT: describeEvent,
    };
    if (flags.json || found.items.length > 0) await report(flags, found, formatTable(found.items, columns));
    else if (found.searched > 0) remark(`The histories of ${found.searched} of the queues and topics lack this id.`);
    else remark("History is off. Turn it on with: busway queue update NAME --history 7d");
    if (found.truncated) remark(`Stopped after ${plural(found.items.length, "event")}. There are more: raise --count.`);
    for (const { path, reason } of found.unreachable) {
      remark(`'${path}' did not answer, so events may be missing. ${reason}`);
      process.exitCode = EXIT_INCOMPLETE;
    }
  });
}

export function replay(command: Command): void {
  const examples = ["replay orders --since 2h", `replay events -s audit --since 1d --filter "region = 'eu'" --yes`];
  runs<SelectionFlags & PeriodFlags & ConfirmFlags>(addYesFlag(addKeptFlags(command)), examples, async (invocation) => {
    const { api, flags, args } = invocation;
    const path = pathOf(args, flags);
    const parameters = { path, ...(await periodOf(api, flags)) };
    const { sinceMs, untilMs } = parameters;
    await carryOut(invocation, {
      verb: "Replay",
      past: "Replayed",
      path,
      qualifier: ` that finished${sinceMs ? ` since ${formatTime(sinceMs)}` : ""}${untilMs ? ` before ${formatTime(untilMs)}` : ""}`,
      count: (selection) => api.stream("countHistory", parameters, selection),
      run: (selection, stop) => api.stoppable("replay", parameters, selection, stop),
    });
  });
}

export function history(command: Command): void {
  show(command.command("show").description("Say how much history an entity has"));
  search(command.command("search").description("Find finished messages"));
  erase(command.command("erase").description("Remove a message from the history for good"));
}

function show(command: Command): void {
  runs(command.argument("<entity>", "a queue or topic"), ["history show orders"], async ({ api, flags, args }) => {
    const path = pathOf(args, {});
    const summary = await api.call("getMessageHistory", { path });
    const { retentionMs, bytes, maxBytes, oldestAtMs } = summary;
    const back = oldestAtMs === null ? "" : `, back to ${formatTime(oldestAtMs)}`;
    const kept = `${formatSpan(retentionMs)} of history: ${plural(bytes, "byte")} of ${maxBytes.toLocaleString("en-US")}${back}`;
    await report(flags, summary, `'${path}' keeps ${retentionMs === 0 ? "no history" : kept}.`);
  });
}

function search(command: Command): void {
  addKeptFlags(command).option("-n, --count <count>", "stop after this many", wholeNumber(1, 1_000_000_000), 100);
  const examples = ["history search orders --since 2h --text A-1042"];
  runs<SelectionFlags & PeriodFlags & { count: number }>(command, examples, async ({ api, flags, args }) => {
    const parameters = { path: pathOf(args, flags), limit: flags.count, maxBodyBytes: bodyLimit(flags) };
    const events = api.stream("searchHistory", { ...parameters, ...(await periodOf(api, flags)) }, selectionOf(flags));
    const printer = new MessagePrinter<FinishedMessage>(flags.json ? "array" : "table", FINISHED_COLUMNS);
    const found: FinishedMessage[] = [];
    const { scanned } = await follow(events, async ({ message, match, finishedAtMs, outcome }) => {
      const shown = match === undefined || flags.json ? message : withExcerpt(message, match);
      if (found.push({ ...shown, finishedAtMs, outcome }) >= (flags.json ? 1 : 100)) await printer.add(found.splice(0));
    });
    await printer.add(found);
    await printer.end();
    if (printer.count === flags.count) remark(`Stopped after ${flags.count}. There may be more: raise --count.`);
    else if (!flags.json) remark(`Found ${printer.count} among ${plural(scanned, "finished message")}.`);
  });
}

function erase(command: Command): void {
  addYesFlag(command.argument("<entity>", "a queue or topic").argument("<message-id>"));
  runs<ConfirmFlags>(command, ["history erase orders A-1042"], async ({ api, flags, args }) => {
    const [path, messageId = ""] = [pathOf(args, {}), args[1]];
    await confirm(flags, `Erase the message '${messageId}' from the history of '${path}', for good?`);
    const outcome = await api.call("eraseHistory", { path }, { messageId });
    await report(
      flags,
      outcome,
      `Erased ${plural(outcome.erased, "finished message")} and ${plural(outcome.events, "event")}.`,
    );
    if (outcome.waiting === 0) return;
    remark(`Left ${plural(outcome.waiting, "message")} with this id that had not finished. Purge, then erase again.`);
    process.exitCode = EXIT_INCOMPLETE;
  });
}
