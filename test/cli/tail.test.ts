import { ServiceBusClient } from "@azure/service-bus";
import { describe, expect, onTestFinished, test } from "vitest";
import type { OperationsClient } from "../../src/api/client.ts";
import type { StoredMessage } from "../../src/api/types.ts";
import { apiFor, finish, text, useNamespace } from "../gateway/operations/api.ts";
import { eventually, range, takeOne } from "../support/bus.ts";
import { describeWithPostgres } from "../support/postgres.ts";
import { Program } from "../support/server.ts";
import { useUnit } from "../support/unit.ts";

type Api = Pick<OperationsClient, "call" | "stream">;

/** Reads only when it is asked to, so in between it is a tail that has stopped reading. */
async function startTail(api: Api, path: string, more = {}) {
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const events = api.stream("tail", { path, ...more }, undefined, leaving.signal);
  expect((await events.next()).value).toEqual({ type: "progress", unreachable: 0 });
  const seen = { messages: [] as StoredMessage[], missed: [] as Array<{ cause: string; count: number }> };
  const missedCount = () => seen.missed.reduce((sum, { count }) => sum + count, 0);
  return async (count: number) => {
    while (seen.messages.length + missedCount() < count) {
      const { value } = await events.next();
      if (value.type === "messages") seen.messages.push(...value.items);
      if (value.type === "missed") seen.missed.push(value);
    }
    return { ...seen, bodies: seen.messages.map(({ body }) => body), missedCount: missedCount() };
  };
}

const numbered = (count: number, from = 0) => range(count).map((n) => String(from + n));
const send = (api: Api, path: string, bodies: string[]) =>
  api.call("send", { path }, { messages: bodies.map((body) => ({ body })) });

describe("on one server", () => {
  const { namespace, bus, api } = useNamespace();

  test.each([
    [false, 0],
    [true, 0],
    [false, 3_600_000],
  ])(
    "it shows all that a receiver completes at once (partitioned: %s, history: %i)",
    async (partitioned, historyMs) => {
      const queue = await bus.queue({ enablePartitioning: partitioned });
      await api.call("updateEntity", { path: queue.name }, { settings: { historyMs } });
      const tail = new Program(["tail", queue.name, "--json"], {
        env: { BUSWAY_CONNECTION_STRING: namespace.connectionString },
      });
      onTestFinished(() => void tail.end("SIGKILL"));
      await eventually(() => expect(tail.stderr).toContain("Watching"));
      const taken = queue.take(200);
      for (const body of numbered(200)) await queue.send(text(body));
      expect((await taken).map(({ deliveryCount }) => deliveryCount)).toEqual(range(200).map(() => 0));
      const shown = () => tail.stdout.split("\n").slice(0, -1);
      await eventually(() => expect(shown()).toHaveLength(200));
      const bodies = shown().map((line) => JSON.parse(line).body);
      expect(partitioned ? bodies.sort((a, b) => a - b) : bodies).toEqual(numbered(200));
      expect(await tail.end("SIGINT")).toBe(0);
      expect(tail.stderr).not.toContain("Missed");
    },
  );

  test("a topic shows all that is sent to it, and a subscription what its rules take, even if it forwards", async () => {
    const [topic, target] = await Promise.all([bus.topic(), bus.queue()]);
    const defaultRuleOptions = { name: "eu", filter: { sqlExpression: "region = 'eu'" } };
    const subscription = await topic.subscription({ defaultRuleOptions, forwardTo: target.name });
    const tails = await Promise.all([topic.name, subscription.path, target.name].map((path) => startTail(api, path)));
    await topic.send(...["us", "eu"].map((region) => text(region, { applicationProperties: { region } })));
    await target.take(1);
    const seen = await Promise.all(tails.map((until, index) => until(index === 0 ? 2 : 1)));
    expect(seen.map(({ bodies }) => bodies)).toEqual([["us", "eu"], ["eu"], ["eu"]]);
  });

  test("dead letters show in the order they die, with their reason, and a redelivery is no arrival", async () => {
    const queue = await bus.queue();
    const [main, dead] = [await startTail(api, queue.name), await startTail(api, `${queue.name}/$DeadLetterQueue`)];
    await queue.send(text("a"), text("b"));
    const receiver = queue.receiver();
    const first = await takeOne(receiver);
    await receiver.deadLetterMessage(await takeOne(receiver), {
      deadLetterReason: "bad",
      deadLetterErrorDescription: "",
    });
    await receiver.abandonMessage(first);
    await receiver.deadLetterMessage(await takeOne(receiver));
    await queue.takeDeadLetters(2);
    await queue.send(text("c"));
    expect((await dead(2)).messages).toMatchObject([
      { body: "b", applicationProperties: { DeadLetterReason: "bad" } },
      { body: "a" },
    ]);
    expect((await main(3)).bodies).toEqual(["a", "b", "c"]);
  });

  test("it is no receiver, and ends when its entity is deleted", async () => {
    const queue = await bus.queue({ requiresSession: true });
    const until = await startTail(api, queue.name);
    expect(await api.call("getEntity", { path: queue.name })).toMatchObject({ counts: { receivers: 0 } });
    await api.call("deleteEntity", { path: queue.name });
    await expect(until(1)).rejects.toMatchObject({ code: "entityNotFound" });
  });

  test("one that stopped reading is given all that came and went meanwhile", async () => {
    const { name: path } = await bus.queue();
    const until = await startTail(api, path);
    const padded = (count: number, from: number) => numbered(count, from).map((number) => number.padEnd(700));
    for (let from = 0; from < 80_000; from += 4000) await send(api, path, padded(4000, from));
    await finish(api.stream("purge", { path }, {}));
    await send(api, path, padded(1000, 80_000));
    const { bodies, missed } = await until(81_000);
    expect(missed).toEqual([]);
    expect(bodies).toEqual(padded(81_000, 0));
  });

  test("one that is further behind than its entity's size is told exactly how many it missed", async () => {
    const { name: path } = await bus.queue();
    await api.call("updateEntity", { path }, { settings: { maxSizeInMegabytes: 11 } });
    const until = await startTail(api, path, { maxBodyBytes: 200_000 });
    const large = (from: number) => numbered(50, from).map((number) => number.padEnd(200_000));
    for (let from = 0; from < 350; from += 50) {
      await send(api, path, large(from));
      await finish(api.stream("purge", { path }, {}));
    }
    const { bodies, missed, missedCount } = await until(350);
    const numbers = bodies.map(Number);
    expect(missedCount).toBeGreaterThan(0);
    expect(new Set(missed.map(({ cause }) => cause))).toEqual(new Set(["behind"]));
    expect(numbers).toEqual([...new Set(numbers)].sort((a, b) => a - b));
    expect([numbers.length + missedCount, numbers.slice(-50)]).toEqual([350, numbered(50, 300).map(Number)]);
  });
});

