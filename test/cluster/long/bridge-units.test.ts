import { describe, expect, onTestFinished, test } from "vitest";
import { LocalUnit } from "../../../scripts/local-unit.js";
import { contentsOf, createEntities, fill } from "../../bridge/load.ts";
import { bridgeOnce, clientsOf, queuesOn, startSide, startTap } from "../../bridge/support.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { buildVersion1, hasHistory, upgrade } from "../../support/released-build.ts";

async function startUnit(options) {
  const unit = await LocalUnit.start({ gateways: 1, proxy: false, ...options });
  onTestFinished(() => unit.destroy());
  return unit;
}

describeWithPostgres("busway bridge", () => {
  test("moves a namespace into a unit whose broker is killed meanwhile, and out again", async () => {
    const unit = await startUnit({ brokers: 2 });
    const [outside, inside] = [await startSide(), clientsOf(unit)];
    const [from, to] = [await createEntities(outside), await createEntities(inside)];
    await fill(from);
    const before = await contentsOf(from);
    const tap = await startTap(inside);
    let bytesLeft = 150_000;
    let killing: Promise<unknown> | undefined;
    tap.passes = (chunk, isToServer) => {
      if (isToServer) bytesLeft -= chunk.length;
      if (bytesLeft < 0) killing ??= unit.brokers[0].kill();
      return true;
    };

    await bridgeOnce(outside, tap).finally(() => killing);
    expect(killing).toBeDefined();
    expect(await contentsOf(to)).toEqual(before);

    await bridgeOnce(inside, outside);
    expect(await contentsOf(from)).toEqual(before);
  });

  describe.runIf(hasHistory)("while a unit has a broker of version 1", () => {
    test("takes it for plain Service Bus, and says so", async () => {
      const unit = await startUnit({ program: buildVersion1(), brokers: 1 });
      await upgrade(unit.gateways[0]);
      const [source, target] = [await startSide(), clientsOf(unit)];
      const [from, to] = await queuesOn(source, target);
      await from.send("early");

      expect((await bridgeOnce(source, target)).stderr).toMatch(/The target is plain Service Bus/);
      expect(await to.peekAll()).toMatchObject([{ body: "early" }]);
    }, 600_000);
  });
});
