import { expect, it } from "vitest";
import { Descriptor } from "../../src/amqp/codec/descriptors.ts";
import { encode } from "../../src/amqp/codec/encode.ts";
import * as amqp from "../../src/amqp/codec/values.ts";
import { bodies, DAY, HOUR, MINUTE, range, take, takeOne } from "../support/bus.ts";
import { runBusway } from "../support/server.ts";
import { bridgeOnce, queuesOn, rawQueue, runBridge, setState, startSide, startTap, stateOf } from "./support.ts";

const startBoth = async () => [await startSide(), await startSide()] as const;

it("keeps every AMQP type, of ids, properties, bodies and footers", async () => {
  const [source, target] = await startBoth();
  await queuesOn(source, target, { maxMessageSizeInKilobytes: 20_480 });
  const section = (code: number, value: amqp.AmqpValue) => encode(amqp.described(code, value));
  const values = {
    ubyte: amqp.ubyte(1),
    short: { type: "short", value: -1 },
    int: amqp.int(1),
    uint: amqp.uint(1),
    long: amqp.long(2n ** 62n + 1n),
    ulong: amqp.ulong(2n ** 64n - 1n),
    float: { type: "float", value: 1 },
    double: amqp.double(1),
    decimal: { type: "decimal128", value: Buffer.alloc(16, 3) },
    char: { type: "char", value: 0x1f68c },
    symbol: amqp.symbol("s"),
    uuid: amqp.uuid(Buffer.alloc(16, 7)),
    time: amqp.timestamp(1),
    span: { type: "described", descriptor: amqp.symbol("com.microsoft:timespan"), value: amqp.long(5) },
    none: null,
  } as const;
  const ids = [amqp.ulong(2n ** 63n), amqp.uuid(Buffer.alloc(16, 9)), Buffer.of(0xff, 0), "text"];
  const tails = [
    [section(Descriptor.amqpValue, amqp.stringMap(values)), section(Descriptor.footer, amqp.symbolMap(values))],
    [section(Descriptor.amqpSequence, Object.values(values)), section(Descriptor.amqpSequence, ["more"])],
    [section(Descriptor.data, Buffer.of(0xff)), section(Descriptor.data, Buffer.alloc(0))],
    [section(Descriptor.data, Buffer.alloc(12 * 1024 * 1024, "many frames"))],
  ].map((body) => Buffer.concat([section(Descriptor.applicationProperties, amqp.stringMap(values)), ...body]));
  const fields = (id: amqp.AmqpValue) => [id, Buffer.from("user"), "to", "subject", "reply", id, amqp.symbol("a/b")];
  const annotation = [amqp.symbol("x-own"), amqp.ushort(3)] as const;
  const raw = rawQueue(source, "orders");
  for (const [index, id] of ids.entries()) {
    const annotations = section(Descriptor.messageAnnotations, { type: "map", entries: [annotation] });
    await raw.send(Buffer.concat([annotations, section(Descriptor.properties, fields(id)), tails[index]]));
  }

  await bridgeOnce(source, target);

  const arrived = await rawQueue(target, "orders").all();
  expect(arrived).toHaveLength(4);
  for (const [index, { bytes }] of arrived.entries()) {
    expect(bytes.subarray(-tails[index].length).equals(tails[index]), `the end of message ${index}`).toBe(true);
    expect(bytes.includes(Buffer.concat(fields(ids[index]).map(encode))), `its fields`).toBe(true);
    expect(bytes.includes(Buffer.concat(annotation.map(encode))), `its annotation`).toBe(true);
  }
});

