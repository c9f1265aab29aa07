import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { silentLogger as logger } from "../../src/base/logger.ts";
import { Lease } from "../../src/cluster/ownership/lease.ts";
import { heartbeatMs, DEFAULT_TIMING as timing } from "../../src/cluster/timing.ts";
import { MemoryStore } from "../faults/simulation/memory-store.ts";
import { ManualRuntime } from "./manual-runtime.ts";

async function held() {
  const runtime = new ManualRuntime();
  const store = new MemoryStore("store", () => runtime.steadyClock.nowMs());
  const listening = vi.spyOn(store, "onLeaseDisconnected");
  const lease = new Lease({ runtime, timing, logger }, store, "owner", vi.fn(), () => true);
  await lease.start();
  const disconnect = listening.mock.calls[0]![0] as () => void;
  return { runtime, renewals: vi.spyOn(store, "renewLease"), disconnect, state: () => lease.stateOf(lease.term!) };
}

test("a lease whose connection closes during a renewal is in doubt, and is renewed with no pause", async () => {
  const { runtime, renewals, disconnect, state } = await held();
  renewals.mockImplementationOnce(async () => {
    disconnect();
    expect(state()).toBe("inDoubt");
    throw new Error("The connection was reset.");
  });
  runtime.advance(heartbeatMs(timing));
  await setImmediate();
  expect([renewals.mock.calls.length, state()]).toEqual([2, "valid"]);
});

test("a store that closes every connection is tried only a few times between heartbeats", async () => {
  const { runtime, renewals, disconnect, state } = await held();
  renewals.mockImplementation(async () => {
    disconnect();
    throw new Error("The server is read-only.");
  });
  disconnect();
  await setImmediate();
  expect([renewals.mock.calls.length, state()]).toEqual([3, "inDoubt"]);

  renewals.mockRestore();
  runtime.advance(heartbeatMs(timing));
  await setImmediate();
  expect(state()).toBe("valid");
});
