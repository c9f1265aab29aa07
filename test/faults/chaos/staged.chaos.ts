/** Some promises hold only under conditions that overlapping faults hide. Here each fault strikes alone. */

import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LocalUnit, type UnitNode, waitFor } from "../../../scripts/local-unit.js";
import { FRONT_LIMITS } from "../../../src/gateway/amqp/limits.ts";
import { isThrottling } from "../../../src/model/errors.ts";
import { programThatDials } from "../../cluster/long/support/dialling.ts";
import { succeeded } from "../checker/history.ts";
import { STORED_AFTER_MS } from "../checker/lasting-locks.ts";
import { TcpProxy } from "./proxy.ts";
import { limitNamespace, nowMs } from "./run.ts";
import { PATIENCE_MS, type SdkClient } from "./sdk-client.ts";
import { StagedRun } from "./staged-run.ts";

const HOUR_MS = 3_600_000;
const LOCK_MS = 300_000;
/** What a client loses sight of soon comes back. */
const SHORT_LOCKS = { lockDurationMs: 5_000, maxDeliveryCount: 1_000 };
/** No lease or grace runs out, however slow the machine. So a takeover that waited for the lease would fail the run. */
const FLAGS = ["--lease-ms", "120000", "--stop-notice-ms", "100", "--stop-grace-ms", "120000"];

const healthOf = async ({ port }: UnitNode) => (await fetch(`http://127.0.0.1:${port}/health`)).status;

/** Restarts a gateway so that it reaches a broker only through the proxy that this gives. */
async function interpose(unit: LocalUnit, gateway: UnitNode, broker: string, options = { detoursToo: false }) {
  const { address } = (await unit.status()).nodes.find(({ id }) => id === broker);
  const peerPort = Number(address.split(":")[1]);
  const path = await TcpProxy.start(() => peerPort);
  onTestFinished(() => path.close());
  await gateway.stop();
  gateway.program = programThatDials(path.port, peerPort, options);
  await gateway.start();
  return path;
}

describe("staged faults", () => {
  let unit: LocalUnit;
  beforeAll(async () => {
    unit = await LocalUnit.start({ brokers: 3, stores: ["store-1"], proxy: false, flags: FLAGS });
  }, 180_000);
  afterAll(() => unit?.destroy());

  async function createQueue(settings = {}) {
    const queues = await unit.createQueues(1, { lockDurationMs: LOCK_MS, ...settings });
    return waitFor("the queue's broker", async () =>
      (await unit.locate(queues)).find(({ owner }) => unit.nodes.get(owner)?.isRunning),
    );
  }

  test("a namespace's limits refuse sends, which are not stored, and no settlement", async () => {
    const run = new StagedRun();
    const client = run.connect(unit.port);
    const [{ name }, { name: held }] = [await createQueue(SHORT_LOCKS), await createQueue()];
    await run.send(client, held);
    const settle = await run.hold(await client.openReceiver(held, "peekLock"), held);
    const unlimited = { maxOperationsPerSecond: null, maxSizeInMegabytes: null };
    onTestFinished(async () => void (await limitNamespace(unit.port, unlimited)));

    await limitNamespace(unit.port, { maxSizeInMegabytes: 1 });
    await waitFor("a send over the size", async () => {
      const { outcome, error } = await run.send(client, name, { count: 100, prefix: "m".repeat(100) });
      return outcome === "failed" && /size|quota/i.test(error!);
    });

    // The batch passes whole, and leaves a debt of minutes.
    await limitNamespace(unit.port, { ...unlimited, maxOperationsPerSecond: 1 });
    await waitFor("throttling", async () => isThrottling((await run.send(client, name, { count: 200 })).error ?? ""));
    await settle("renew");
    expect(await settle("complete")).toMatchObject({ outcome: "succeeded" });

    await limitNamespace(unit.port, unlimited);
    await run.judge(client, [name]);
  });

  test("a gateway gets round a cut from a live broker, and leaves no call in doubt when it stops", async () => {
    const run = new StagedRun();
    const [leaving, staying] = unit.gateways;
    const { name, owner } = await createQueue(SHORT_LOCKS);
    const path = await interpose(unit, leaving, owner);

    // One call at a time on each connection, since a client that is in doubt gives its connection up.
    let isOver = false;
    const passed = { sends: 0, completions: 0 };
    const produce = async (client = run.connect(leaving.port, PATIENCE_MS)) => {
      while (!isOver) {
        if (succeeded(await run.send(client, name))) passed.sends++;
        else await sleep(50);
      }
    };
    const consume = async (client = run.connect(leaving.port, PATIENCE_MS)) => {
      const useReceiver = async () => {
        const inlet = await client.openReceiver(name, "peekLock");
        while (!isOver)
          for (const settle of await run.receive(inlet, name, 1))
            if (succeeded(await settle("complete"))) passed.completions++;
      };
      while (!isOver) await useReceiver().catch(() => sleep(50));
    };
    const actors = Promise.all([produce(), produce(), produce(), produce(), consume(), consume()]);
    const flows = ({ sends, completions } = passed) =>
      waitFor("messages to flow", () => passed.sends > sends + 20 && passed.completions > completions + 20);
    try {
      await flows();
      path.cutUntilMended();
      await flows();
      await waitFor("the detour", async () =>
        (await unit.status(leaving.port)).detours?.some(({ from, to }) => from === leaving.id && to === owner),
      );
      const signalledAtMs = nowMs();
      expect(await leaving.stop()).toBe(0);
      const untilMs = nowMs();
      isOver = true;
      await actors;
      const fromMs = Math.max(signalledAtMs, untilMs - Math.min(PATIENCE_MS, FRONT_LIMITS.shutdownMs) + 500);
      await run.judge(run.connect(staying.port), [name], { departure: { fromMs, untilMs } });
    } finally {
      isOver = true;
      await actors;
    }
  });

  test.for([
    { fault: "a planned move", end: "stop" },
    { fault: "a kill", end: "kill" },
  ] as const)("session locks and old message locks outlast $fault", async ({ end }) => {
    const run = new StagedRun();
    const client = run.connect(unit.port);
    const { name, owner } = await createQueue();
    const { name: sessions } = await waitFor("a second queue of that broker", async () => {
      const queue = await createQueue({ requiresSession: true });
      return queue.owner === owner && queue;
    });
    await run.send(client, name);
    const receiver = await client.openReceiver(name, "peekLock");
    const old = await run.hold(receiver, name, { lockEpoch: owner });
    // A broker's timers have run between two commits, so the second holds every lock that was old before the first.
    await sleep(STORED_AFTER_MS + 10);
    const provedAtMs = nowMs();
    for (const _ of [1, 2]) expect(await run.send(client, name)).toMatchObject({ outcome: "succeeded" });
    await run.send(client, sessions, { sessionId: "a" });
    const { inlet, session } = await run.acceptSession(client, sessions, "a");
    const ofSession = await run.hold(inlet, sessions, { session });

    await unit.nodes.get(owner)[end]();
    const completions = [await old("complete"), await ofSession("complete")];
    expect(completions.map(({ error }) => error)).toEqual([undefined, undefined]);
    for (const _ of [1, 2]) await (await run.hold(receiver, name))("complete");
    const epochEndsMs = new Map([[owner, provedAtMs]]);
    await run.judge(client, [], { lastingLocks: { durationMs: LOCK_MS, judgesSessions: true, epochEndsMs } });
  });
});

