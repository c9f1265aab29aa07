import { describe, expect, test } from "vitest";
import { type AmqpValue, array, long, stringMap, timestamp } from "../../../src/amqp/codec/values.ts";
import { message } from "../../amqp/support/messages.ts";
import { composite, fieldsOf, nameOf } from "../../amqp/support/wire.ts";
import { ServerProcess, startServer, temporaryDirectory } from "../../support/server.ts";
import { configWith } from "./support/config.ts";
import { useGateway } from "./support/gateway.ts";
import { accepted, inTransaction, Peer, rejectionOf } from "./support/peer.ts";

const gateway = useGateway();

/** A queue whose one message has been received, and a transaction that has done nothing yet. */
async function inProgress({ crossEntity = false } = {}) {
  const [queue, other] = [await gateway.queue(), await gateway.queue()];
  const peer = await gateway.connect();
  await peer.send(queue, "input");
  const session = crossEntity ? peer.session() : undefined;
  const coordinator = await peer.coordinator(session);
  const id = await coordinator.declare();
  const receiver = await peer.receiver(queue, { session });
  const input = await receiver.take();
  const send = async (address: string, text: string, properties = {}) =>
    (await peer.sender(address, { session, properties })).send(message(text), { state: inTransaction(id) });
  const complete = () => receiver.settle(input, inTransaction(id, accepted));
  return { queue, other, peer, coordinator, id, receiver, input, send, complete };
}

