import { describe, expect, onTestFinished, test } from "vitest";
import type { Selection } from "../../../src/api/types.ts";
import { HOUR, range, uniqueName } from "../../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../../support/postgres.ts";
import { startSecuredServer } from "../../support/secured-server.ts";
import { apiFor, finish, useNamespace } from "./api.ts";

const { namespace, api } = useNamespace();

async function create(kind: "queue" | "topic" | "subscription", settings = {}, path = uniqueName()) {
  await api.call("createEntity", { path }, { kind, settings });
  return path;
}

async function subscribe(topic: string, name: string, expression = "1 = 1") {
  const path = await create("subscription", {}, `${topic}/Subscriptions/${name}`);
  await api.call("putRule", { path, name: "$Default" }, { filter: { kind: "sql", expression } });
  return path;
}

const send = (path: string, messages: object[]) => api.call("send", { path }, { messages } as never);
const fileOf = (messages: object[]) => Buffer.from(messages.map((each) => JSON.stringify(each)).join("\n"));
const browse = async (path: string) => (await api.call("browse", { path })).items;
const count = (path: string, selection: Selection = {}) => finish(api.stream("countMessages", { path }, selection));

describe("a send or an import says what was dropped", () => {
  test.each([false, true])("as a duplicate, and new ids get it in (partitioned: %s)", async (enablePartitioning) => {
    const path = await create("queue", { requiresDuplicateDetection: true, enablePartitioning });
    const copies = Array(3).fill({ body: "same", messageId: "id-1" });
    expect(await send(path, copies)).toMatchObject({ stored: 1, duplicates: [1, 2], unrouted: [] });

    const file = fileOf(range(4).map((n) => ({ body: "imported", messageId: `id-${n}` })));
    const first = await finish(api.stream("importMessages", { path, duplicates: "list" }, file));
    expect(first).toMatchObject({ type: "done", matched: 4, changed: 3, duplicates: 1 });
    expect(first.ofType("duplicate")).toMatchObject([{ line: 2, message: { messageId: "id-1" } }]);
    const second = await finish(api.stream("importMessages", { path }, file));
    expect([second.changed, second.ofType("duplicate")]).toEqual([0, []]);
    expect(await finish(api.stream("importMessages", { path, ids: "new" }, file))).toMatchObject({ changed: 4 });
    expect((await count(path)).matched).toBe(8);
  });

  test("for want of a subscription, also where a batch is copied after its answer", async () => {
    const topic = await create("topic", { maxMessageSizeInKilobytes: 1024 });
    const later = { body: "", scheduledAtMs: Date.now() + HOUR };
    expect(await send(topic, [{ body: "" }, later])).toMatchObject({ stored: 1, unrouted: [0] });

    const paths = [];
    for (const n of range(5)) paths.push(await subscribe(topic, `s${n}`, "n % 2 = 0"));
    const numbers = range(4000);
    const reply = await send(
      topic,
      numbers.map((n) => ({ body: "", applicationProperties: { n } })),
    );
    expect(reply).toMatchObject({ stored: 2000, duplicates: [], unrouted: numbers.filter((n) => n % 2 === 1) });
    expect((await count(paths[4])).matched).toBe(2000);
  });
});

test("an import into a subscription reaches no other, passes its rules, and needs Manage", async () => {
  const topic = await create("topic", { requiresDuplicateDetection: true, enablePartitioning: true });
  const [own, other] = [await subscribe(topic, "own", "1 = 0"), await subscribe(topic, "other")];
  await send(topic, [{ body: "first", messageId: "seen" }]);
  const dueAtMs = Date.now() + HOUR;
  const file = fileOf([
    { body: "back", messageId: "seen" },
    { body: "later", scheduledAtMs: dueAtMs },
  ]);
  expect(await finish(api.stream("importMessages", { path: own }, file))).toMatchObject({ changed: 2 });
  expect((await browse(own)).toSorted((a, b) => a.body.localeCompare(b.body))).toMatchObject([
    { body: "back", state: "active" },
    { body: "later", dueAtMs },
  ]);
  expect(await browse(other)).toHaveLength(1);

  const { secrets } = await api.call("putKey", { name: uniqueName() }, { rights: ["Send"] });
  const sender = apiFor(secrets!.primaryConnectionString);
  await expect(finish(sender.stream("importMessages", { path: own }, file))).rejects.toMatchObject({ status: 401 });
  await api.call("updateEntity", { path: own }, { settings: { status: "Disabled" } });
  await expect(send(own, [{ body: "" }])).rejects.toMatchObject({ code: "entityDisabled" });
});

test("a scheduled message can be dead-lettered, and resubmitted for a later time", async () => {
  const path = await create("queue");
  const [firstMs, secondMs] = [Date.now() + HOUR, Date.now() + 2 * HOUR];
  await send(path, Array(3).fill({ body: "later", scheduledAtMs: firstMs }));
  expect(await finish(api.stream("deadLetter", { path }, { state: "scheduled" }))).toMatchObject({ changed: 3 });
  const edit = (sequenceNumber: string, scheduledAtMs: number) =>
    api.call("resubmitEdited", { path, sequenceNumber }, { message: { body: "edited", scheduledAtMs } });
  await edit("1", secondMs);
  await edit("2", Date.now() - HOUR);
  await finish(api.stream("resubmit", { path }, {}));
  expect(await browse(path)).toMatchObject([
    { body: "edited", state: "scheduled", dueAtMs: secondMs },
    { body: "edited", state: "active" },
    { body: "later", state: "active" },
  ]);

  const topic = await create("topic");
  await send(topic, [{ body: "later", scheduledAtMs: firstMs }]);
  await expect(finish(api.stream("deadLetter", { path: topic }, {}))).rejects.toThrow(/has no dead-letter queue/);
});