describeWithPostgres("in a unit", () => {
  const unit = useUnit({ brokers: 3, stores: ["store-1"], proxy: false });

  test("it follows its container to another broker, through another gateway than the sender's", async () => {
    const [queue] = await unit().createQueues(1);
    const [sending, tailing] = unit().gateways.map(({ connectionString }) => apiFor(connectionString));
    const until = await startTail(tailing!, queue!.name);
    await send(sending!, queue!.name, numbered(10));
    await finish(sending!.stream("purge", { path: queue!.name }, {}));
    expect((await until(10)).bodies).toEqual(numbered(10));
    await unit().nodes.get(queue!.owner).kill();
    for (const body of numbered(20, 10)) await send(sending!, queue!.name, [body]);
    expect(await until(30)).toMatchObject({ bodies: numbered(30), missed: [] });
  });

  test.each(["stop", "kill"])("it misses none that a fast receiver takes across a broker's %s", async (how) => {
    for (const broker of unit().brokers) if (!broker.isRunning) await broker.start();
    await unit().settled();
    const [queue] = await unit().createQueues(1);
    const path = queue!.name;
    const [sending, tailing] = unit().gateways;
    const until = await startTail(apiFor(tailing.connectionString), path);
    const client = new ServiceBusClient(sending.connectionString);
    onTestFinished(() => client.close());
    const [sender, receiver] = [
      client.createSender(path),
      client.createReceiver(path, { receiveMode: "receiveAndDelete" }),
    ];
    let [sent, last] = [0, Number.POSITIVE_INFINITY];
    const sends = async () => {
      while (sent < last)
        await sender.sendMessages(numbered(10, sent).map((body) => text(body))).then(() => (sent += 10));
    };
    const receives = async () => {
      for (let taken = 0; taken < Math.max(last, sent); )
        taken += (await receiver.receiveMessages(100, { maxWaitTimeInMs: 200 })).length;
    };
    const fault = async () => {
      try {
        await until(100);
        await unit().nodes.get(queue!.owner)[how]();
      } finally {
        last = sent + 200;
      }
    };
    await Promise.all([sends(), receives(), fault()]);
    expect(await until(sent)).toMatchObject({ bodies: numbered(sent), missed: [] });
  });

  test("it is given what came and went on a broker that died while it was cut off", async () => {
    const [queue] = await unit().createQueues(1);
    const path = queue!.name;
    const [sending, tailing] = unit().gateways.map(({ connectionString }) => apiFor(connectionString));
    const until = await startTail(tailing!, path);
    const gateway = unit().gateways[1];
    gateway.freeze();
    try {
      await send(sending!, path, numbered(7));
      await finish(sending!.stream("purge", { path }, {}));
      await send(sending!, path, ["kept"]);
      await unit().nodes.get(queue!.owner).kill();
    } finally {
      gateway.thaw();
    }
    expect(await until(8)).toMatchObject({ bodies: [...numbered(7), "kept"], missed: [] });
  });
});
