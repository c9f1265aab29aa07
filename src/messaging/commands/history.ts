import type { CommandOf, Reply } from "../../model/commands.ts";
import type { Fragment } from "../fragment.ts";
import { erase } from "../history/erase.ts";
import { readKept } from "../history/kept.ts";
import { type Reading, runCommand } from "../history/reading.ts";
import { trace } from "../history/trace.ts";
import { queueOf } from "./access.ts";

type HistoryCommand = CommandOf<"trace"> | CommandOf<"readKept"> | CommandOf<"erase">;

export function runHistoryCommand(fragment: Fragment, command: HistoryCommand): Reply {
  return runCommand(fragment.context, () => readingFor(fragment, command));
}

function* readingFor(fragment: Fragment, command: HistoryCommand): Reading<Reply> {
  const { log } = fragment.history;
  switch (command.kind) {
    case "trace":
      return log === null ? { events: [], isTruncated: false } : yield* trace(log, command);
    case "readKept": {
      const queue = queueOf(fragment, command.source);
      return log === null ? { messages: [], next: null } : yield* readKept(log, queue, command);
    }
    case "erase":
      return yield* erase(fragment, command.messageId);
  }
}