// A gateway takes a lease to find that it is cut off, so this unit has short ones.
test("a gateway that cannot get round a staged cut turns unhealthy and sheds its clients, until the path is back", async () => {
  const flags = ["--lease-ms", "2000", "--stop-notice-ms", "100"];
  const unit = await LocalUnit.start({ brokers: 2, stores: ["store-1"], proxy: false, flags });
  onTestFinished(() => unit.destroy());
  const run = new StagedRun();
  const [cutOff, other] = unit.gateways;
  const queues = await unit.createQueues(1, SHORT_LOCKS);
  const { name, owner } = await waitFor("the queue's broker", async () =>
    (await unit.locate(queues)).find(({ owner }) => owner),
  );
  const path = await interpose(unit, cutOff, owner, { detoursToo: true });
  const entrance = await TcpProxy.start(() => cutOff.port);
  onTestFinished(() => entrance.close());
  const getsThrough = (client: SdkClient) =>
    waitFor("a send to succeed", async () => succeeded(await run.send(client, name)));
  // The first client then stays idle, so only the gateway can end its connection.
  const [idle, busy] = [run.connect(entrance.port), run.connect(cutOff.port, PATIENCE_MS)];
  for (const client of [idle, busy]) await getsThrough(client);

  const mend = path.cutUntilMended();
  const caught = run.send(busy, name);
  await waitFor("the gateway to be unhealthy", async () => (await healthOf(cutOff)) === 503);
  await waitFor("its client to be sent away", () => !entrance.hasConnections);
  await waitFor("the other gateway to be healthy", async () => (await healthOf(other)) === 200);
  const moved = run.connect(other.port);
  await getsThrough(moved);

  mend();
  await waitFor("the gateway to be healthy", async () => (await healthOf(cutOff)) === 200);
  await getsThrough(run.connect(cutOff.port));
  await caught;
  await run.judge(moved, [name]);
});

// Its clock jumps, so it has a unit of its own. Beside hours, the time that the test takes does not count.
test("a staged move does not start the idle time of auto-delete afresh", async () => {
  const unit = await LocalUnit.start({ gateways: 1, brokers: 2, stores: ["store-1"], proxy: false, flags: FLAGS });
  onTestFinished(() => unit.destroy());
  const advance = async (advanceMs: number) => {
    const body = JSON.stringify({ advanceMs });
    return (await fetch(`http://127.0.0.1:${unit.port}/$dev/clock`, { method: "POST", body })).ok;
  };
  const run = new StagedRun();
  const client = run.connect(unit.port);
  const [queue] = await unit.createQueues(1, { autoDeleteOnIdleMs: 100 * HOUR_MS });
  expect(await run.send(client, queue.name)).toMatchObject({ outcome: "succeeded" });
  await client.close();
  expect(await advance(99 * HOUR_MS)).toBe(true);

  const [{ owner }] = await unit.locate([queue]);
  expect(await unit.nodes.get(owner).stop()).toBe(0);
  await unit.settled();
  await waitFor("the next owner to serve the queue", async () => (await client.countMessages(queue.name)) === 1);
  // This fails while a node still counts on the one that has left.
  await waitFor("the clock to move", () => advance(2 * HOUR_MS));
  const isGone = async () => (await fetch(`http://127.0.0.1:${unit.port}/$api/entities/${queue.name}`)).status === 404;
  await waitFor("the queue to be deleted", isGone);
});
