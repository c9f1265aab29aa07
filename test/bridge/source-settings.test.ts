import { expect, it } from "vitest";
import { runBusway } from "../support/server.ts";
import { bridgeOnce, queuesOn, startBridge, startSide, startTap } from "./support.ts";

async function startWithOneMessage() {
  const [source, target] = [await startSide(), await startSide()];
  const [from, to] = await queuesOn(source, target, { maxDeliveryCount: 3 });
  await from.send("moves");
  return { source, target, to };
}

it("says when it raises MaxDeliveryCount, keeps that out of an export, and restores it on Ctrl-C", async () => {
  const { source, target, to } = await startWithOneMessage();
  const bridge = startBridge(source, target);
  await to.expectCounts({ activeMessageCount: 1 });
  expect(await source.admin.getQueue("orders")).toMatchObject({ maxDeliveryCount: 1_234_000_003 });

  const { stdout } = await runBusway(["export", "--entities", "--azure", source.connectionString]);
  expect(stdout).toMatch(/"MaxDeliveryCount": 3\b/);

  expect(await bridge.end("SIGINT"), bridge.stderr).toBe(0);
  expect(bridge.stderr).toMatch(/orders: MaxDeliveryCount is raised from 3 .*orders: MaxDeliveryCount is 3 again/s);
  expect(await source.admin.getQueue("orders")).toMatchObject({ maxDeliveryCount: 3 });
});

it("updates nothing at the source with --keep-source-settings", async () => {
  const { source, target } = await startWithOneMessage();
  const tap = await startTap(source);
  let updateCount = 0;
  tap.passes = (chunk) => {
    if (chunk.includes("PUT /")) updateCount++;
    return true;
  };

  const { entities } = await bridgeOnce(tap, target, ["--keep-source-settings"]);

  expect([entities, updateCount]).toMatchObject([[{ atSource: 0, atTarget: 1 }], 0]);
});

it("exits 2 and names the owner's value if it cannot restore it", async () => {
  const { source, target } = await startWithOneMessage();
  const tap = await startTap(source);
  let updateCount = 0;
  tap.passes = (chunk) => !chunk.includes("PUT /orders") || ++updateCount === 1;

  const { entities } = await bridgeOnce(tap, target, [], 2);

  expect(entities).toMatchObject([{ atTarget: 1, problems: [expect.stringMatching(/stays raised.* Set it to 3,/)] }]);
});
