import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { ServerOptions } from "../../src/server/options.ts";
import { apiFor } from "../gateway/operations/api.ts";
import { Bus, bodies, DAY, expectNothing, expectRefusal, HOUR, MINUTE, Queue, range, takeOne } from "../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { startSecuredServer } from "../support/secured-server.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

const SECRET = randomBytes(32).toString("base64");
const SHOP = {
  Name: "shop",
  AuthorizationRules: [{ KeyName: "web", PrimaryKey: SECRET, Rights: ["Send"] }],
  Queues: [
    { Name: "orders", Properties: { LockDuration: "PT5M", DeadLetteringOnMessageExpiration: true, History: "PT1H" } },
    { Name: "once", Properties: { RequiresDuplicateDetection: true, DuplicateDetectionHistoryTimeWindow: "PT5M" } },
    {
      Name: "carts",
      Properties: { RequiresSession: true, LockDuration: "PT5M", DeadLetteringOnMessageExpiration: true },
    },
    { Name: "wide", Properties: { EnablePartitioning: true } },
    { Name: "replies", Properties: { AutoDeleteOnIdle: "PT30M" } },
  ],
  Topics: [
    {
      Name: "events",
      Subscriptions: [
        {
          Name: "large",
          Properties: { ForwardTo: "orders" },
          Rules: [{ Name: "over", Properties: { SqlFilter: { SqlExpression: "n > 9" } } }],
        },
        { Name: "watcher", Properties: { AutoDeleteOnIdle: "PT30M" } },
      ],
    },
  ],
};

function clientsOf(namespace: { connectionString: string }) {
  const bus = new Bus(namespace);
  onTestFinished(() => bus.close());
  return { bus, api: apiFor(namespace.connectionString), queue: (name: string) => new Queue(bus, name) };
}

/** Two copies of the shop on one server. Tests advance the first. */
async function setUp() {
  const config = join(temporaryDirectory(), "Config.json");
  writeFileSync(config, JSON.stringify({ UserConfig: { Namespaces: [SHOP] } }));
  const server = await startServer({ config });
  const copy = async () => {
    const namespace = await server.createNamespace({ fromConfig: true });
    return { ...namespace, ...clientsOf(namespace) };
  };
  const [ahead, other] = [await copy(), await copy()];
  return { server, ahead, other, both: [ahead, other] };
}

/** In whole days, so that the time which a test takes does not count. */
const daysAhead = (time: Date | number | string | undefined) =>
  Math.abs(Math.round((new Date(time!).getTime() - Date.now()) / DAY));

test("a copy has the file's entities, rules and keys, and nothing that the default namespace got since", async () => {
  const { server, ahead } = await setUp();
  const root = apiFor(server.connectionString);
  const topology = async (api: typeof root) => ({
    ...JSON.parse(await api.call("exportConfig", {})).UserConfig.Namespaces[0],
    Name: null,
  });
  const configured = await topology(root);
  await root.call("createEntity", { path: "later" }, { kind: "queue" });
  await root.call("send", { path: "orders" }, { messages: [{ body: "the default's" }] });

  const overHttp = apiFor((await root.call("createThrowawayNamespace", { fromConfig: true })).connectionString);
  for (const api of [ahead.api, overHttp]) {
    expect(await topology(api)).toEqual(configured);
    expect((await api.call("browse", { path: "orders" })).items).toEqual([]);
  }
  const web = ahead.bus.newClient({}, ahead.bus.connectionStringFor(`web@${ahead.name}`, SECRET));
  await web.createSender("events").sendMessages({ body: "large", applicationProperties: { n: 10 } });
  expect(bodies(await ahead.queue("orders").take(1))).toEqual(["large"]);
  expect(await topology(apiFor((await server.createNamespace()).connectionString))).toMatchObject({ Queues: [] });
});

test("an advance returns when all that fell due is done, though that takes many steps", async () => {
  const { server, ahead, other } = await setUp();
  const messages = range(1_000).map(() => ({ body: "late", timeToLive: HOUR }));
  for (const { queue } of [ahead, other]) for (const _ of range(4)) await queue("orders").sender.sendMessages(messages);

  await ahead.advanceClock(DAY);
  expect(await ahead.queue("orders").counts()).toMatchObject({ activeMessageCount: 0, deadLetterMessageCount: 4_000 });
  await server.advanceClock(DAY);
  expect(await other.queue("orders").counts()).toMatchObject({ activeMessageCount: 0, deadLetterMessageCount: 4_000 });
});

