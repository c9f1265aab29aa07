import { ServiceBusClient } from "@azure/service-bus";
import { expect, onTestFinished, test } from "vitest";
import { PROGRAM } from "../../../scripts/local-unit.js";
import { TcpProxy } from "../../faults/chaos/proxy.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { type UnitNode, useUnit, waitFor } from "../../support/unit.ts";
import { connect, receive, statusOf } from "../clients.ts";
import { programThatDials } from "./support/dialling.ts";

const healthOf = async ({ port }: UnitNode) => (await fetch(`http://127.0.0.1:${port}/health`)).status;

describeWithPostgres("gateways behind HAProxy", () => {
  const unit = useUnit({ brokers: 2, stores: ["store-1"], flags: ["--lease-ms", "1500"] });

  test("one that has no way to a live broker sheds its clients, and comes back when the path does", async () => {
    const [cutOff, other] = unit().gateways;
    const [queue] = await unit().createQueues(1);
    const { address } = (await statusOf(unit())).nodes.find(({ id }) => id === queue.owner)!;
    const peerPort = Number(address!.split(":")[1]);
    const path = await TcpProxy.start(() => peerPort);
    const restartAs = async (program: string) => {
      await cutOff.kill();
      cutOff.program = program;
      await cutOff.start();
    };
    onTestFinished(() => restartAs(PROGRAM).finally(() => path.close()));
    await restartAs(programThatDials(path.port, peerPort, { detoursToo: true }));

    // With the other gateway away, the client can only land on this one.
    await other.kill();
    await waitFor("HAProxy to use the gateway", () => unit().status());
    const client = new ServiceBusClient(unit().connectionString);
    onTestFinished(() => client.close());
    const received: unknown[] = [];
    const errors: unknown[] = [];
    client.createReceiver(queue.name).subscribe({
      processMessage: async ({ body }) => void received.push(body),
      processError: async ({ error }) => void errors.push(error),
    });
    const directly = connect(cutOff).createSender(queue.name);
    await directly.sendMessages({ body: "before" });
    await other.start();
    await waitFor("the first completion", async () => (await unit().api(`entities/${queue.name}`)).counts.active === 0);

    const mend = path.cutUntilMended();
    await expect(directly.sendMessages({ body: "refused" })).rejects.toMatchObject({
      code: expect.stringMatching(/ServiceBusy|ServiceTimeout/),
    });
    expect([await healthOf(cutOff), await healthOf(other)]).toEqual([503, 200]);
    expect(cutOff.log.join("\n")).toContain(`"unreachable":["${queue.owner}"]`);
    await connect(other).createSender(queue.name).sendMessages({ body: "during" });
    await waitFor("the receiver to be moved", () => received.length > 1);

    mend();
    await waitFor("the gateway to be healthy", async () => (await healthOf(cutOff)) === 200);
    await connect(cutOff).createSender(queue.name).sendMessages({ body: "after" });
    await waitFor("the last message", () => received.includes("after"));
    expect([received, errors]).toEqual([["before", "during", "after"], []]);
  });

  test("all stay healthy with a frozen broker, and are unhealthy but answer while they reach no container", async () => {
    await waitFor("HAProxy to use a gateway", () => unit().status());
    const [queue] = await unit().createQueues(1);
    const seen = new Set<number>();
    const watchUntilOwners = (isReached: (owners: Set<string | null>) => boolean) =>
      waitFor("the fault to have its effect", async () => {
        for (const gateway of unit().gateways) seen.add(await healthOf(gateway));
        const statuses = await Promise.all(unit().gateways.map(({ port }) => statusOf(unit(), port)));
        return statuses.every(({ containers }) => isReached(new Set(containers.map(({ owner }) => owner))));
      });
    const areOnly = (owner: string | null) => (owners: Set<string | null>) => owners.size === 1 && owners.has(owner);
    const [frozen, last] = unit().brokers;
    const [gateway] = unit().gateways;

    frozen.freeze();
    await watchUntilOwners(areOnly(last.id));
    expect(seen).toEqual(new Set([200]));
    await unit().postgres.takeDown("store-1");
    await watchUntilOwners(areOnly(null));
    await expect(connect(gateway).createSender(queue.name).sendMessages({ body: 1 })).rejects.toMatchObject({
      code: "ServiceBusy",
    });
    await unit().postgres.bringUp("store-1");
    await Promise.all([frozen.kill(), last.kill()]);
    await waitFor("the brokers' entries to lapse", async () => {
      await watchUntilOwners(areOnly(null));
      return (await statusOf(unit(), gateway.port)).nodes.every(({ role }) => role === "gateway");
    });
    expect(await Promise.all(unit().gateways.map(healthOf))).toEqual([503, 503]);

    await last.start();
    await waitFor("the gateway to be healthy", async () => (await healthOf(gateway)) === 200);
    const client = connect(gateway);
    await client.createSender(queue.name).sendMessages({ body: 2 });
    expect(await receive(client.createReceiver(queue.name), 1)).toMatchObject([{ body: 2 }]);
  });
});
