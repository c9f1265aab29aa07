/** The commands that look at messages and change nothing. */

import type { Command } from "commander";
import type { ReasonGroup, ReplyOf, StoredMessage } from "../../api/types.ts";
import { LIMITS } from "../../model/limits.ts";
import { wholeNumber } from "../flags.ts";
import { runs } from "./connect.ts";
import {
  addSelectionFlags,
  addSourceFlags,
  addStateFlags,
  pathOf,
  type SelectionFlags,
  type SourceFlags,
  type StateFlags,
  selectionOf,
} from "./message-flags.ts";
import { bodyLimit, MessagePrinter, withExcerpt } from "./message-printer.ts";
import { formatTime, plural, remark, reportList } from "./output.ts";
import { sequenceNumber } from "./parsers.ts";
import { follow } from "./progress.ts";

const many = wholeNumber(1, 1_000_000_000);

export function peek(command: Command): void {
  addStateFlags(addSourceFlags(command))
    .option("-n, --count <count>", "show up to this many", many, 20)
    .option("--from <number>", "start at this sequence number", sequenceNumber);
  const examples = ["peek orders", "peek orders --state scheduled", "peek events -s audit --dead-letters --json"];
  runs<SourceFlags & StateFlags & { count: number; from?: string }>(command, examples, async ({ api, flags, args }) => {
    const query = {
      path: pathOf(args, flags),
      state: flags.state,
      sessionId: flags.session,
      maxBodyBytes: bodyLimit(flags),
    };
    const printer = new MessagePrinter(flags.json ? "array" : "table");
    let from: string | null = flags.from ?? "0";
    while (from !== null && printer.count < flags.count) {
      const count = Math.min(flags.count - printer.count, LIMITS.messagesPerPeek);
      const page: ReplyOf<"browse"> = await api.call("browse", { ...query, from, count });
      await printer.add(page.items);
      from = page.next;
    }
    await printer.end();
    if (flags.json) return;
    if (printer.count === 0) remark("There are no messages.");
    else if (from !== null) remark(`There are more: add --from ${from}.`);
  });
}

export function search(command: Command): void {
  addSelectionFlags(addSourceFlags(command)).option("-n, --count <count>", "stop after this many", many, 100);
  const examples = [
    `search orders --filter "region = 'eu' AND total > 1000"`,
    "search orders --dead-letters --text A-1042",
  ];
  runs<SelectionFlags & { count: number }>(command, examples, async ({ api, flags, args }) => {
    const parameters = { path: pathOf(args, flags), limit: flags.count, maxBodyBytes: bodyLimit(flags) };
    const printer = new MessagePrinter(flags.json ? "array" : "table");
    const found: StoredMessage[] = [];
    // A table lines up best when its rows are printed together.
    const { scanned } = await follow(
      api.stream("search", parameters, selectionOf(flags)),
      async ({ message, match }) => {
        const shown = match === undefined || flags.json ? message : withExcerpt(message, match);
        if (found.push(shown) >= (flags.json ? 1 : 100)) await printer.add(found.splice(0));
      },
    );
    await printer.add(found);
    await printer.end();
    if (printer.count === flags.count) remark(`Stopped after ${flags.count}. There may be more: raise --count.`);
    else if (!flags.json) remark(`Found ${printer.count} among ${plural(scanned, "message")}.`);
  });
}

export function reasons(command: Command): void {
  addSourceFlags(command, { deadLetters: false });
  runs<SourceFlags>(command, ["reasons orders", "reasons events -s audit"], async ({ api, flags, args }) => {
    const groups: Array<Omit<ReasonGroup, "type">> = [];
    await follow(api.stream("groupDeadLetters", { path: pathOf(args, flags) }), ({ type: _, ...group }) =>
      groups.push(group),
    );
    await reportList(
      flags,
      groups,
      {
        REASON: (group) => group.reason,
        COUNT: (group) => group.count,
        OLDEST: (group) => formatTime(group.oldestEnqueuedAtMs),
        NEWEST: (group) => formatTime(group.newestEnqueuedAtMs),
        DESCRIPTION: (group) => group.description?.slice(0, 100),
      },
      "There are no dead letters.",
    );
  });
}