test("an advance also waits for what a lapsed lock lets expire", async () => {
  const { ahead } = await setUp();
  const carts = ahead.queue("carts");
  const cart = (timeToLive: number) => ({ body: "item", sessionId: "cart", timeToLive });
  await carts.sender.sendMessages(cart(MINUTE));
  for (const _ of range(4)) await carts.sender.sendMessages(range(1_000).map(() => cart(30 * DAY)));
  await takeOne(await ahead.bus.client.acceptSession("carts", "cart", { maxAutoLockRenewalDurationInMs: 0 }));

  await ahead.advanceClock(DAY);
  expect(await carts.counts()).toMatchObject({ activeMessageCount: 0, deadLetterMessageCount: 4_001 });
});

test("an advance ends when the server stops under it", async () => {
  const { server, ahead } = await setUp();
  const messages = range(1_000).map(() => ({ body: "late", timeToLive: HOUR }));
  for (const _ of range(4)) await ahead.queue("orders").sender.sendMessages(messages);
  await ahead.bus.close();

  const [, stopped] = await Promise.allSettled([server.advanceClock(DAY), server.stop()]);
  expect(stopped.status).toBe("fulfilled");
});

test("a server without a file has nothing to copy, and makes no namespace", async () => {
  const server = await startServer();
  await expect(server.createNamespace({ fromConfig: true })).rejects.toThrow(/started without a config file/);
  expect((await apiFor(server.connectionString).call("listNamespaces", {})).items).toHaveLength(1);
});

test("an advance delivers its own schedules, expires its own messages, and nobody else's", async () => {
  const { ahead, other, both } = await setUp();
  for (const { queue, now } of both) {
    await queue("wide").sender.scheduleMessages({ body: "due" }, new Date(now().getTime() + HOUR));
    await queue("orders").send({ body: "old", timeToLive: HOUR });
  }
  const waiting = takeOne(ahead.queue("wide").receiver());
  await Promise.all([ahead.advanceClock(2 * HOUR), waiting]);
  expect((await waiting).body).toBe("due");
  expect(bodies(await ahead.queue("orders").takeDeadLetters(1))).toEqual(["old"]);
  await expectNothing(other.queue("wide").receiver());
  expect(bodies(await other.queue("orders").take(1))).toEqual(["old"]);
});

test("what is nearly due after an advance comes when the rest of the time has passed", async () => {
  const { server, ahead } = await setUp();
  const orders = ahead.queue("orders");
  await ahead.advanceClock(DAY);
  await orders.sender.scheduleMessages({ body: "due" }, new Date(ahead.now().getTime() + 2 * HOUR));
  await ahead.advanceClock(HOUR);
  await expectNothing(orders.receiver());
  await server.advanceClock(HOUR);
  expect(bodies(await orders.take(1))).toEqual(["due"]);
});

test("an advance breaks its own message and session locks, and nobody else's", async () => {
  const { ahead, other } = await setUp();
  const hold = async ({ queue }: typeof ahead) => {
    await queue("orders").send("held");
    const receiver = queue("orders").receiver();
    const [message, session] = [await takeOne(receiver), await queue("carts").session("ann")];
    return { complete: () => receiver.completeMessage(message), renew: () => session.renewSessionLock() };
  };
  const [lost, kept] = [await hold(ahead), await hold(other)];
  await ahead.advanceClock(6 * MINUTE);
  await expectRefusal(lost.complete(), "MessageLockLost");
  await expectRefusal(lost.renew(), "SessionLockLost");
  await kept.complete();
  await kept.renew();
});

test("duplicate windows, history, faults and auto-delete go by the namespace's clock", async () => {
  const { ahead, other, both } = await setUp();
  for (const { queue, api, injectFault } of both) {
    await queue("once").send({ body: "first", messageId: "same" });
    await queue("orders").send({ body: "done", messageId: "traced" });
    await queue("orders").take(1);
    await expect.poll(async () => (await api.call("trace", { id: "traced" })).items).not.toEqual([]);
    await injectFault({ kind: "serverBusy", entity: "orders", durationMs: HOUR });
  }
  await ahead.advanceClock(3 * HOUR);
  for (const { queue } of both) await queue("once").send({ body: "second", messageId: "same" });
  expect(bodies(await ahead.queue("once").peekAll())).toEqual(["first", "second"]);
  expect(bodies(await other.queue("once").peekAll())).toEqual(["first"]);

  await expect.poll(async () => (await ahead.api.call("trace", { id: "traced" })).items).toEqual([]);
  expect((await other.api.call("trace", { id: "traced" })).items).not.toEqual([]);

  await ahead.queue("orders").send("taken");
  await expectRefusal(other.queue("orders").send("refused"), "ServiceBusy");

  const remaining = ({ bus: { admin } }: typeof ahead) =>
    Promise.all([admin.queueExists("replies"), admin.subscriptionExists("events", "watcher")]);
  await expect.poll(() => remaining(ahead)).toEqual([false, false]);
  expect(await remaining(other)).toEqual([true, true]);
});

