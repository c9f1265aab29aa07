import type { Command } from "commander";
import type { OperationsClient } from "../../api/client.ts";
import type { StoreMove } from "../../api/store-moves.ts";
import type { ClientFlags } from "../flags.ts";
import { runs } from "./connect.ts";
import { addYesFlag, type ConfirmFlags, confirm, escapeControls, plural, report } from "./output.ts";
import { awaitDrained, awaitMoves, count, isDrained } from "./store-waiting.ts";

/** Containers with no entity move at once, and their old copies are kept for ten seconds. */
const REMOVAL_PATIENCE_MS = 120_000;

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
      if (isKnown && held.every(({ owner, entities }) => owner !== null && entities === 0) && !isDrained(unit, name)) {
        const { moves } = await api.call("drainStore", { store: name });
        await awaitDrained(api, name, moves, Date.now() + REMOVAL_PATIENCE_MS);
      }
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

function reportBegun(flags: ClientFlags, moves: readonly StoreMove[]): Promise<void> {
  return report(flags, { moves }, `Moving ${count(moves)}. busway status shows how far that has come.`);
}