it("moves each message in its state and with its time left, asks the source only what Azure offers, and counts", async () => {
  const [source, target] = await startBoth();
  const [from, to] = await queuesOn(source, target);
  await from.send("dead", "deferred", "deferred dead letter");
  const receiver = from.receiver();
  const [dead, deferred, both] = await take(receiver, 3);
  await receiver.deadLetterMessage(both);
  await receiver.deferMessage(deferred);
  const deadLetters = from.deadLetters();
  await deadLetters.deferMessage(await takeOne(deadLetters));
  await receiver.deadLetterMessage(dead, { deadLetterReason: "Why", deadLetterErrorDescription: "Because" });
  await from.send({ body: "hour", timeToLive: HOUR }, { body: "year", timeToLive: 365 * DAY }, "for ever");
  await receiver.abandonMessage(await takeOne(receiver));
  const dueAt = new Date(Date.now() + DAY);
  await from.sender.scheduleMessages({ body: "scheduled", timeToLive: HOUR }, dueAt);
  const before = new Map((await from.peekAll()).map((message) => [message.body, message]));
  const tap = await startTap(source);
  let asked = "";
  tap.passes = (chunk, isToServer) => {
    if (isToServer) asked += chunk.toString("latin1");
    return true;
  };

  const startedAtMs = Date.now() - 1;
  const { code, stdout, stderr } = await runBridge(tap, target, "--once");

  expect(code, stderr).toBe(0);
  expect(stdout.split("\n").map((line) => line.split(/ {2,}/).join("|"))).toEqual([
    "ENTITY|ACTIVE|SCHEDULED|DEFERRED|DEAD|STATES|AT SOURCE|AT TARGET",
    "orders|3|1|1|2|0|0|7",
    "Moved 7 messages. The source has 0 left, and the target has 7.",
    "",
  ]);
  expect(stderr).toMatch(/orders: Each deferred message has a new sequence number/);
  expect(asked).toMatch(/com\.microsoft:peek-message/);
  expect(asked).not.toMatch(/busway:|\$api|%24api/);
  const after = new Map((await to.peekAll()).map((message) => [message.body, message]));
  for (const [body, { state, messageId, deliveryCount }] of before)
    expect(after.get(body), body).toMatchObject({ state, messageId, deliveryCount });
  const expiryOf = (message) => message.enqueuedTimeUtc.getTime() + message.timeToLive;
  for (const body of ["hour", "year"]) {
    expect(after.get(body)!.timeToLive).toBeLessThan(expiryOf(before.get(body)) - startedAtMs);
    expect(expiryOf(after.get(body))).toBeGreaterThanOrEqual(expiryOf(before.get(body)));
  }
  expect(after.get("for ever")!.timeToLive).toBe(before.get("for ever")!.timeToLive);
  expect(after.get("scheduled")).toMatchObject({ scheduledEnqueueTimeUtc: dueAt, timeToLive: HOUR });
  const { sequenceNumber, _rawAmqpMessage } = after.get("deferred")!;
  expect(_rawAmqpMessage.messageAnnotations!["x-opt-former-sequence-number"]).toBe(deferred.sequenceNumber!.toNumber());
  expect(bodies(await to.receiver().receiveDeferredMessages(sequenceNumber!))).toEqual(["deferred"]);
  expect(await to.peekAll({ subQueueType: "deadLetter" })).toMatchObject([
    { body: "deferred dead letter", state: "deferred" },
    { body: "dead", state: "active", deadLetterReason: "Why", deadLetterErrorDescription: "Because" },
  ]);
  await target.running.advanceClock(DAY + MINUTE);
  expect(bodies(await to.take(3))).toEqual(["year", "for ever", "scheduled"]);
  const audit = await runBusway([
    "audit",
    "--json",
    "--action",
    "bridge",
    "--connection-string",
    target.connectionString,
  ]);
  expect(audit.stdout.match(/"target": ?"orders"/g)).toHaveLength(1);
});

it("keeps the order and the state of sessions, into a partitioned queue, and leaves a state that differs", async () => {
  const [source, target] = await startBoth();
  const from = await source.queue({ requiresSession: true }, "orders");
  const to = await target.queue({ requiresSession: true, enablePartitioning: true }, "orders");
  await from.send({ body: "deferred", sessionId: "s0" });
  const session = await from.session("s0");
  await session.deferMessage(await takeOne(session));
  await session.close();
  await from.send(...range(600).map((body) => ({ body, sessionId: `s${body % 20}` })));
  for (const id of ["s1", "idle", "both"]) await setState(from, id, `state of ${id}`);
  await setState(to, "both", "newer");

  const { entities } = await bridgeOnce(source, target, [], 2);

  expect(entities).toMatchObject([{ moved: { active: 600, deferred: 1, sessionStates: 2 }, atSource: 0 }]);
  expect(entities[0].problems).toEqual([
    "The state of the session 'both' stays, because the target has another for it.",
  ]);
  const arrived = (await to.peekAll()).filter(({ state }) => state === "active");
  for (const id of range(20))
    expect(bodies(arrived.filter(({ sessionId }) => sessionId === `s${id}`))).toEqual(
      range(30).map((n) => 20 * n + id),
    );
  const states = (queue) => Promise.all(["s1", "idle", "both"].map((id) => stateOf(queue, id)));
  expect(await states(to)).toEqual(["state of s1", "state of idle", "newer"]);
  expect(await states(from)).toEqual([null, null, "state of both"]);
});

