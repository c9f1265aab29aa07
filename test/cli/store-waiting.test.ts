import { expect, onTestFinished, test, vi } from "vitest";
import type { OperationsClient } from "../../src/api/client.ts";
import type { StoreMove } from "../../src/api/store-moves.ts";
import { awaitDrained } from "../../src/cli/operations/store-waiting.ts";

const MOVE = { container: 0, from: "east", to: "west", trouble: null } as StoreMove;

test.for([
  { stuck: "a move is never made", moves: [MOVE], containers: 1, oldCopies: 0 },
  { stuck: "an old copy is never deleted", moves: [], containers: 0, oldCopies: 1 },
  { stuck: "no plan takes the last container", moves: [], containers: 1, oldCopies: 0 },
])("the removal of a store stops waiting when $stuck", async ({ moves, containers, oldCopies }) => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const status = {
    stores: [{ name: "east", draining: true, containers, oldCopies }],
    containers: [{ id: 0, store: containers > 0 ? "east" : "west" }],
    storeMoves: moves,
  };
  const call = async (operation: string) => {
    vi.setSystemTime(Date.now() + 30_000);
    return operation === "getStatus" ? status : { moves };
  };
  const waiting = awaitDrained({ call } as unknown as OperationsClient, "east", moves, Date.now() + 120_000);
  await expect(waiting).rejects.toThrow("not empty yet, and its drain goes on");
});