describe("within one entity", () => {
  test("a declare is answered with declared, even before any token", async () => {
    const { control } = await (await gateway.connect({ token: null })).coordinator();
    const state = await control(composite("declare"));
    expect([nameOf(state), fieldsOf(state)]).toEqual(["declared", [expect.any(Buffer)]]);
  });

  test("a send and a settlement are answered at once, and take effect together at the commit", async () => {
    const { queue, peer, coordinator, id, receiver, input, send, complete } = await inProgress();
    expect(await send(queue, "output")).toEqual(inTransaction(id, accepted));
    expect(await complete()).toEqual({ settled: false, state: inTransaction(id, accepted) });
    expect(await peer.contents(queue)).toEqual(["input"]);

    expect(await coordinator.commit(id)).toEqual(accepted);
    expect((await receiver.session.disposition(input.id, false)).settled).toBe(true);
    expect(await peer.contents(queue)).toEqual(["output"]);
    expect(rejectionOf(await coordinator.commit(id))?.condition).toBe("amqp:transaction:unknown-id");
  });

  test("after a rollback nothing was sent, and the message is still locked and can be settled on its link", async () => {
    const { queue, peer, coordinator, id, receiver, input, send, complete } = await inProgress();
    await send(queue, "output");
    await complete();
    expect(await coordinator.rollback(id)).toEqual(accepted);
    expect(await peer.contents(queue)).toEqual(["input"]);
    expect(await receiver.settle(input, accepted)).toEqual({ settled: true, state: accepted });
    expect(await peer.contents(queue)).toEqual([]);
  });

  test("a client that settles its side after our answer, as Java does, has settled once", async () => {
    const { queue, peer, coordinator, id, receiver, input, complete } = await inProgress();
    await complete();
    receiver.dispose(input.id, inTransaction(id, accepted), true);
    expect(await coordinator.commit(id)).toEqual(accepted);
    expect(await peer.contents(queue)).toEqual([]);
  });

  test("a lock that is lost before the commit rolls everything back", async () => {
    const { queue, peer, coordinator, id, send, complete } = await inProgress();
    await send(queue, "output");
    await complete();
    await gateway.advance(61_000);
    expect(rejectionOf(await coordinator.commit(id))).toEqual({
      condition: "amqp:transaction:rollback",
      description: expect.stringContaining("lock"),
    });
    expect(await peer.contents(queue)).toEqual(["input"]);
  });

  test("a lock that is already lost is refused at once, and nothing else commits without it", async () => {
    const { queue, peer, coordinator, id, input, send, complete } = await inProgress();
    await gateway.advance(61_000);
    await send(queue, "output");
    const { settled, state } = await complete();
    expect([settled, nameOf(state)]).toEqual([true, "transactionalState"]);
    expect(rejectionOf(state)?.condition).toBe("com.microsoft:message-lock-lost");
    const request = {
      "lock-tokens": [input.deliveryAnnotations["x-opt-lock-token"]!],
      "disposition-status": "completed",
    };
    expect(
      await (await peer.management(queue)).call("update-disposition", request, { state: inTransaction(id) }),
    ).toMatchObject({ status: 410, condition: "com.microsoft:message-lock-lost" });
    expect(rejectionOf(await coordinator.commit(id))?.condition).toBe("amqp:transaction:rollback");
    expect(await peer.contents(queue)).toEqual(["input"]);
  });

  test("so is the state of a session that is not held", async () => {
    const peer = await gateway.connect();
    const node = await peer.management(await gateway.queue({ requiresSession: true }));
    const state = inTransaction(await (await peer.coordinator()).declare());
    const request = { "session-id": "one", "session-state": Buffer.from("new") };
    expect((await node.call("set-session-state", request, { state })).condition).toBe(
      "com.microsoft:session-lock-lost",
    );
  });

  test("a transaction times out two minutes after its first operation", async () => {
    const { queue, peer, coordinator, id, send } = await inProgress();
    await gateway.advance(600_000);
    await send(queue, "first");
    await gateway.advance(60_000);
    expect(rejectionOf(await send(queue, "second"))).toBeNull();
    await gateway.advance(60_000);
    expect(rejectionOf(await send(queue, "third"))?.condition).toBe("amqp:transaction:timeout");
    expect(rejectionOf(await coordinator.commit(id))?.condition).toBe("amqp:transaction:timeout");
    expect(await peer.contents(queue)).toEqual(["input"]);
  });

  test("losing the coordinator rolls back, and an id is good on no other connection", async () => {
    const { queue, peer, coordinator, id, send } = await inProgress();
    await send(queue, "output");
    const stranger = await (await gateway.connect()).coordinator();
    expect(rejectionOf(await stranger.commit(id))?.condition).toBe("amqp:transaction:unknown-id");
    await coordinator.link.detach();
    expect(rejectionOf(await (await peer.coordinator()).commit(id))?.condition).toBe("amqp:transaction:unknown-id");
    expect(await peer.contents(queue)).toEqual(["input"]);
  });

  test("a refusal that the client cannot hear, because it sent settled, keeps the rest from committing", async () => {
    const { queue, peer, coordinator, id, complete } = await inProgress();
    await complete();
    (await peer.sender(queue)).transfer(Buffer.from("malformed"), { settled: true, state: inTransaction(id) });
    expect(rejectionOf(await coordinator.commit(id))?.condition).toBe("amqp:transaction:rollback");
    expect(await peer.contents(queue)).toEqual(["input"]);
  });

  test("management requests are answered before the commit, and a schedule keeps the number that it was given", async () => {
    const { queue, peer, coordinator, id } = await inProgress();
    const node = await peer.management(queue);
    const annotations = { "x-opt-scheduled-enqueue-time": timestamp(gateway.messageTimeMs() + 86_400_000) };
    const schedule = (text: string, state: AmqpValue = null) =>
      node.call("schedule-message", { messages: [stringMap({ message: message(text, { annotations }) })] }, { state });
    const state = inTransaction(id);
    const doomed = await schedule("cancelled");
    expect((await node.call("cancel-scheduled-message", doomed.body, { state })).status).toBe(200);
    expect((await schedule("scheduled", state)).body).toEqual({ "sequence-numbers": array("long", [long(3)]) });
    expect(await peer.contents(queue)).toEqual(["input", "cancelled"]);

    expect(await coordinator.commit(id)).toEqual(accepted);
    expect(await node.peek(2)).toMatchObject([
      { text: "scheduled", annotations: { "x-opt-sequence-number": long(3) } },
    ]);
  });

  test("a connection has at most 1,000 open transactions", async () => {
    const { declare, control, rollback } = await (await gateway.connect()).coordinator();
    const ids = [];
    while (ids.length < 1_000) ids.push(...(await Promise.all(Array.from({ length: 100 }, declare))));
    expect(rejectionOf(await control(composite("declare")))?.condition).toBe("amqp:resource-limit-exceeded");
    await rollback(ids[0]!);
    expect(await declare()).toHaveLength(16);
  });
});

