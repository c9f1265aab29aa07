/** Follows moves between stores, which brokers carry out whether or not a command waits. */

import { setTimeout as sleep } from "node:timers/promises";
import type { OperationsClient } from "../../api/client.ts";
import type { StoreMove } from "../../api/store-moves.ts";
import type { Status } from "../../api/types.ts";
import { escapeControls, plural, remark } from "./output.ts";
import { ProgressLine } from "./progress.ts";

const POLL_MS = 250;
/** A gateway may be this far behind the one that was asked, so nothing is concluded from what it lacks for less long. */
const LAG_MS = 3_000;
/** Moves go on while gateways restart. */
const OUTAGE_PATIENCE_MS = 60_000;
const STATUS_PATIENCE_MS = 5_000;

const NEVER = Number.POSITIVE_INFINITY;

export function count(moves: readonly StoreMove[]): string {
  return plural(moves.length, "container");
}

export function isDrained({ stores }: Status, name: string): boolean {
  return stores.every((each) => each.name !== name || each.containers + each.oldCopies === 0);
}

export async function awaitDrained(
  api: OperationsClient,
  name: string,
  moves: readonly StoreMove[],
  untilMs: number = NEVER,
): Promise<void> {
  await awaitMoves(api, moves, untilMs);
  let isEmptySinceMs = NEVER;
  const latest = await watch(api, untilMs, (unit, line) => {
    const { containers = 0, oldCopies = 0 } = unit.stores.find((each) => each.name === name) ?? {};
    line.draw(`Deleting what is left of ${plural(oldCopies, "container")}`);
    // The last old copy shows a moment after its container has gone.
    isEmptySinceMs = oldCopies > 0 ? NEVER : Math.min(isEmptySinceMs, Date.now());
    return Date.now() - isEmptySinceMs >= (containers > 0 ? LAG_MS : LAG_MS / 3);
  });
  if (isDrained(latest, name)) return;
  if (!latest.stores.some((each) => each.name === name && each.draining)) throw new Error("The drain was called off.");
  // A container was on its way in when the drain began.
  await awaitDrained(api, name, (await api.call("drainStore", { store: name })).moves, untilMs);
}

/** A container that a later plan sends elsewhere is waited for until it has left its store. */
export async function awaitMoves(
  api: OperationsClient,
  moves: readonly StoreMove[],
  untilMs: number = NEVER,
): Promise<void> {
  const told = new Set<string>();
  let plannedAtMs = Date.now();
  await watch(api, untilMs, ({ containers, storeMoves }, line) => {
    const left = moves.filter((move) =>
      containers.some(({ id, store }) => id === move.container && store === move.from),
    );
    const planned = storeMoves.filter(({ container }) => left.some((move) => move.container === container));
    if (planned.length > 0) plannedAtMs = Date.now();
    if (left.length > 0 && Date.now() - plannedAtMs > LAG_MS)
      throw new Error(`The moves were called off, with ${count(left)} of ${moves.length} not moved.`);
    for (const { container, trouble } of planned) {
      if (trouble === null || told.has(trouble)) continue;
      told.add(trouble);
      line.erase();
      remark(`Container ${container} will be tried again. ${escapeControls(trouble)}`);
    }
    line.draw(`${moves.length - left.length} of ${count(moves)} moved`);
    return left.length === 0;
  });
}

/** Reads the status until `isDone`, and gives the last. */
async function watch(
  api: OperationsClient,
  untilMs: number,
  isDone: (unit: Status, line: ProgressLine) => boolean,
): Promise<Status> {
  const line = new ProgressLine();
  try {
    for (let heardAtMs = Date.now(); ; await sleep(POLL_MS)) {
      if (Date.now() > untilMs)
        throw new Error("The store is not empty yet, and its drain goes on. See busway status, and try again.");
      const patience = AbortSignal.timeout(STATUS_PATIENCE_MS);
      const unit = await api.call("getStatus", {}, undefined, patience).catch((error: unknown) => {
        if (Date.now() - heardAtMs > OUTAGE_PATIENCE_MS) throw error;
        return null;
      });
      if (unit === null) continue;
      if (isDone(unit, line)) return unit;
      heardAtMs = Date.now();
    }
  } finally {
    line.erase();
  }
}
