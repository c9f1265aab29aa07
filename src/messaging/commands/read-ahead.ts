import type { Command, CommandOf } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import type { Fragment } from "../fragment.ts";
import { type Need, NotReady } from "../not-ready.ts";
import { ANY_STATUS } from "../storage/message.ts";
import { slicesOf } from "../storage/message-bytes.ts";
import { queueOf } from "./access.ts";

/** These name their messages, which may lie anywhere in a backlog. */
export function canReadAhead(command: Command): command is CommandOf<"peek"> | CommandOf<"receiveDeferred"> {
  return command.kind === "peek" || command.kind === "receiveDeferred";
}

/** What a command that is still waiting will first lack, so that one read can serve many. It changes nothing. */
export function firstNeedOf(fragment: Fragment, command: Command): Need | null {
  if (!canReadAhead(command)) return null;
  try {
    const { messages, packSet } = queueOf(fragment, command.source);
    const [first] =
      command.kind === "peek"
        ? messages.search({ from: command.fromSequence, tags: ANY_STATUS, limit: 1 })
        : messages.getAll(command.sequences.slice(0, 1));
    if (first !== undefined) packSet.require(slicesOf([first]));
    return null;
  } catch (thrown) {
    if (thrown instanceof NotReady) return thrown.need;
    if (thrown instanceof RefusalError) return null;
    throw thrown;
  }
}
