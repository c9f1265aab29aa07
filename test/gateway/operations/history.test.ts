import { describe, expect, test } from "vitest";
import { HOUR, range, uniqueName } from "../../support/bus.ts";
import { finish, useNamespace } from "./api.ts";

const { api, bus } = useNamespace();
const ON = { historyMs: HOUR };

async function create(kind: "queue" | "topic" | "subscription", settings = {}, path = uniqueName()) {
  await api.call("createEntity", { path }, { kind, settings });
  return path;
}

const send = (path: string, messages: object[]) => api.call("send", { path }, { messages } as never);
const trace = async (messageId: string) => (await api.call("trace", { messageId })).items;
const story = async (messageId: string) => (await trace(messageId)).map(({ kind }) => kind);
const browse = async (path: string) => (await api.call("browse", { path, count: 250 })).items;
const kept = (path: string, selection = {}, period = {}) =>
  finish(api.stream("searchHistory", { path, limit: 10_000, ...period }, selection));
const purge = (path: string) => finish(api.stream("purge", { path }, {}));

async function consume(path: string, count: number) {
  for (let left = count; left > 0; ) {
    const { receipt, items } = await api.call("receive", { path }, { count: Math.min(left, 250), waitMs: 10_000 });
    await api.call("settle", { path }, { receipt: receipt!, outcome: "complete" });
    left -= items.length;
  }
}

describe("a trace", () => {
  test("follows a message through every settlement, and names its sender and receivers", async () => {
    const [path, id] = [await create("queue", { ...ON, requiresDuplicateDetection: true }), uniqueName()];
    const sender = bus.client.createSender(path);
    await sender.sendMessages({ messageId: id, body: "x" });
    await sender.sendMessages({ messageId: id, body: "x" });
    const receiver = bus.client.createReceiver(path);
    await receiver.abandonMessage((await receiver.receiveMessages(1))[0]!);
    const [second] = await receiver.receiveMessages(1);
    await receiver.deferMessage(second!);
    const [third] = await receiver.receiveDeferredMessages(second!.sequenceNumber!);
    await receiver.deadLetterMessage(third!, { deadLetterReason: "Poison", deadLetterErrorDescription: "" });
    await finish(api.stream("resubmit", { path }, {}));
    await receiver.completeMessage((await receiver.receiveMessages(1))[0]!);

    const sent = { key: expect.stringContaining("RootManage"), client: expect.stringMatching(/^MSJSClient .* at 127/) };
    expect(await trace(id)).toMatchObject([
      { kind: "sent", path, sequenceNumber: "1", ...sent },
      { kind: "duplicate", sequenceNumber: null, ...sent },
      { kind: "delivered", deliveryCount: 1, client: expect.stringContaining(" at ") },
      { kind: "abandoned" },
      { kind: "delivered", deliveryCount: 2 },
      { kind: "deferred" },
      { kind: "delivered", deliveryCount: 3 },
      { kind: "deadLettered", reason: "Poison" },
      { kind: "resubmitted", path: `${path}/$DeadLetterQueue` },
      { kind: "delivered", deliveryCount: 1, sequenceNumber: "2" },
      { kind: "completed" },
    ]);
  });

  test("says which rules matched or that none did, and goes on where the message is forwarded", async () => {
    const [topic, queue] = [await create("topic", ON), await create("queue", { ...ON, enablePartitioning: true })];
    const path = await create("subscription", { forwardTo: queue }, `${topic}/Subscriptions/eu`);
    for (const name of ["$Default", "also"])
      await api.call("putRule", { path, name }, { filter: { kind: "sql", expression: "region = 'eu'" } });
    const [taken, dropped, correlationId] = [uniqueName(), uniqueName(), uniqueName()];
    await send(topic, [
      { messageId: taken, correlationId, body: "", applicationProperties: { region: "eu" } },
      { messageId: dropped, correlationId, body: "" },
    ]);
    await consume(queue, 1);
    expect(await trace(taken)).toMatchObject([
      { kind: "sent", path: topic },
      { kind: "matched", path, rules: ["$Default", "also"] },
      { kind: "forwarded", path, to: queue },
      { kind: "arrived", path: queue, from: topic },
      { kind: "delivered" },
      { kind: "completed" },
    ]);
    expect(await story(dropped)).toEqual(["sent", "unmatched"]);
    expect((await api.call("trace", { correlationId })).items).toHaveLength(8);
    expect(await api.call("trace", { id: correlationId, limit: 3 })).toMatchObject({
      items: { length: 3 },
      truncated: true,
    });
    expect(await trace(correlationId)).toEqual([]);
  });

  test("tells of schedules, expiry and purges, and finds ids that are not strings", async () => {
    const path = await create("queue", ON);
    const [late, cancelled, brief] = [uniqueName(), uniqueName(), uniqueName()];
    const sender = bus.client.createSender(path);
    const messages = [late, cancelled].map((messageId) => ({ messageId, body: "" }));
    const numbers = await sender.scheduleMessages(messages, new Date(Date.now() + 1000 * HOUR));
    await sender.cancelScheduledMessages(numbers[1]!);
    await finish(api.stream("deliverNow", { path }, {}));
    await sender.sendMessages({ messageId: brief, correlationId: 987654321, body: "", timeToLive: 1 });
    await expect.poll(() => story(brief)).toEqual(["sent", "expired"]);
    await purge(path);
    expect(await story(late)).toEqual(["sent", "scheduled", "activated", "purged"]);
    expect(await story(cancelled)).toEqual(["sent", "scheduled", "cancelled"]);
    expect((await api.call("trace", { correlationId: "987654321" })).items[0]).toMatchObject({ messageId: brief });
  });

  test("begins when history is turned on, also for a sender that is attached, and ends when it is turned off", async () => {
    const [path, before, after] = [await create("queue"), uniqueName(), uniqueName()];
    const sender = bus.client.createSender(path);
    await sender.sendMessages({ messageId: before, body: "" });
    await expect(kept(path)).rejects.toThrow(/keeps no history/);
    await api.call("updateEntity", { path }, { settings: ON });
    await sender.sendMessages({ messageId: after, body: "" });
    await consume(path, 2);
    expect(await story(before)).toEqual(["delivered", "completed"]);
    expect((await trace(after))[0]).toMatchObject({ kind: "sent", key: expect.any(String) });
    await api.call("updateEntity", { path }, { settings: { historyMs: 0 } });
    await expect.poll(() => api.call("getMessageHistory", { path })).toMatchObject({ retentionMs: 0, bytes: 0 });
  });

  test("needs exactly one id", async () => {
    await expect(api.call("trace", {})).rejects.toThrow(/only one/);
    await expect(api.call("trace", { id: "a", messageId: "a" })).rejects.toThrow(/only one/);
  });
});

