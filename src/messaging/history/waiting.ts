/** Reads the messages of a fragment that have not finished, for an erasure. */

import { readMessageId } from "../../message/index.ts";
import type { Context } from "../context.ts";
import { ANY_STATUS, type Message } from "../storage/message.ts";
import { readableTogether } from "../storage/message-bytes.ts";
import type { MessageTable } from "../storage/message-table.ts";
import type { Slice } from "../storage/pack.ts";
import type { PackSet } from "../storage/pack-set.ts";
import { type Reading, whenReady } from "./reading.ts";

export interface WaitingFragment {
  readonly context: Context;
  readonly packSet: PackSet;
  /** Where bytes pass from one to another, the first comes first. */
  messageTables(): MessageTable[];
}

/** `look` gives the last row that it has dealt with, and may throw NotReady before it has done anything. */
export function* eachWaiting(
  fragment: WaitingFragment,
  look: (rows: readonly Message[]) => Message | undefined,
): Reading<void> {
  const limit = fragment.context.budget.batch;
  for (const table of everyTable(fragment)) {
    for (let from = 0; ; ) {
      const last = yield* whenReady(() => look(table.search({ from, tags: ANY_STATUS, limit })));
      if (last === undefined) break;
      from = last.sequence + 1;
      yield;
    }
  }
}

/** Of those that history has no name for, and that are therefore known only by their bytes. */
export function* eachWaitingWithId(
  fragment: WaitingFragment,
  id: string,
  isUnnamed: (pack: number) => boolean,
  found: (body: Slice) => void,
): Reading<void> {
  const { packSet, context } = fragment;
  // The use of packs is known as of the last commit.
  for (const { written } = context.commits; context.commits.durable < written; ) yield { kind: "commit" };
  if (!(yield* whenReady(() => isUnnamed(packSet.usage.firstHeld())))) return;
  yield* eachWaiting(fragment, (rows) => {
    const unnamed = rows.filter(({ body }) => isUnnamed(body.pack));
    const readable = readableTogether(unnamed, context.budget.limits.bytes);
    const bodies = readable.map(({ body }) => body);
    packSet.require(bodies);
    for (const body of bodies) if (readMessageId(packSet.read(body)) === id) found(body);
    return (readable.length < unnamed.length ? readable : rows).at(-1);
  });
}

/** With those of subscriptions that are made meanwhile, since a waiting message can be copied to one. */
function* everyTable(fragment: WaitingFragment): Generator<MessageTable> {
  const given = new Set<MessageTable>();
  for (let left = fragment.messageTables(); left.length > 0; ) {
    yield* left;
    for (const table of left) given.add(table);
    left = fragment.messageTables().filter((table) => !given.has(table));
  }
}
