import { expect, test } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { describeWithChromium, press, textOf, useBrowser } from "../support/browser.ts";
import { describeWithPostgres } from "../support/postgres.ts";
import { runBusway } from "../support/server.ts";
import { useUnit } from "../support/unit.ts";

describeWithChromium("in an outage", () => {
  describeWithPostgres("of a scale unit", () => {
    const unit = useUnit({ gateways: 1, brokers: 2, stores: ["store-1"], proxy: false, flags: ["--lease-ms", "1500"] });
    const openPage = useBrowser();
    const open = (path: string) => openPage(`http://127.0.0.1:${unit().port}/#/${path}`);
    const busway = (...args: string[]) =>
      runBusway(args, { env: { BUSWAY_CONNECTION_STRING: unit().connectionString } });
    const api = () => apiFor(unit().connectionString);

    test("of the gateway store, the list has a new queue and a warning, and an export is refused", async () => {
      await api().call("createEntity", { path: "old" }, { kind: "queue" });
      await api().call("listEntities", {});
      await api().call("createEntity", { path: "new" }, { kind: "queue" });
      await api().call("send", { path: "new" }, { messages: [{ body: "x" }] });
      await unit().postgres.takeDown(unit().gatewayStore);

      const [listed, exported] = await Promise.all([
        busway("queue", "list", "--sort", "active"),
        busway("export", "--entities"),
      ]);
      expect(listed).toMatchObject({
        code: 2,
        stdout: expect.stringMatching(/\nnew +Active +1 .*\nold /),
        stderr: expect.stringContaining("this list may lack"),
      });
      expect(exported).toMatchObject({
        code: 1,
        stdout: "",
        stderr: expect.stringContaining("could leave entities out"),
      });
      const page = await open("entities");
      await textOf(page.getByRole("main")).toMatch(/this list may lack.* new .* old /);
      await expect.poll(async () => (await busway("status")).stderr).toContain("The gateway store is down.");

      await unit().postgres.bringUp(unit().gatewayStore);
      await textOf(page.getByRole("main")).not.toContain("may lack");
    });

    test("of the gateway itself, the map stops being green, and `busway status` gives up", async () => {
      const page = await open("map");
      await textOf(page.getByRole("main")).toContain("containers are served");
      const [gateway] = unit().gateways;
      gateway.freeze();
      try {
        await textOf(page.getByRole("main")).toMatch(/This page is out of date.*The unit's state is not known/);
        expect(await busway("status")).toMatchObject({
          code: 1,
          stderr: expect.stringContaining("did not answer within"),
        });
      } finally {
        gateway.thaw();
      }
      await textOf(page.getByRole("main")).toContain("containers are served");
    });

    test("of every broker, the store is not blamed, and the one that died is missed until it is forgotten", async () => {
      await unit().settled();
      const [left, died] = unit().brokers;
      await left.stop();
      await died.kill();
      await expect.poll(async () => (await api().call("getStatus", {})).nodes.length, { timeout: 30_000 }).toBe(1);

      const { stdout, stderr } = await busway("status");
      expect(stdout).toMatch(new RegExp(`LOST NODE.*\n${died.id} .*\n\nSTORE.*\nstore-1 +unknown`));
      expect(stderr).toMatch(/^No broker is running.\n\d+ containers have no broker.\n1 node is not answering.\n$/);
      const { warnings, total } = await api().call("listEntities", { where: "active>0" });
      expect([total, warnings]).toEqual([0, [expect.stringContaining("2 of 2 cannot be counted")]]);
      expect((await api().call("getOverview", {})).concerns.unavailable).toBe(2);

      const page = await open("map");
      await textOf(page.getByRole("article", { name: "store-1" })).toContain("Unknown");
      await textOf(page.getByRole("region", { name: "Brokers" })).toMatch(`${died.id} Unreachable`);
      await press(page, "Forget");
      await textOf(page.getByRole("region", { name: "Brokers" })).toBe("Brokers");
    });
  });
});
