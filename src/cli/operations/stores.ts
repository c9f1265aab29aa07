import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { OperationsClient } from "../../api/client.ts";
import type { StoreMove } from "../../api/store-moves.ts";
import type { Status } from "../../api/types.ts";
import type { ClientFlags } from "../flags.ts";
import { runs } from "./connect.ts";
import { addYesFlag, type ConfirmFlags, confirm, escapeControls, plural, remark, report } from "./output.ts";
import { ProgressLine } from "./progress.ts";

const POLL_MS = 250;
/** A gateway may be this far behind the one that was asked, so nothing is concluded from what it lacks for less long. */
const LAG_MS = 3_000;
/** Moves go on while gateways restart. */
const OUTAGE_PATIENCE_MS = 60_000;
const STATUS_PATIENCE_MS = 5_000;

interface WaitFlags {
  readonly wait: boolean;
}

export function store(command: Command): void {
  const named = (name: string, description: string): Command =>
    command.command(name).description(description).argument("<name>", "the messaging store's name");
  const waiting = (each: Command): Command =>
    each.option("--no-wait", "only begin. The moves go on without this command in any case");

  runs<WaitFlags>(
    waiting(named("drain", "Move a store's containers to the others, while clients work")),
    ["store drain east"],
    async ({ api, flags, args: [name = ""] }) => {
      const { moves } = await api.call("drainStore", { store: name });
      if (!flags.wait) return reportBegun(flags, moves);
      await awaitDrained(api, name, moves);
      await report(flags, { moves }, `Moved ${count(moves)}. The store '${escapeControls(name)}' can now be removed.`);
    },
  );

  runs(
    named("remove", "Forget a store that has been drained, or that holds no entity"),
    ["store remove east"],
    async ({ api, flags, args: [name = ""] }) => {
      const unit = await api.call("getStatus", {});
      const held = unit.containers.filter((container) => container.store === name);
      const isKnown = unit.stores.some((each) => each.name === name && each.state === "up");
      if (isKnown && held.every(({ owner, entities }) => owner !== null && entities === 0) && !isDrained(unit, name))
        await awaitDrained(api, name, (await api.call("drainStore", { store: name })).moves);
      await api.call("removeStore", { store: name });
      const advice = "Take it out of the brokers' settings, and drop its database or schema.";
      await report(flags, { removed: name }, `Removed the store '${escapeControls(name)}'. ${advice}`);
    },
  );

  runs<WaitFlags>(
    waiting(command.command("rebalance").description("Even out the stores, as after adding one")),
    ["store rebalance"],
    async ({ api, flags }) => {
      const { moves } = await api.call("rebalanceStores", {});
      if (moves.length === 0) return report(flags, { moves }, "The stores are as even as their containers allow.");
      if (!flags.wait) return reportBegun(flags, moves);
      await awaitMoves(api, moves);
      await report(flags, { moves }, `Moved ${count(moves)}.`);
    },
  );

  runs(
    command.command("cancel").description("Call off every drain and move. Containers stay where they have got to"),
    ["store cancel"],
    async ({ api, flags }) => {
      const { moves } = await api.call("cancelStoreMoves", {});
      await report(flags, { moves }, `Called off ${plural(moves.length, "move")}. No store is draining.`);
    },
  );

  runs<ConfirmFlags>(
    addYesFlag(command.command("accept-loss"))
      .description("After a restore: start missing containers again empty, and delete copies that were set aside")
      .argument("[container...]", "their numbers. Without any, all that busway status reports"),
    ["store accept-loss", "store accept-loss 12 13 --yes"],
    async ({ api, flags, args }) => {
      if (!args.every((number) => /^\d+$/.test(number))) throw new Error("A container is given by its number.");
      const named = args.length > 0 ? args.map(Number) : await faultyContainers(api);
      const containers = [...new Set(named)];
      if (containers.length === 0) throw new Error("No container is missing, and no copy is set aside.");
      await confirm(flags, `Give up for good what ${plural(containers.length, "container")} may have lost?`);
      for (const container of containers) await api.call("acceptContainerLoss", { container });
      await report(flags, { containers }, `Accepted the loss in ${plural(containers.length, "container")}.`);
    },
  );
}

async function faultyContainers(api: OperationsClient): Promise<number[]> {
  const { copyFaults = [] } = await api.call("getStatus", {});
  return copyFaults.map(({ container }) => container);
}

function count(moves: readonly StoreMove[]): string {
  return plural(moves.length, "container");
}

function reportBegun(flags: ClientFlags, moves: readonly StoreMove[]): Promise<void> {
  return report(flags, { moves }, `Moving ${count(moves)}. busway status shows how far that has come.`);
}

function isDrained({ stores }: Status, name: string): boolean {
  return stores.every((each) => each.name !== name || each.containers + each.oldCopies === 0);
}

async function awaitDrained(api: OperationsClient, name: string, moves: readonly StoreMove[]): Promise<void> {
  await awaitMoves(api, moves);
  let isEmptySinceMs = Number.POSITIVE_INFINITY;
  const latest = await watch(api, (unit, line) => {
    const { containers = 0, oldCopies = 0 } = unit.stores.find((each) => each.name === name) ?? {};
    line.draw(`Deleting what is left of ${plural(oldCopies, "container")}`);
    // The last old copy shows a moment after its container has gone.
    isEmptySinceMs = oldCopies > 0 ? Number.POSITIVE_INFINITY : Math.min(isEmptySinceMs, Date.now());
    return Date.now() - isEmptySinceMs >= (containers > 0 ? LAG_MS : LAG_MS / 3);
  });
  if (isDrained(latest, name)) return;
  if (!latest.stores.some((each) => each.name === name && each.draining)) throw new Error("The drain was called off.");
  // A container was on its way in when the drain began.
  await awaitDrained(api, name, (await api.call("drainStore", { store: name })).moves);
}

/** A container that a later plan sends elsewhere is waited for until it has left its store. */
async function awaitMoves(api: OperationsClient, moves: readonly StoreMove[]): Promise<void> {
  const told = new Set<string>();
  let plannedAtMs = Date.now();
  await watch(api, ({ containers, storeMoves }, line) => {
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
async function watch(api: OperationsClient, isDone: (unit: Status, line: ProgressLine) => boolean): Promise<Status> {
  const line = new ProgressLine();
  try {
    for (let heardAtMs = Date.now(); ; await sleep(POLL_MS)) {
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