test("clients are told the namespace's time, and the server's clock still moves every namespace", async () => {
  const { server, ahead, other } = await setUp();
  const told = async ({ bus, api, queue, now, name }: typeof ahead) => {
    await queue("orders").send("now");
    const message = await takeOne(queue("orders").receiver());
    await bus.admin.createQueue("new");
    const { createdAt } = await bus.admin.getQueueRuntimeProperties("new");
    const times = [
      ...[now(), message.enqueuedTimeUtc, message.lockedUntilUtc, createdAt],
      (await api.call("getServer", {})).nowMs,
      (await api.call("getHistory", { path: "orders" })).toMs,
      (await apiFor(server.connectionString).call("getNamespaceClock", { name })).now,
    ];
    return [...new Set(times.map(daysAhead))];
  };
  await ahead.advanceClock(10 * DAY);
  await server.advanceClock(DAY);
  expect([await told(ahead), await told(other), daysAhead(server.now())]).toEqual([[11], [1], 1]);
  expect(await (await fetch(`http://localhost:${server.port}/$dev/clock`)).json()).toMatchObject({ offsetMs: DAY });

  await ahead.queue("wide").send("waits");
  await ahead.advanceClock(2 * DAY);
  const metrics = await (await fetch(`http://localhost:${server.port}/metrics`)).text();
  const age = new RegExp(`oldest_message_age_seconds\\{namespace="${ahead.name}",entity="wide".* (.+)`).exec(metrics);
  expect(Math.round(Number(age![1]) / 86_400)).toBe(2);
  expect(await ahead.api.call("getEntity", { path: "wide" })).toMatchObject({ concerns: ["stalled"] });
});

test("a clock moves only forward, and a namespace made again under its name starts afresh", async () => {
  const server = await startServer();
  const first = await server.createNamespace("again");
  for (const byMs of [-1, 0.5, 101 * 365 * DAY]) await expect(first.advanceClock(byMs)).rejects.toThrow(/only forward/);
  await first.advanceClock(5 * DAY);
  await first.delete();
  await expect(first.advanceClock(1)).rejects.toThrow("There is no namespace 'again'.");
  expect(daysAhead((await server.createNamespace("again")).now())).toBe(0);
});

describeWithPostgres("on a scale unit", () => {
  const postgres = usePostgres({ fsync: "off" });

  test("advances through any gateway add up, reach the broker, and are taken up by a node that joins", async () => {
    const storage = { kind: "postgres", url: await postgres().createDatabase("leads"), messaging: new Map() } as const;
    const start = async (role: ServerOptions["role"], nodeId: string) => {
      const node = await startSecuredServer({ storage, role, nodeId, development: "on", rootKey: undefined });
      onTestFinished(() => node.stop());
      const url = `http://127.0.0.1:${node.port}`;
      await expect.poll(async () => (await fetch(`${url}/health`)).status).toBe(200);
      return async (path: string, body?: object) =>
        (await fetch(url + path, body && { method: "POST", body: JSON.stringify(body) })).json();
    };
    await start("broker", "c");
    const first = await start("gateway", "a");
    const namespace = await first("/$dev/namespaces", {});
    const clock = `/$dev/namespaces/${namespace.name}/clock`;
    const orders = await clientsOf(namespace).bus.queue();
    await orders.sender.scheduleMessages({ body: "due" }, new Date(Date.now() + 3 * HOUR));
    await first(clock, { advanceMs: HOUR });

    const second = await start("gateway", "b");
    await expect.poll(() => second(clock)).toMatchObject({ offsetMs: HOUR });
    for (const ask of [first, second]) await expect.poll(async () => (await ask("/$api/status")).nodes).toHaveLength(3);
    await Promise.all([first, second].map((ask) => ask(clock, { advanceMs: HOUR })));
    for (const ask of [first, second]) expect(await ask(clock)).toMatchObject({ offsetMs: 3 * HOUR });
    expect(bodies(await orders.take(1))).toEqual(["due"]);
    expect(await first("/$dev/clock")).toMatchObject({ offsetMs: 0 });
  });
});
