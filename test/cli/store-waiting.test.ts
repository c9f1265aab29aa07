import { Command } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { OperationsClient } from "../../src/api/client.ts";
import type { StoreMove } from "../../src/api/store-moves.ts";
import { store } from "../../src/cli/operations/stores.ts";

const MOVE = { container: 0, from: "east", to: "west", trouble: null } as StoreMove;

test.for([
  { stuck: "a move is never made", moves: [MOVE], containers: 1, oldCopies: 0 },
  { stuck: "an old copy is never deleted", moves: [], containers: 0, oldCopies: 1 },
  { stuck: "no plan takes the last container", moves: [], containers: 1, oldCopies: 0 },
])("the removal of a store stops waiting when $stuck", async ({ moves, containers, oldCopies }) => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const status = {
    stores: [{ name: "east", state: "up", draining: true, containers, oldCopies }],
    containers: [{ id: 0, store: containers > 0 ? "east" : "west", owner: "broker", entities: 0 }],
    storeMoves: moves,
  };
  const startMs = Date.now();
  const call = vi.spyOn(OperationsClient.prototype, "call").mockImplementation((async (operation: string) => {
    vi.setSystemTime(Date.now() + 30_000);
    if (Date.now() - startMs > 600_000) throw new Error("It is still waiting.");
    return operation === "getStatus" ? status : { moves };
  }) as never);
  onTestFinished(() => call.mockRestore());
  const command = new Command();
  store(command);
  const connection = "Endpoint=sb://localhost;SharedAccessKeyName=name;SharedAccessKey=key";
  const removal = command.parseAsync(["remove", "east", "--connection-string", connection], { from: "user" });
  await expect(removal).rejects.toThrow("not empty yet, and its drain goes on");
  // Two calls come before the two minutes begin, and the one that passes them is the last.
  expect(Date.now() - startMs).toBe(60_000 + 150_000);
});
