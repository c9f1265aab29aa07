/** A namespace's rate and size, as its clients meet them on each front. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { BodyOf } from "../../../src/api/types.ts";
import { tokenFor } from "../../../src/auth/client-token.ts";
import { parseConnectionString } from "../../../src/auth/connection-string.ts";
import { Bus, bodies, expectRefusal, range, take, takeOne, uniqueName } from "../../support/bus.ts";
import { runBusway, temporaryDirectory, useServer } from "../../support/server.ts";
import { apiFor, finish } from "./api.ts";

const server = useServer();
const THROTTLED = /being throttled\. Error code: 50009/;
const FULL = /maximum size of the namespace/;
const LARGE = { body: Buffer.alloc(200_000) };

async function setUp(limits: BodyOf<"updateNamespace"> = {}) {
  const unit = apiFor(server.connectionString);
  const name = uniqueName("ns");
  const { connectionString } = await unit.call("createNamespace", { name }, limits);
  const bus = new Bus({ connectionString });
  onTestFinished(async () => {
    await bus.close();
    await unit.call("deleteNamespace", { name });
  });
  const authorization = (await tokenFor(parseConnectionString(connectionString), "", Date.now()))!;
  return {
    name,
    bus,
    connectionString,
    api: apiFor(connectionString),
    limit: (patch: BodyOf<"updateNamespace">) => unit.call("updateNamespace", { name }, patch),
    http: (method: string, path: string, body?: Buffer) =>
      fetch(server.url(path), { method, body, headers: { authorization } }),
  };
}

test("limits are off by default, and are set, kept and taken off by the command line", async () => {
  const name = uniqueName("ns");
  const namespace = async (...args: string[]) => {
    const env = { BUSWAY_CONNECTION_STRING: server.connectionString };
    const { code, stdout, stderr } = await runBusway(["namespace", ...args, "--json"], { env });
    if (code !== 0) return stderr;
    const { maxOperationsPerSecond, maxSizeInMegabytes } = JSON.parse(stdout);
    return [maxOperationsPerSecond, maxSizeInMegabytes];
  };
  expect(await namespace("create", name, "--max-size-mb", "5")).toEqual([null, 5]);
  expect(await namespace("update", name, "--max-operations-per-second", "100")).toEqual([100, 5]);
  expect(await namespace("update", name, "--max-size-mb", "none")).toEqual([100, null]);
  expect(await namespace("update", name, "--max-size-mb", "0")).toMatch(/a whole number from 1, or none/);
  expect(await namespace("update", name, "--max-size-mb", "9000000000")).toMatch(/from 1 to 1000000000/);
  await apiFor(server.connectionString).call("deleteNamespace", { name });
});

test("a namespace's own root key can read its limits and cannot change them", async () => {
  const { name, api } = await setUp({ maxOperationsPerSecond: 7 });
  await expect(api.call("updateNamespace", { name }, { maxOperationsPerSecond: null })).rejects.toMatchObject({
    code: "unauthorized",
  });
  expect(await api.call("getOwnNamespace", {})).toMatchObject({ maxOperationsPerSecond: 7, maxSizeInMegabytes: null });
});

describe("over the rate", () => {
  test("every front says so and stores nothing, while settlements, renewals and other namespaces go on", async () => {
    const [{ bus, api, limit, http }, neighbour] = await Promise.all([setUp(), setUp()]);
    const queue = await bus.queue();
    const path = queue.name;
    await queue.send("first", "second");
    const receiver = queue.receiver();
    const [first, second] = await take(receiver, 2);
    await limit({ maxOperationsPerSecond: 1 });
    await queue.send(...range(500));

    await expectRefusal(queue.send("refused"), "ServiceBusy", THROTTLED);
    await expectRefusal(queue.sender.scheduleMessages({ body: "refused" }, new Date()), "ServiceBusy", THROTTLED);
    await expectRefusal(receiver.peekMessages(1), "ServiceBusy", THROTTLED);
    await expect(bus.admin.getQueue(path)).rejects.toMatchObject({ code: "ServerBusyError" });
    await expect(api.call("receive", { path }, { waitMs: 0 })).rejects.toThrow(THROTTLED);
    for (const response of [
      await http("POST", `/${path}/messages`, Buffer.from("refused")),
      await http("POST", `/${path}/messages/head?timeout=0`),
    ]) {
      expect([response.status, await response.text()]).toEqual([503, expect.stringMatching(THROTTLED)]);
    }

    await receiver.renewMessageLock(first);
    await receiver.completeMessage(first);
    await receiver.deadLetterMessage(second);
    await (await neighbour.bus.queue()).send(...range(100));
    await limit({ maxOperationsPerSecond: null });
    expect(bodies(await queue.peekAll())).toEqual(range(500));
  });

  test("the SDK's retries bring every message through once, and a receiver sees no error", async () => {
    const { bus, limit } = await setUp();
    const queue = await bus.queue();
    await limit({ maxOperationsPerSecond: 100 });
    const outcomes = await Promise.allSettled(range(600).map(() => queue.send("unretried")));
    const accepted = outcomes.filter(({ status }) => status === "fulfilled").length;
    expect(accepted).toBeLessThan(600);

    await limit({ maxOperationsPerSecond: 200 });
    const sender = bus.newClient({ retryOptions: { maxRetries: 100, retryDelayInMs: 200 } }).createSender(queue.name);
    await Promise.all(range(600).map((body) => sender.sendMessages({ body })));
    await limit({ maxOperationsPerSecond: 400 });
    const received = bodies(await queue.take(accepted + 600)).filter((body) => body !== "unretried");
    expect(received.sort((a, b) => a - b)).toEqual(range(600));
  });

  test("an import slows down and finishes", async () => {
    const { bus, api, limit, connectionString } = await setUp();
    const queue = await bus.queue();
    const lines = Buffer.from(
      range(501)
        .map((index) => `${JSON.stringify({ body: `${index}` })}\n`)
        .join(""),
    );
    const file = join(temporaryDirectory(), "messages.jsonl");
    writeFileSync(file, lines);
    await limit({ maxOperationsPerSecond: 150 });
    const { code, stderr } = await runBusway(["import", queue.name, file, "--connection-string", connectionString]);
    expect(code, stderr).toBe(0);
    await limit({ maxOperationsPerSecond: 151 });
    expect(await finish(api.stream("importMessages", { path: queue.name }, lines))).toMatchObject({ changed: 501 });
  });
});

describe("over the size", () => {
  /** Sends to each in turn until one refuses, and says how many were taken. */
  async function fill(targets: ReadonlyArray<{ send(message: typeof LARGE): Promise<void> }>) {
    for (let count = 0; count < 100; count++) {
      const sent = targets[count % targets.length]!.send(LARGE);
      if (
        await sent.then(
          () => true,
          () => false,
        )
      )
        continue;
      await expectRefusal(sent, "QuotaExceeded", FULL);
      return count;
    }
    return expect.unreachable("The namespace never became full.");
  }

  test("all entities count together, on every front, and receiving or deleting makes room", async () => {
    const [{ bus, api, limit, http }, neighbour] = await Promise.all([setUp({ maxSizeInMegabytes: 2 }), setUp()]);
    const queues = await Promise.all([{}, {}, { enablePartitioning: true }].map((options) => bus.queue(options)));
    const [first, second] = queues;
    expect(await fill(queues)).toBe(10);
    await expectRefusal(first.sender.scheduleMessages(LARGE, new Date()), "QuotaExceeded", FULL);
    expect((await http("POST", `/${first.name}/messages`, LARGE.body)).status).toBe(403);
    const messages = [{ body: "x".repeat(200_000) }];
    await expect(api.call("send", { path: first.name }, { messages })).rejects.toThrow(FULL);
    await (await neighbour.bus.queue()).send(LARGE);

    const receiver = first.receiver();
    await receiver.abandonMessage(await takeOne(receiver), { note: "x".repeat(1_000) });
    for (const message of await take(receiver, 2)) await receiver.completeMessage(message);
    await first.send(LARGE);
    await bus.admin.deleteQueue(second.name);
    await first.send(LARGE);
    await fill([first]);
    await limit({ maxSizeInMegabytes: null });
    await first.send(LARGE);
  });

  test("a limit that is set later counts what is there, and each subscription's copy counts", async () => {
    const { bus, limit } = await setUp();
    const topic = await bus.topic();
    await Promise.all(range(4).map(() => topic.subscription()));
    await topic.send(LARGE);
    await limit({ maxSizeInMegabytes: 2 });
    expect(await fill([topic])).toBe(1);
  });

  test("what was accepted is still forwarded", async () => {
    const { bus, limit } = await setUp();
    const [source, target] = await Promise.all([bus.queue(), bus.queue()]);
    for (const _ of range(8)) await source.send(LARGE);
    await limit({ maxSizeInMegabytes: 1 });
    await expectRefusal(source.send(LARGE), "QuotaExceeded", FULL);
    await source.update({ forwardTo: target.name });
    await target.expectCounts({ activeMessageCount: 8 });
  });

  test("forwarding to a topic multiplies messages up to twice the limit, and then dead-letters them", async () => {
    const { bus } = await setUp({ maxSizeInMegabytes: 2 });
    const [source, topic] = await Promise.all([bus.queue(), bus.topic()]);
    const [subscription] = await Promise.all(range(7).map(() => topic.subscription()));
    for (const _ of range(5)) await source.send(LARGE);
    await source.update({ forwardTo: topic.name });
    await subscription!.expectCounts({ activeMessageCount: 2 });
    await source.expectCounts({ activeMessageCount: 0, deadLetterMessageCount: 3 });
  });
});
