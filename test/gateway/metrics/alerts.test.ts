import { expect, test } from "vitest";
import { httpStatus, upgradeStatus } from "../../auth/clients.ts";
import { eventually, expectRefusal, MINUTE, takeOne, useBus } from "../../support/bus.ts";
import { sign } from "../../support/secured-server.ts";
import { apiFor } from "../operations/api.ts";

const { server, bus } = useBus();

async function scrape() {
  const lines = (await (await fetch(server.url("/metrics"))).text()).split("\n");
  const samples = lines.map((line) => /^busway_(.*) (\S+)$/.exec(line)).filter((match) => match !== null);
  return new Map(samples.map(([, series, value]) => [series, Number(value)]));
}

/** Gives the series that match and have grown since now, and by how much. */
async function watch(pattern: RegExp) {
  const before = await scrape();
  return async () => {
    const growth = [...(await scrape())].map(([series, value]) => [series, value - (before.get(series) ?? 0)] as const);
    return Object.fromEntries(growth.filter(([series, by]) => pattern.test(series) && by !== 0));
  };
}

test("sends and settlements are timed message by message, and only once somebody has asked for metrics", async () => {
  const queue = await bus.queue();
  await queue.send(1);
  expect((await scrape()).get("send_duration_seconds_count")).toBe(0);

  const growth = await watch(/^(send|settlement)_duration_seconds_(count|sum)/);
  await queue.send(2, 3, 4);
  const receiver = queue.receiver();
  await receiver.completeMessage(await takeOne(receiver));
  await receiver.abandonMessage(await takeOne(receiver));
  expect(await growth()).toEqual({
    send_duration_seconds_count: 3,
    send_duration_seconds_sum: expect.any(Number),
    settlement_duration_seconds_count: 2,
    settlement_duration_seconds_sum: expect.any(Number),
  });
});

test("refusals are counted by front and kind, and only a credential that proves nothing is a failed authentication", async () => {
  const queue = await bus.queue();
  const growth = await watch(/^(refusals|authentication_failures)_total/);
  const wrong = sign({ key: "wrong" });
  await httpStatus(server.port, "POST", `/${queue.name}/messages`, { Authorization: wrong }, "body");
  await httpStatus(server.port, "GET", "/$api/entities", { Authorization: wrong });
  await httpStatus(server.port, "GET", "/$api/entities/missing", {});
  await upgradeStatus(server.port, "/$hc/hc?sb-hc-action=listen", { ServiceBusAuthorization: wrong });
  const narrow = sign({ key: "SAS_KEY_VALUE", path: "other" });
  await upgradeStatus(server.port, "/$hc/hc?sb-hc-action=listen", { ServiceBusAuthorization: narrow });
  await expect(bus.admin.createQueue(queue.name)).rejects.toThrow(/exists/);
  await expectRefusal(bus.client.createSender("missing").sendMessages({ body: 1 }), "MessagingEntityNotFound");
  expect(await growth()).toEqual({
    authentication_failures_total: 3,
    'refusals_total{front="http",kind="unauthorized"}': 1,
    'refusals_total{front="operations",kind="unauthorized"}': 1,
    'refusals_total{front="operations",kind="entityNotFound"}': 1,
    'refusals_total{front="relay",kind="unauthorized"}': 2,
    'refusals_total{front="administration",kind="entityExists"}': 1,
    'refusals_total{front="amqp",kind="entityNotFound"}': 1,
  });
});

test("dead letters are counted by reason, and no reason that a client writes becomes a label", async () => {
  const growth = await watch(/^messages_(dead_lettered|expired)_total/);
  const queue = await bus.queue({ maxDeliveryCount: 1, deadLetteringOnMessageExpiration: true });
  await queue.send(1, 2, { body: 3, timeToLive: MINUTE });
  const receiver = queue.receiver();
  await receiver.abandonMessage(await takeOne(receiver));
  const own = { deadLetterReason: "Order 4711 is bad", deadLetterErrorDescription: "" };
  await receiver.deadLetterMessage(await takeOne(receiver), own);
  await (await bus.queue()).send({ body: "dropped", timeToLive: MINUTE });
  const topic = await bus.topic();
  await topic.subscription({ requiresSession: true });
  await topic.subscription();
  await topic.send("no session");
  await server.advanceClock(2 * MINUTE);
  await eventually(async () =>
    expect(await growth()).toEqual({
      'messages_dead_lettered_total{reason="MaxDeliveryCountExceeded"}': 1,
      'messages_dead_lettered_total{reason="TTLExpiredException"}': 1,
      'messages_dead_lettered_total{reason="Session id is null."}': 1,
      'messages_dead_lettered_total{reason="other"}': 1,
      messages_expired_total: 2,
    }),
  );
});

test("a lock that runs out is lost, and one that is let go is not", async () => {
  const growth = await watch(/^locks_lost_total/);
  const [plain, sessions] = [await bus.queue(), await bus.queue({ requiresSession: true })];
  await plain.send(1);
  await takeOne(plain.receiver());
  await (await sessions.session("let go")).close();
  await sessions.session("held");
  await server.advanceClock(2 * MINUTE);
  await eventually(async () =>
    expect(await growth()).toEqual({ 'locks_lost_total{of="message"}': 1, 'locks_lost_total{of="session"}': 1 }),
  );
});

test("a namespace that is over its rate shows what was delayed and what was refused", async () => {
  const root = apiFor(server.connectionString);
  const api = apiFor((await root.call("createNamespace", { name: "slow" }, {})).connectionString);
  await api.call("createEntity", { path: "q" }, { kind: "queue" });
  await root.call("updateNamespace", { name: "slow" }, { maxOperationsPerSecond: 2 });
  const send = (count: number) => api.call("send", { path: "q" }, { messages: Array(count).fill({ body: "x" }) });
  const growth = await watch(/^throttled_total/);
  await send(3);
  await send(500);
  await expect(send(1)).rejects.toThrow(/throttled/);
  expect(await growth()).toEqual({
    'throttled_total{namespace="slow",outcome="delayed"}': 1,
    'throttled_total{namespace="slow",outcome="refused"}': 1,
  });
});
