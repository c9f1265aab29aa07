import { expect, test } from "vitest";
import { apiFor } from "../../gateway/operations/api.ts";
import { range } from "../../support/bus.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit } from "../../support/unit.ts";
import { connect } from "../clients.ts";

describeWithPostgres("a namespace's limits are those of the whole unit", () => {
  const unit = useUnit({ proxy: false });
  const limit = (limits: object) =>
    apiFor(unit().connectionString).call("updateNamespace", { name: "default" }, limits);

  test("its size is that of all brokers' entities, also after one is killed", async () => {
    const queues = await unit().createQueues(3);
    expect(new Set(queues.map(({ owner }) => owner)).size).toBe(3);
    const client = connect(unit());
    const senders = queues.map(({ name }) => client.createSender(name));
    const send = (index: number) => senders[index % 3]!.sendMessages({ body: Buffer.alloc(200_000) });
    // No broker comes near the limit alone.
    for (const index of range(9)) await send(index);
    await limit({ maxSizeInMegabytes: 2 });
    await send(0);
    const isRefused = (index: number) =>
      send(index).then(
        () => false,
        ({ code }) => code === "QuotaExceeded",
      );
    await expect.poll(() => isRefused(1)).toBe(true);
    const { counts } = await apiFor(unit().connectionString).call("getEntity", { path: queues[1]!.name });
    expect(counts?.active).toBeLessThan(6);
    await unit().nodes.get(queues[0]!.owner)!.kill();
    expect(await Promise.all([0, 1, 2].map(isRefused))).toEqual([true, true, true]);
    await limit({ maxSizeInMegabytes: null });
    await send(0);
  });

  test("its rate is that of all gateways", async () => {
    const [queue] = await unit().createQueues(1);
    const senders = unit().gateways.map((gateway) => connect(gateway).createSender(queue!.name));
    const startedAtMs = performance.now();
    await limit({ maxOperationsPerSecond: 100 });
    await Promise.all(
      senders.map(async (sender) => {
        for (const body of range(250)) await sender.sendMessages({ body });
      }),
    );
    // A slow machine can only lower this. With a rate for each gateway it would be over 300.
    expect(500 / ((performance.now() - startedAtMs) / 1000)).toBeLessThan(150);
  });
});
