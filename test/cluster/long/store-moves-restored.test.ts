import { beforeAll, expect, test } from "vitest";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit } from "../../support/unit.ts";
import { connect, statusOf } from "../clients.ts";
import { blockStep, busway, rowsIn, statusWhen } from "./support/store-moves.ts";

describeWithPostgres("after a move, stores that go back in time by different amounts", () => {
  const unit = useUnit({ gateways: 1, brokers: 1, stores: ["source", "target"], proxy: false });
  let queue: { name: string; container: number };
  let copies = 0;

  const stopNodes = () => Promise.all([...unit().nodes.values()].map((node) => node.stop()));
  const startNodes = () => Promise.all([...unit().nodes.values()].map((node) => node.start()));
  const send = (body: string) =>
    unit().api(`entities/${queue.name}/messages`, { method: "POST", body: { messages: [{ body }] } });

  async function backUp(suffix: string) {
    await stopNodes();
    for (const name of ["gateway", "source", "target"])
      await unit().postgres.query(`CREATE DATABASE ${name}_${suffix} TEMPLATE ${name}`);
  }

  /** Starts the unit on copies of those backups. "source" is that store itself, which never went back. */
  async function restore(...backups: [gateway: string, source: string, target: string]) {
    await stopNodes();
    const urls = [];
    for (const backup of backups) {
      const name = backup === "source" ? backup : `restored_${++copies}`;
      if (name !== backup) await unit().postgres.query(`CREATE DATABASE ${name} TEMPLATE ${backup}`);
      urls.push(unit().postgres.url(name));
    }
    unit().gatewayStore = urls[0];
    unit().stores.set("source", urls[1]).set("target", urls[2]);
    await startNodes();
  }

  function servedFrom(home: string) {
    return statusWhen(unit(), `the container in ${home}`, ({ containers }) =>
      containers.some(({ id, store, owner }) => id === queue.container && store === home && owner !== null),
    );
  }

  async function contents() {
    const messages = await connect(unit()).createReceiver(queue.name).peekMessages(10);
    return messages.map(({ body, sequenceNumber }) => ({ body: String(body), number: Number(sequenceNumber) }));
  }

  const BOTH = [{ body: "before" }, { body: "after" }];

  beforeAll(async () => {
    queue = (await unit().createQueues(2)).find(({ store }) => store === "source");
    await send("before");
    await backUp("before");
    await startNodes();
    await blockStep(unit(), "source", "discarded");
    await servedFrom("source");
    await unit().api("stores/source/drain", { method: "POST" });
    await statusWhen(unit(), "the moves", ({ storeMoves }) => storeMoves.length === 0);
    await send("after");
    await backUp("after");
    await unit().postgres.query("DROP FUNCTION public.refuse CASCADE", "source_after");
  });

  test("a gateway store that has forgotten the move learns of it again", async () => {
    await restore("gateway_before", "source_after", "target_after");
    await servedFrom("target");
    expect(await contents()).toMatchObject(BOTH);
    expect((await statusOf(unit())).copyFaults).toEqual([]);
  });

  test("a source that has the container again does not serve it, and says so until its copy is given up", async () => {
    await restore("gateway_before", "source_before", "target_after");
    await servedFrom("target");
    expect(await contents()).toMatchObject(BOTH);
    await statusWhen(unit(), "the copies to be set aside", ({ copyFaults }) => copyFaults.length === 32);
    expect((await busway(unit(), "status")).stderr).toContain(
      "The store 'source' has gone back to before these containers left",
    );
    expect(await rowsIn(unit(), "source")).toBeGreaterThan(0);
    expect(await busway(unit(), "store", "accept-loss", "--yes")).toMatchObject({ code: 0 });
    await statusWhen(
      unit(),
      "the copies to go",
      ({ copyFaults, stores }) => copyFaults.length + stores[0].oldCopies === 0,
    );
    await expect.poll(() => rowsIn(unit(), "source"), { timeout: 30_000 }).toBe(0);
    await stopNodes();
    await unit().postgres.query(`CREATE DATABASE source_cleared TEMPLATE restored_${copies - 1}`);
  });

  test.each(["source", "source_before"])(
    "a target that has forgotten the container leaves it to the copy in %s, which gives out no number twice",
    async (source) => {
      await restore("gateway_after", source, "target_before");
      await servedFrom("source");
      await send("later");
      const [first, second] = await contents();
      expect([first, second.body]).toEqual([{ body: "before", number: 1 }, "later"]);
      expect(second.number).toBeGreaterThan(2);
    },
  );

  test("with no copy left, the container is not served empty until the operator says so", async () => {
    await restore("gateway_after", "source_cleared", "target_before");
    await statusWhen(unit(), "the loss", ({ copyFaults }) =>
      copyFaults.some(({ container, kind }) => container === queue.container && kind === "missing"),
    );
    await expect(send("refused")).rejects.toThrow("has gone back to before this entity moved there");
    expect(await busway(unit(), "store", "accept-loss", String(queue.container), "--yes")).toMatchObject({ code: 0 });
    await servedFrom("target");
    await send("later");
    const [only, ...others] = await contents();
    expect([only.body, others]).toEqual(["later", []]);
    expect(only.number).toBeGreaterThan(2);
  });
});
