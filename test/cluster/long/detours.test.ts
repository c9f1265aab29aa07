import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { PROGRAM } from "../../../scripts/local-unit.js";
import { TcpProxy } from "../../faults/chaos/proxy.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { type UnitNode, useUnit, waitFor } from "../../support/unit.ts";
import { connect, statusOf, Traffic } from "../clients.ts";
import { programThatDials } from "./support/dialling.ts";

describeWithPostgres("gateways that have each lost a different broker", () => {
  const unit = useUnit({ brokers: 2, stores: ["store-1"] });

  async function pathBetween(gateway: UnitNode, broker: UnitNode) {
    const { address } = (await statusOf(unit(), gateway.port)).nodes.find(({ id }) => id === broker.id)!;
    const peerPort = Number(address!.split(":")[1]);
    const path = await TcpProxy.start(() => peerPort);
    onTestFinished(() => path.close());
    await gateway.kill();
    gateway.program = programThatDials(path.port, peerPort);
    await gateway.start();
    return path;
  }

  test("serve every entity round the cuts, outlast the node in between, and go back unnoticed", async () => {
    const { gateways, brokers } = unit();
    const [first, second] = gateways;
    const queues = await unit().createQueues(8);
    expect(new Set(queues.map(({ owner }) => owner)).size).toBe(2);
    const paths = [await pathBetween(first, brokers[0]), await pathBetween(second, brokers[1])];
    const detours = async () => (await statusOf(unit(), first.port)).detours ?? [];
    const ofEachBroker = brokers.map(({ id }) => queues.filter(({ owner }) => owner === id));
    const [ofFirst, ofSecond] = [0, 1].map((index) => ofEachBroker.flatMap((owned) => owned[index] ?? []));
    const traffic = [new Traffic(connect(first), ofFirst), new Traffic(connect(second), ofSecond)];
    const flows = () => Promise.all(traffic.map((each) => each.flows()));
    await flows();

    const mends = paths.map((path) => path.cutUntilMended());
    await flows();
    await expect.poll(detours).toMatchObject(gateways.map(({ id }, index) => ({ from: id, to: brokers[index].id })));
    expect(first.log.join("\n")).toContain("Reaching a node through another");
    const env = { ...process.env, BUSWAY_CONNECTION_STRING: first.connectionString };
    const { stdout } = await promisify(execFile)(process.execPath, [PROGRAM, "status"], { env });
    expect(stdout).toMatch(new RegExp(`DETOUR FROM +TO +THROUGH\\n${first.id} +${brokers[0].id} +\\w`));

    const { via } = (await detours())[0]!;
    await traffic[1]!.expectNothingLostDoubledOrReordered();
    traffic.pop();
    const killedAtMs = Date.now();
    await [second, brokers[1]].find(({ id }) => id === via)!.kill();
    await waitFor("another detour", async () =>
      (await detours()).some((each) => each.from === first.id && each.via !== via),
    );
    await flows();

    for (const mend of mends) mend();
    await waitFor("the direct paths", async () => (await detours()).length === 0);
    await traffic[0]!.expectNothingLostDoubledOrReordered();
    const { moves } = await statusOf(unit(), first.port);
    const failovers = moves.filter(({ reason, atMs }) => reason === "failover" && atMs >= killedAtMs);
    expect(failovers.filter(({ from }) => from !== via)).toEqual([]);
    expect(first.log.join("\n")).toContain("Reaching a node directly again");
    expect([...first.log, ...second.log].join("\n")).not.toContain("This gateway is cut off");
  });
});