test("a count is what a purge then reaches, with the locked told apart", async () => {
  const path = await create("queue");
  await send(path, [...["a", "ab", "b"].map((body) => ({ body })), { body: "a", scheduledAtMs: Date.now() + HOUR }]);
  await api.call("receive", { path }, {});
  expect(await count(path)).toMatchObject({ matched: 4, locked: 1 });
  expect(await count(path, { state: "active" })).toMatchObject({ matched: 2 });
  expect(await count(path, { text: "a" })).toMatchObject({ matched: 3, locked: 1 });
  expect(await finish(api.stream("purge", { path }, { text: "a" }))).toMatchObject({
    matched: 3,
    changed: 2,
    locked: 1,
  });
});

test.each([
  ["müller", String.raw`{"name":"M\u00FCller"}`, { before: '{"name":"', text: "Müller", after: '"}' }],
  ["+4930", String.raw`{"tel":"\u002B4930123"}`, { text: "+4930", after: '123"}' }],
  ["a/b 😀", String.raw`"a\/b \ud83d\ude00"`, { text: "a/b 😀" }],
  ["Müller", String.raw`{"inner":"{\"name\":\"M\\u00fcller\"}"}`, { text: "Müller" }],
  [String.raw`C:\new`, String.raw`c:\new`, { text: String.raw`c:\new` }],
  ["order 1 ", '"order 12" "order 1"', { before: '"order 12" "', text: "order 1" }],
  ["order 1 ", '"order 12"', undefined],
  ["x", `İİ${"-".repeat(500)}X${"-".repeat(500)}`, { before: `…${"-".repeat(24)}`, text: "X" }],
])("a search for %j in %j", async (text, body, match) => {
  const path = await create("queue");
  await send(path, [{ body }]);
  const found = (await finish(api.stream("search", { path }, { text }))).ofType("message");
  expect(found).toMatchObject(match === undefined ? [] : [{ match }]);
});

describe("an operation that is stopped ends with its true count", () => {
  test("an import, and then a purge", async () => {
    const path = await create("queue");
    const client = apiFor(namespace.connectionString);
    const stopEarly = async (start: (stop: AbortSignal) => AsyncIterable<{ type: string; changed?: number }>) => {
      const stopping = new AbortController();
      let last = { type: "" };
      for await (last of start(stopping.signal)) stopping.abort();
      return last as { type: string; changed: number };
    };
    const file = fileOf(Array(30_000).fill({ body: "x" }));
    const imported = await stopEarly((stop) => client.stoppable("importMessages", { path }, file, stop));
    expect(imported).toMatchObject({ type: "stopped", changed: (await count(path)).matched });

    await finish(api.stream("importMessages", { path }, file));
    const purged = await stopEarly((stop) => client.stoppable("purge", { path }, { text: "x" }, stop));
    expect(purged).toMatchObject({ type: "stopped", changed: imported.changed + 30_000 - (await count(path)).matched });
  });

  describeWithPostgres("in a unit", () => {
    const postgres = usePostgres({ fsync: "off" });

    test("whichever gateway is asked, and only for the key that began it", async () => {
      const storage = { kind: "postgres", url: await postgres().createDatabase("stop"), messaging: new Map() } as const;
      const start = async (role: "all" | "gateway") => {
        const node = await startSecuredServer({ storage, development: "on", rootKey: undefined, role });
        onTestFinished(() => node.stop());
        return `http://127.0.0.1:${node.port}`;
      };
      const [first, second] = [await start("all"), await start("gateway")];
      for (const url of [first, second]) await expect.poll(async () => (await fetch(`${url}/health`)).status).toBe(200);
      await fetch(`${first}/$api/entities/q`, { method: "PUT", body: '{"kind": "queue"}' });
      const { name } = await (await fetch(`${second}/$dev/namespaces`, { method: "POST" })).json();

      // The rest of its file is held back, so it is still under way.
      const { readable, writable } = new TransformStream();
      const upload = writable.getWriter();
      const headers = { "Busway-Operation-Id": "mine" };
      const answer = fetch(`${first}/$api/entities/q/import`, {
        method: "POST",
        headers,
        body: readable,
        duplex: "half",
      });
      await upload.write(Buffer.from('{"body": "x"}'));
      const stop = async (query = "") =>
        (await fetch(`${second}/$api/operations/mine${query}`, { method: "DELETE" })).status;
      await expect.poll(stop).toBe(204);
      expect(await stop(`?namespace=${name}`)).toBe(404);
      await upload.close();
      expect(await (await answer).json()).toMatchObject({ type: "stopped", changed: 0 });
      await expect.poll(stop).toBe(404);
    });
  });
});
