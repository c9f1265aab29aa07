/** History is on disk, so work on it is a row of waits. It is written as a generator, which keeps its own place. */

import type { Context } from "../context.ts";
import { type Need, NotReady } from "../not-ready.ts";

/** It yields what it needs, or nothing where others may run. A need may go unmet, so it asks until it has it. */
export type Reading<Result> = Generator<Need | undefined, Result>;

/** Runs work that may throw NotReady until it does not. */
export function* whenReady<Result>(work: () => Result): Reading<Result> {
  for (;;) {
    try {
      return work();
    } catch (thrown) {
      if (!(thrown instanceof NotReady)) throw thrown;
      yield thrown.need;
    }
  }
}

/** Takes a command's reading as far as it goes now. The entity's other commands pass between its reads. */
export function runCommand<Result>({ scratch, budget }: Context, begin: () => Reading<Result>): Result {
  const run = scratch.keep(runCommand, () => ({ reading: begin(), hasWaited: false }));
  for (;;) {
    const step = run.reading.next();
    if (step.done) return step.value;
    if (step.value === undefined && !run.hasWaited && !budget.exhausted) continue;
    run.hasWaited = step.value !== undefined;
    throw new NotReady(step.value ?? { kind: "turn" });
  }
}