test("a dead letter shows when it died, with history off", async () => {
  const path = await create("queue");
  await send(path, [{ body: "" }]);
  expect((await browse(path))[0]).not.toHaveProperty("deadLetteredAtMs");
  const { nowMs } = await api.call("getServer", {});
  await finish(api.stream("deadLetter", { path }, {}));
  expect((await browse(`${path}/$DeadLetterQueue`))[0]!.deadLetteredAtMs).toBeGreaterThanOrEqual(Math.floor(nowMs));
});

describe("finished messages", () => {
  test("are searched and replayed to one subscription, past duplicate detection", async () => {
    const topic = await create("topic", { ...ON, requiresDuplicateDetection: true });
    const one = await create("subscription", {}, `${topic}/Subscriptions/one`);
    const other = await create("subscription", {}, `${topic}/Subscriptions/other`);
    await send(
      topic,
      range(600).map((n) => ({ messageId: `${topic}-${n}`, body: `body ${n}.`, applicationProperties: { n } })),
    );
    await consume(one, 600);
    await purge(other);
    expect((await kept(one)).bodies).toEqual(range(600).map((n) => `body ${n}.`));
    expect((await kept(other, { text: "BODY 77." })).ofType("message")).toMatchObject([{ outcome: "purged" }]);
    expect((await kept(one, {}, { sinceMs: Date.now() + 1000 * HOUR })).matched).toBe(0);
    expect((await kept(one, {}, { untilMs: 1 })).matched).toBe(0);

    expect(await finish(api.stream("replay", { path: one }, { filter: "n < 3" }))).toMatchObject({ changed: 3 });
    expect(await browse(one)).toMatchObject(
      range(3).map((n) => ({ body: `body ${n}.`, sequenceNumber: `${601 + n}` })),
    );
    expect(await browse(other)).toEqual([]);
    expect((await trace(`${topic}-0`)).at(-1)).toMatchObject({ kind: "replayed", path: one });
    await expect(kept(topic)).rejects.toThrow(/Name one/);
    await expect(kept(one, { state: "active" })).rejects.toThrow(/no state/);
  });

  test("do not count toward the size, and the oldest give way to the bound", async () => {
    const path = await create("queue", { ...ON, maxSizeInMegabytes: 1 });
    for (const round of range(6)) {
      await send(
        path,
        range(5).map((n) => ({ messageId: `${path}-${round}-${n}`, body: "x".repeat(100_000) })),
      );
      await consume(path, 5);
      await kept(path, { sequenceNumbers: [] });
    }
    const bytes = async () => (await api.call("getMessageHistory", { path })).bytes;
    await expect.poll(bytes).toBeLessThanOrEqual(1024 * 1024);
    expect(await story(`${path}-0-0`)).toEqual([]);
    expect(await story(`${path}-5-4`)).toEqual(["sent", "delivered", "completed"]);
    expect(await api.call("getEntity", { path })).toMatchObject({ counts: { sizeBytes: 0 } });
  });

  test("are erased only once no subscription waits for their bytes", async () => {
    const topic = await create("topic", ON);
    const one = await create("subscription", {}, `${topic}/Subscriptions/one`);
    const other = await create("subscription", {}, `${topic}/Subscriptions/other`);
    const messageId = uniqueName();
    await send(topic, [{ body: "before" }, { messageId, body: "secret" }, { body: "after" }]);
    await consume(one, 3);
    expect(await api.call("eraseHistory", { path: topic }, { messageId })).toMatchObject({ erased: 0, waiting: 1 });
    expect((await browse(other)).map(({ body }) => body)).toEqual(["before", "secret", "after"]);
    await purge(other);
    expect(await api.call("eraseHistory", { path: topic }, { messageId })).toMatchObject({ erased: 2, waiting: 0 });
    expect(await trace(messageId)).toEqual([]);
    expect((await kept(other)).bodies).toEqual(["before", "after"]);
  });
});