describe("across entities", () => {
  test("a second entity is refused unless the client asked for cross-entity transactions", async () => {
    const { other, send, complete } = await inProgress();
    await complete();
    expect(rejectionOf(await send(other, "output"))?.condition).toBe("amqp:not-allowed");
  });

  test("with links on the coordinator's session, a message moves from one queue to another", async () => {
    const { queue, other, peer, coordinator, id, send, complete } = await inProgress({ crossEntity: true });
    await send(other, "output");
    await complete();
    expect(await peer.contents(other)).toEqual([]);
    expect(await coordinator.commit(id)).toEqual(accepted);
    expect((await (await peer.receiver(other)).take()).text).toBe("output");
    expect(await peer.contents(queue)).toEqual([]);
  });

  test("a send via the entity that is settled on arrives at its destination and nowhere else", async () => {
    const { queue, other, peer, coordinator, id, send, complete } = await inProgress();
    const properties = { "com.microsoft:transfer-destination-address": other };
    expect((await peer.sender(queue, { properties })).properties).toMatchObject(properties);
    await complete();
    await send(queue, "output", properties);
    expect(await coordinator.commit(id)).toEqual(accepted);
    expect((await (await peer.receiver(other)).take()).text).toBe("output");
    expect(await peer.contents(queue)).toEqual([]);
  });

  test("a send via a partitioned entity needs no key, before or after the settlement", async () => {
    const [queue, other] = [await gateway.queue({ enablePartitioning: true }), await gateway.queue()];
    const peer = await gateway.connect();
    await peer.send(queue, "input");
    const coordinator = await peer.coordinator();
    const id = await coordinator.declare();
    const receiver = await peer.receiver(queue);
    const input = await receiver.take();
    const via = (address: string, destination: string) =>
      peer.sender(address, { properties: { "com.microsoft:transfer-destination-address": destination } });
    const [state, staged] = [inTransaction(id), inTransaction(id, accepted)];

    const sender = await via(queue, other);
    expect(await sender.send(message("before"), { state })).toEqual(staged);
    const stray = await (await via(other, queue)).send(message("stray"), { state });
    expect(rejectionOf(stray)?.description).toContain("multiple top-level entities");
    expect(await receiver.settle(input, staged)).toEqual({ settled: false, state: staged });
    expect(await sender.send(message("after"), { state })).toEqual(staged);
    expect(await peer.contents(other)).toEqual([]);

    expect(await coordinator.commit(id)).toEqual(accepted);
    await expect.poll(() => peer.contents(other)).toEqual(["before", "after"]);
    expect(await peer.contents(queue)).toEqual([]);
  });
});

test("transactions are all or nothing when the process is killed in mid-commit", async () => {
  const server = await ServerProcess.start(["--config", configWith(temporaryDirectory(), ["in", "left", "right"])]);
  const inputs = Array.from({ length: 400 }, (_, index) => `input-${index}`);
  await (await Peer.connect(server.port)).send("in", ...inputs);

  const confirmed: string[] = [];
  let inDoubtCount = 0;
  for (const commitsBeforeKill of [5, 40]) {
    const peer = await Peer.connect(server.port);
    const session = peer.session();
    const coordinator = await peer.coordinator(session);
    const senders = [await peer.sender("left", { session }), await peer.sender("right", { session })];
    const receiver = await peer.receiver("in", { session });
    receiver.flow(inputs.length);
    const killAt = confirmed.length + commitsBeforeKill;
    const work = async () => {
      for (;;) {
        const input = await receiver.receive();
        const id = await coordinator.declare();
        await Promise.all(senders.map((sender) => sender.send(message(input.text), { state: inTransaction(id) })));
        await receiver.settle(input, inTransaction(id, accepted));
        inDoubtCount++;
        const committing = coordinator.commit(id);
        if (confirmed.length >= killAt) void server.kill();
        expect(await committing).toEqual(accepted);
        inDoubtCount--;
        confirmed.push(input.text);
      }
    };
    const ends = await Promise.allSettled(Array.from({ length: 12 }, work));
    for (const end of ends) expect(String((end as PromiseRejectedResult).reason)).toContain("The connection closed");
    await server.restart();
  }
  expect(inDoubtCount).toBeGreaterThan(0);

  const peer = await Peer.connect(server.port);
  const remaining = await peer.contents("in");
  const moved = inputs.filter((text) => !remaining.includes(text));
  expect(moved).toEqual(expect.arrayContaining(confirmed));
  for (const target of ["left", "right"]) {
    await expect.poll(async () => (await peer.contents(target)).sort(), { timeout: 30_000 }).toEqual(moved.toSorted());
  }
});

test("a transaction times out by the clock of its own namespace", async () => {
  const server = await startServer({ config: configWith(temporaryDirectory(), ["orders"]) });
  const advance = (name: string) =>
    fetch(`http://localhost:${server.port}/$dev/namespaces/${name}/clock`, {
      method: "POST",
      body: '{"advanceMs": 120000}',
    });
  const peer = await Peer.connect(server.port);
  const id = await (await peer.coordinator()).declare();
  const sender = await peer.sender("orders");
  const send = async () => rejectionOf(await sender.send(message("staged"), { state: inTransaction(id) }));
  await send();
  await advance((await server.createNamespace()).name);
  expect(await send()).toBeNull();
  await advance("default");
  expect((await send())?.condition).toBe("amqp:transaction:timeout");
});
