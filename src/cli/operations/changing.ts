/** The commands that change selected messages without locking them. */

import type { Command } from "commander";
import type { StoppableEventOf } from "../../api/client.ts";
import { leftAloneNotes } from "../../api/outcome-notes.ts";
import type { EventOf, Selection } from "../../api/types.ts";
import { EXIT_INCOMPLETE, type Invocation, runs } from "./connect.ts";
import { interruptible } from "./interruption.ts";
import { addSelectionFlags, addSourceFlags, pathOf, type SelectionFlags, selectionOf } from "./message-flags.ts";
import { addYesFlag, type ConfirmFlags, confirm, plural, remark, report } from "./output.ts";
import { follow } from "./progress.ts";

type ChangeFlags = SelectionFlags & ConfirmFlags;

type Counting = AsyncIterable<EventOf<"countMessages">>;

interface Change {
  readonly verb: string;
  readonly past: string;
  readonly path: string;
  /** It passes over much of what is selected, so a count of that would mislead. */
  readonly isUncounted?: boolean;
  /** Follows the entity in the question. */
  readonly qualifier?: string;
  /** Without it, waiting messages are counted. */
  count?(selection: Selection): Counting;
  run(selection: Selection, stop: AbortSignal): AsyncIterable<StoppableEventOf<"purge">>;
}

function addChangeFlags(command: Command, deadLetters: boolean): Command {
  return addYesFlag(addSelectionFlags(addSourceFlags(command, { deadLetters })));
}

export async function carryOut({ api, flags }: Invocation<ChangeFlags>, change: Change): Promise<void> {
  const { verb, past, path, isUncounted, run, qualifier = "" } = change;
  const { count = (selected): Counting => api.stream("countMessages", { path }, selected) } = change;
  const selection = selectionOf(flags);
  const conditions = Object.entries(selection).filter(([, value]) => value !== undefined);
  const which = conditions.map(([name, value]) => `${name} ${JSON.stringify(value)}`).join(" and ");
  const question =
    which === ""
      ? `${verb} ALL messages of '${path}'${qualifier}`
      : `${verb} the messages of '${path}'${qualifier} with ${which}`;
  await confirm(flags, async () => `${question}${isUncounted ? "" : await countOf(count(selection))}?`);
  const { type, ...tally } = await interruptible((stop) => follow(run(selection, stop)));
  const stopped = type === "stopped";
  const outcome = `${stopped ? "Stopped. " : ""}${past} ${plural(tally.changed, "message")}.`;
  await report(flags, { ...tally, ...(stopped && { stopped }) }, outcome);
  for (const note of leftAloneNotes(tally, stopped ? 0 : new Set(flags.sequence).size)) {
    remark(note);
    process.exitCode = EXIT_INCOMPLETE;
  }
}

/** A server of version 1 cannot count, and whatever else is wrong is said by the operation itself. */
function countOf(counting: Counting): Promise<string> {
  return follow(counting).then(
    ({ matched, locked = 0 }) =>
      ` (${plural(matched - locked, "message")} now${locked > 0 ? `, and ${locked} locked` : ""})`,
    () => "",
  );
}

export function purge(command: Command): void {
  const examples = [
    "purge orders",
    "purge orders --state scheduled",
    `purge events -s audit --dead-letters --filter "region = 'test'" --yes`,
    "purge orders --sequence 17,18",
  ];
  runs<ChangeFlags>(addChangeFlags(command, true), examples, (invocation) => {
    const path = pathOf(invocation.args, invocation.flags);
    const run: Change["run"] = (selection, stop) => invocation.api.stoppable("purge", { path }, selection, stop);
    return carryOut(invocation, { verb: "Delete", past: "Deleted", path, run });
  });
}

export function resubmit(command: Command): void {
  const examples = [
    "resubmit orders",
    "resubmit events -s audit --reason MaxDeliveryCountExceeded --yes",
    "resubmit 'orders/$Transfer/$DeadLetterQueue'",
  ];
  runs<ChangeFlags>(addChangeFlags(command, false), examples, (invocation) => {
    const path = pathOf(invocation.args, { ...invocation.flags, deadLetters: true });
    const run: Change["run"] = (selection, stop) => invocation.api.stoppable("resubmit", { path }, selection, stop);
    return carryOut(invocation, { verb: "Resubmit", past: "Resubmitted", path, run });
  });
}

export function deadLetter(command: Command): void {
  addChangeFlags(command, false).option("--because <reason>", "the reason to give them");
  const examples = ["dead-letter orders --sequence 17 --because Poison", "dead-letter orders --session customer-7"];
  runs<ChangeFlags & { because?: string }>(command, examples, (invocation) => {
    const { api, flags, args } = invocation;
    const path = pathOf(args, flags);
    const run: Change["run"] = (selection, stop) =>
      api.stoppable("deadLetter", { path, deadLetterReason: flags.because }, selection, stop);
    return carryOut(invocation, { verb: "Dead-letter", past: "Dead-lettered", path, run });
  });
}

export function deliverNow(command: Command): void {
  const examples = ["deliver-now orders --state scheduled", "deliver-now orders --sequence 17"];
  runs<ChangeFlags>(addChangeFlags(command, true), examples, (invocation) => {
    const path = pathOf(invocation.args, invocation.flags);
    const run: Change["run"] = (selection, stop) => invocation.api.stoppable("deliverNow", { path }, selection, stop);
    const isUncounted = [undefined, "active", "locked"].includes(invocation.flags.state);
    return carryOut(invocation, { verb: "Activate", past: "Activated", path, isUncounted, run });
  });
}