it("gives a subscription's backlog to that subscription alone, past its rules and duplicate detection", async () => {
  const [source, target] = await startBoth();
  const topic = await source.topic({}, "events");
  const [first] = [await topic.subscription({}, "first"), await topic.subscription({}, "second")];
  const copy = await target.topic({ requiresDuplicateDetection: true }, "events");
  const rule = { name: "none", filter: { sqlExpression: "1=0" } };
  const [to, other] = [
    await copy.subscription({ defaultRuleOptions: rule }, "first"),
    await copy.subscription({}, "second"),
  ];
  await topic.send(...range(3).map((body) => ({ body, messageId: "same" })));
  await topic.sender.scheduleMessages({ body: "later" }, new Date(Date.now() + HOUR));
  const receiver = first.receiver();
  await receiver.deadLetterMessage(await takeOne(receiver));

  await bridgeOnce(source, target, ["EVENTS/subscriptions/first"]);
  expect(bodies(await to.peekAll())).toEqual([1, 2]);
  expect(bodies(await to.peekAll({ subQueueType: "deadLetter" }))).toEqual([0]);
  await copy.send({ body: "repeated by its sender", messageId: "same" });
  expect(await other.peekAll()).toEqual([]);

  await bridgeOnce(source, target, ["events"]);
  expect(await copy.counts()).toMatchObject({ scheduledMessageCount: 1 });
  await target.running.advanceClock(HOUR);
  expect(bodies(await other.take(4))).toEqual([0, 1, 2, "later"]);
  expect(bodies(await to.peekAll())).toEqual([1, 2]);
});

it("leaves what the target refuses or lacks, uncounted, moves the rest, and says what it changed", async () => {
  const [source, target] = await startBoth();
  const from = await source.queue({ maxMessageSizeInKilobytes: 2048 }, "orders");
  const to = await target.queue({ requiresSession: true, defaultMessageTimeToLive: "PT1H" }, "renamed");
  await from.send({ body: 1, sessionId: "s" }, { body: "no session", messageId: "bad" }, { body: 2, sessionId: "s" });
  await (await source.queue({}, "missing")).send("stays");
  const ordered = await source.queue({ requiresSession: true, maxMessageSizeInKilobytes: 2048 }, "ordered");
  const small = await target.queue({ requiresSession: true, maxMessageSizeInKilobytes: 1024 }, "ordered");
  for (const body of ["before", "x".repeat(1_500_000), "after"]) await ordered.send({ body, sessionId: "s" });

  const { entities } = await bridgeOnce(source, target, ["orders=renamed", "missing", "ordered"], 2);

  expect(entities).toMatchObject([
    {
      atSource: 1,
      atTarget: 2,
      problems: [expect.stringMatching(/refuses message 2 \('bad'\).*requires sessions/)],
      changes: [expect.stringMatching(/expire sooner/)],
    },
    { atSource: 1, atTarget: null, problems: ["The target has no 'missing'. Copy the entities first."] },
    { atSource: 2, problems: [expect.stringMatching(/rest of the session 's'.*larger than the 1024 KB/)] },
  ]);
  expect(bodies(await to.peekAll())).toEqual([1, 2]);
  expect(bodies(await small.peekAll())).toEqual(["before"]);
  expect(await takeOne(from.receiver())).toMatchObject({ body: "no session", deliveryCount: 0 });
});

it("names what is wrong with its arguments, and never prints a key", async () => {
  const [source, target] = await startBoth();
  await queuesOn(source, target);
  const wrongKey = { connectionString: target.connectionStringFor("RootManageSharedAccessKey", "secret") };
  for (const [to, entity, error] of [
    [source, "orders", /'orders' is both a source and a target/],
    [target, "odrers", /The source has no queue, topic or subscription 'odrers'/],
    [target, "orders/$DeadLetterQueue", /Dead letters go with their entity/],
    [{ connectionString: "SharedAccessKey=secret" }, "orders", /^error: --to: .* needs an endpoint/],
    [wrongKey, "orders", /^error: --to: /],
  ] as const) {
    const { code, stderr } = await runBridge(source, to, "--once", entity);
    expect([code, stderr]).toEqual([1, expect.stringMatching(error)]);
    expect(stderr).not.toContain("secret");
  }
});

it("follows what the source forwards, moves its transfer dead letters, and passes over an empty entity that it cannot move", async () => {
  const [source, target] = await startBoth();
  const [, to] = await queuesOn(source, target);
  const [front, copy] = await queuesOn(
    source,
    target,
    { forwardTo: "orders", forwardDeadLetteredMessagesTo: "orders" },
    "front",
  );
  await front.send("forwarded");
  await front.sender.scheduleMessages({ body: "later" }, new Date(Date.now() + HOUR));
  await source.queue({ requiresSession: true }, "strict");
  const stuck = await source.queue({ forwardTo: "strict", forwardDeadLetteredMessagesTo: "strict" }, "stuck");
  const unstuck = await target.queue({}, "stuck");
  await stuck.send("has no session");
  await stuck.expectCounts({ transferDeadLetterMessageCount: 1 });
  await source.queue({ status: "Disabled" }, "unused");

  const { stderr } = await bridgeOnce(source, target, ["front", "orders", "stuck", "unused"]);

  expect(stderr).toMatch(/unused: It is empty, but could not be moved/);
  expect(bodies(await to.peekAll())).toEqual(["forwarded"]);
  expect(await copy.counts()).toMatchObject({ scheduledMessageCount: 1 });
  expect(bodies(await unstuck.peekAll({ subQueueType: "transferDeadLetter" }))).toEqual(["has no session"]);
});
