import { expect, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { ContainerCopy } from "../../src/cluster/stores/container-copy.ts";
import { DEFAULT_TIMING } from "../../src/cluster/timing.ts";
import type { ContainerMoves } from "../../src/store/container-moves.ts";
import { MemoryStore } from "../faults/simulation/memory-store.ts";
import { Scheduler, SimulatedProcess } from "../faults/simulation/scheduler.ts";
import { Dice } from "../faults/workload/dice.ts";
import { own, pack, writes } from "../store/support.ts";

const BODY = Buffer.alloc(256 * 1024);
const PACKS_AT_FIRST = 60;

/** A container is copied to a store that needs so long for a write, and would get 50 packs in that time. */
async function copyUnderFlood(writeMs: number) {
  const scheduler = new Scheduler();
  const runtime = new SimulatedProcess("broker", scheduler, new Dice(1));
  const [source, target] = ["source", "target"].map((name) => new MemoryStore(name, () => 1));
  const [writer, { fence }] = [await own(source, 1), await own(target, 1)];
  const slowly: Pick<ContainerMoves, "write"> = {
    write: (...given) => scheduler.sleep(writeMs).then(() => target.write(...given)),
  };
  const copy = new ContainerCopy({ runtime, logger: silentLogger, timing: DEFAULT_TIMING }, source, slowly, fence);
  // These sort as text in the order of their numbers, so the scan is always heading for the newest.
  const next = () => ({ putChunks: [pack(1e6 + writer.fence.commitCounter, BODY)] });
  for (let count = 0; count < PACKS_AT_FIRST; count++) await writer.commit(next());

  let [isFlooding, longestHoldMs] = [true, 0];
  const flood = async () => {
    while (isFlooding) {
      const changes = next();
      const committed = copy.follower([writes(changes)]);
      await writer.commit(changes);
      const startMs = scheduler.nowMs;
      await committed();
      longestHoldMs = Math.max(longestHoldMs, scheduler.nowMs - startMs);
      await scheduler.sleep(writeMs / 50);
    }
  };
  const move = async () => {
    const flooded = flood();
    try {
      await copy.scan(() => {});
      await copy.catchUp(() => {});
    } finally {
      isFlooding = false;
      copy.stopHolding();
      await flooded;
    }
    const pausedAtMs = scheduler.nowMs;
    await copy.finish();
    return scheduler.nowMs - pausedAtMs;
  };
  const pauseMs = await scheduler.run(move(), 600_000);
  const [original, copied] = [source, target].map((store) => store.contentsOf(1).map(([name]) => name));
  return { pauseMs, longestHoldMs, original, copied };
}

test("a container that is written faster than it is copied is slowed, and little is left for the pause", async () => {
  const { pauseMs, longestHoldMs, original, copied } = await copyUnderFlood(50);
  expect(copied).toEqual(original);
  expect(original.length).toBeGreaterThan(PACKS_AT_FIRST + 16);
  expect(longestHoldMs).toBeGreaterThan(0);
  expect(longestHoldMs).toBeLessThan(260);
  expect(pauseMs).toBeLessThan(60);
});

test("a copy that still cannot keep up is given up, so that it fills no memory", async () => {
  await expect(copyUnderFlood(14_000)).rejects.toThrow("cannot keep up");
});
