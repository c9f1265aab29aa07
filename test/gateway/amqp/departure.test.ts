import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { message } from "../../amqp/support/messages.ts";
import { composite, errorOf } from "../../amqp/support/wire.ts";
import { useGateway } from "./support/gateway.ts";
import { accepted, inTransaction, type Peer } from "./support/peer.ts";

const GRACE_MS = 10_000;
const gateway = useGateway();

async function pass(durationMs: number) {
  for (let passedMs = 0; passedMs < durationMs; passedMs += 20) {
    gateway.skip(20);
    await nextTurn();
  }
}

const sendAway = () => void gateway.front.sendClientsAway(GRACE_MS);
const namesHeardBy = ({ wire }: Peer) => wire.history.map(({ name }) => name);

async function expectClosedWithin(durationMs: number, peer: Peer) {
  await pass(durationMs);
  expect((await peer.wire.closeError())?.condition).toBe("amqp:connection:forced");
}

async function queueOf(...bodies: string[]) {
  const queue = await gateway.queue();
  const filler = await gateway.connect();
  await filler.send(queue, ...bodies);
  filler.wire.socket.destroy();
  return queue;
}

async function nextElsewhere(queue: string) {
  const other = await gateway.connect();
  const { text } = await (await other.receiver(queue)).take();
  other.wire.socket.destroy();
  return text;
}

describe("a client that is sent away", () => {
  test("gets no more messages, goes on sending, and is closed when it has settled what it holds", async () => {
    const queue = await queueOf("held", "next");
    const peer = await gateway.connect();
    const [sender, receiver] = [await peer.sender(queue), await peer.receiver(queue)];
    const held = await receiver.take();
    sendAway();
    receiver.flow(5);
    await pass(5_000);
    expect(await sender.send(message("late"))).toEqual(accepted);
    expect(await nextElsewhere(queue)).toBe("next");
    expect(await receiver.settle(held, accepted)).toEqual({ settled: true, state: accepted });
    await expectClosedWithin(100, peer);
  });

  test("is closed when the time is up, and what it holds stays locked for it", async () => {
    const queue = await queueOf("held", "next");
    const peer = await gateway.connect();
    await (await peer.receiver(queue)).take();
    sendAway();
    await expectClosedWithin(GRACE_MS + 100, peer);
    expect(await nextElsewhere(queue)).toBe("next");
  });

  test("can commit its open transaction", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    const [coordinator, sender] = [await peer.coordinator(), await peer.sender(queue)];
    const id = await coordinator.declare();
    sendAway();
    await pass(5_000);
    await sender.send(message("x"), { state: inTransaction(id) });
    expect(await coordinator.commit(id)).toEqual(accepted);
    await expectClosedWithin(100, peer);
  });

  test("has time to read the messages that were deleted as it prefetched them", async () => {
    const queue = await queueOf("one", "two");
    const peer = await gateway.connect();
    const receiver = await peer.receiver(queue, { deletes: true });
    receiver.flow(10);
    await receiver.receive();
    await receiver.receive();
    sendAway();
    await pass(5_000);
    receiver.flow(10);
    await receiver.session.roundTrip();
    await expectClosedWithin(100, peer);
  });

  test("is given no more sessions", async () => {
    const queue = await gateway.queue({ requiresSession: true });
    const peer = await gateway.connect();
    await peer.waitForSession(queue);
    sendAway();
    const other = await gateway.connect();
    await other.send(queue, message("x", { properties: { groupId: "s" } }));
    expect((await (await other.sessionReceiver(queue, "s")).take()).text).toBe("x");
    other.wire.socket.destroy();
    await expectClosedWithin(300, peer);
  });
});

test("the JavaScript SDK is answered what crosses the announcement, and gets no second close", async () => {
  const queue = await gateway.queue();
  const peer = await gateway.connect({ product: "MSJSClient" });
  const sender = await peer.sender(queue);
  const waiting = await peer.waitForSession(await gateway.queue({ requiresSession: true }));
  sendAway();
  await pass(300);
  expect(errorOf((await peer.wire.next("close")).fields[0])?.condition).toBe("amqp:connection:forced");
  await peer.wire.next("open");
  expect((await waiting.refusal())?.condition).toBe("com.microsoft:timeout");
  await pass(5_000);
  expect(await sender.send(message("crossing"))).toEqual(accepted);

  sender.session.write("close", []);
  await sender.session.roundTrip();
  await pass(100);
  await peer.wire.closed;
  expect(namesHeardBy(peer).filter((name) => name === "close")).toHaveLength(1);
});

test("the .NET SDK gets its last answers with the detach, and can then give back what it has prefetched", async () => {
  const queue = await queueOf("done", "crossing", "prefetched");
  const peer = await gateway.connect({ product: "Messaging.ServiceBus" });
  const receiver = await peer.receiver(queue);
  const [done, crossing, prefetched] = [await receiver.take(), await receiver.take(), await receiver.take()];
  sendAway();
  await pass(1_800);
  const other = await gateway.connect();
  const heardCount = peer.wire.history.length;
  receiver.dispose(done.id, accepted);
  await expect.poll(() => other.contents(queue)).toEqual(["crossing", "prefetched"]);
  expect(namesHeardBy(peer).slice(heardCount)).toEqual([]);
  await pass(400);
  await receiver.next("detach");
  expect(namesHeardBy(peer).slice(heardCount)).toEqual(["disposition", "disposition", "detach"]);

  receiver.dispose(crossing.id, accepted);
  receiver.dispose(prefetched.id, composite("released"), true);
  expect(await nextElsewhere(queue)).toBe("prefetched");
  await expectClosedWithin(1_100, peer);
  expect(await other.contents(queue)).toEqual(["crossing", "prefetched"]);
});
