import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { bodies, HOUR, range, take, takeOne } from "../support/bus.ts";
import { runBusway, temporaryDirectory } from "../support/server.ts";
import { bridgeOnce, queuesOn, setState, startBridge, startSide, startTap, stateOf } from "./support.ts";

const startBoth = async () => [await startSide(), await startSide()] as const;

it("moves what comes for as long as it runs, shows progress, and ends with its counts", async () => {
  const [source, target] = await startBoth();
  const [from, to] = await queuesOn(source, target);
  const [ordered, inOrder] = await queuesOn(source, target, { requiresSession: true }, "ordered");
  const bridge = startBridge(source, target);
  await from.send("first");
  expect(bodies(await to.take(1))).toEqual(["first"]);

  await from.send("second");
  await from.sender.scheduleMessages({ body: "later" }, new Date(Date.now() + HOUR));
  await setState(ordered, "s", "state");
  await ordered.send({ body: 1, sessionId: "s" }, { body: 2, sessionId: "s" });
  await to.expectCounts({ activeMessageCount: 1, scheduledMessageCount: 1 });
  await inOrder.expectCounts({ activeMessageCount: 2 });
  await from.expectCounts({ totalMessageCount: 0 });
  await expect.poll(() => bridge.stderr).toMatch(/5 of about \d messages moved/);

  expect(await bridge.end("SIGTERM"), bridge.stderr).toBe(0);
  expect(bridge.stdout).toMatch(/Moved 5 messages\. The source has 0 left, and the target has 4\./);
  expect(await stateOf(inOrder, "s")).toBe("state");
});

it.each([
  ["source", 60],
  ["target", 120],
])("slows down for a %s that throttles, and keeps each session's order", { timeout: 180_000 }, async (side, each) => {
  const [source, target] = await startBoth();
  const [from, to] = await queuesOn(source, target, { requiresSession: true });
  await from.send(...range(4 * each).map((body) => ({ body, sessionId: `s${body % 4}` })));
  const limit = async (rate: string) => {
    const { connectionString } = side === "source" ? source : target;
    const flags = ["--max-operations-per-second", rate, "--connection-string", connectionString];
    expect(await runBusway(["namespace", "update", "default", ...flags])).toMatchObject({ code: 0 });
  };
  await limit("60");

  const { throttled, stderr } = await bridgeOnce(source, target, ["--patience-seconds", "1"]);

  await limit("none");
  expect(throttled[side]).toBeGreaterThan(0);
  expect(stderr).toContain(`The ${side} is busy, so the bridge slows down.`);
  const arrived = await to.peekAll();
  for (const id of range(4))
    expect(bodies(arrived.filter(({ sessionId }) => sessionId === `s${id}`))).toEqual(
      range(each).map((n) => 4 * n + id),
    );
});

it("holds its locks while the target is out of reach, so no delivery is counted", async () => {
  const [source, target] = await startBoth();
  const [from, to] = await queuesOn(source, target, { lockDuration: "PT15S", maxDeliveryCount: 1 });
  await from.send("patient");
  const [sourceTap, targetTap] = [await startTap(source), await startTap(target)];
  let renewals = 0;
  sourceTap.passes = (chunk) => {
    if (chunk.includes("com.microsoft:renew-lock")) renewals++;
    return true;
  };
  targetTap.passes = (chunk) => renewals >= 3 || !chunk.includes("busway:put-bridged");

  const { entities } = await bridgeOnce(sourceTap, targetTap);

  expect(entities).toMatchObject([{ moved: { active: 1 }, alreadyThere: 0, atSource: 0 }]);
  expect(await takeOne(to.receiver())).toMatchObject({ body: "patient", deliveryCount: 0 });
});

it("waits for the locks of others to lapse, and gives up on a disabled target with nothing lost", async () => {
  const [source, target] = await startBoth();
  const [from, to] = await queuesOn(source, target, { lockDuration: "PT5S" });
  await from.send("locked", "free");
  await take(from.receiver(), 1);
  const closed = await source.queue({}, "closed");
  await target.queue({ status: "SendDisabled" }, "closed");
  await closed.send("stays");

  const { entities } = await bridgeOnce(source, target, ["orders", "closed"], 2);

  expect(bodies(await to.peekAll()).sort()).toEqual(["free", "locked"]);
  expect(entities[1]).toMatchObject({ atSource: 1, problems: [expect.stringMatching(/disabled/)] });
  expect(await takeOne(closed.receiver())).toMatchObject({ deliveryCount: 0 });
});

it("speaks TLS unless it is told of an emulator, and trusts no unknown authority", async () => {
  const [source, target] = await startBoth();
  const [from, to] = await queuesOn(source, target);
  await from.send("secret");
  const secure = (side) => side.connectionString.replace(/;?UseDevelopmentEmulator=true/, "");
  const args = ["bridge", "--once", "--from", secure(source), "--to", target.connectionString];
  expect(await runBusway(args)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/--from: .*NODE_EXTRA_CA_CERTS/),
  });

  const authority = join(temporaryDirectory(), "ca.pem");
  writeFileSync(authority, (await runBusway(["ca", "--connection-string", source.connectionString])).stdout);
  expect(await runBusway(args, { env: { NODE_EXTRA_CA_CERTS: authority } })).toMatchObject({ code: 0 });
  expect(bodies(await to.peekAll())).toEqual(["secret"]);
});
