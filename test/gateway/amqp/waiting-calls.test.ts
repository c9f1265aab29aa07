/** A receive call of the JavaScript SDK that is waiting when its connection closes starts again only after 30 seconds. */

import { setImmediate as nextTurn } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";
import { describe, expect, onTestFinished, test } from "vitest";
import { useGateway } from "./support/gateway.ts";
import { accepted, type Peer } from "./support/peer.ts";

const gateway = useGateway();

async function pass(durationMs: number) {
  for (let passedMs = 0; passedMs < durationMs; passedMs += 20) {
    gateway.skip(20);
    await nextTurn();
  }
}

async function fill(queue: string, ...bodies: string[]) {
  const filler = await gateway.connect();
  await filler.send(queue, ...bodies);
  filler.wire.socket.destroy();
}

describe("a loop of the JavaScript SDK with a slow handler has no call cut short", () => {
  /** Without retries, a call that is cut short fails. */
  async function slowLoop(queue: string, count: number) {
    const endpoint = `Endpoint=sb://localhost:${gateway.port};UseDevelopmentEmulator=true`;
    const client = new ServiceBusClient(
      `${endpoint};SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE`,
      {
        retryOptions: { maxRetries: 0 },
      },
    );
    onTestFinished(() => client.close());
    const receiver = client.createReceiver(queue);
    return async (whileHandling = async () => {}) => {
      const messages = await receiver.receiveMessages(count);
      await pass(800);
      await whileHandling();
      for (const message of messages) await receiver.completeMessage(message);
      return messages.length;
    };
  }

  /** The gateway's clock runs no faster than the real one meanwhile. */
  async function sendAway() {
    const ids = gateway.front.connections().map(({ id }) => id);
    const ticking = setInterval(() => gateway.skip(20), 20);
    onTestFinished(() => clearInterval(ticking));
    void gateway.front.sendClientsAway(60_000);
    return () => expect(gateway.front.connections().filter(({ id }) => ids.includes(id))).toEqual([]);
  }

  test.for([1, 3])("when it takes %i at a time from a backlog", async (count) => {
    const queue = await gateway.queue();
    await fill(queue, ..."abcdef");
    const turn = await slowLoop(queue, count);
    let expectGone = () => {};
    await turn(async () => {
      expectGone = await sendAway();
    });
    expect(await turn()).toBe(count);
    expectGone();
  });

  test("when it is waiting for a message that comes after some seconds", async () => {
    const queue = await gateway.queue();
    await fill(queue, "first");
    const turn = await slowLoop(queue, 1);
    await turn();
    const waiting = turn();
    const [expectGone] = await Promise.all([
      sendAway().then(async (check) => {
        await pass(8_000);
        await fill(queue, "second", "third");
        return check;
      }),
      waiting,
    ]);
    expect(await turn()).toBe(1);
    expectGone();
  });
});

describe("a JavaScript client that waits on an empty queue", () => {
  const wasSentAway = ({ wire }: Peer) => wire.history.some(({ name }) => name === "close");

  async function connect() {
    const peer = await gateway.connect({ product: "MSJSClient" });
    onTestFinished(() => void peer.wire.socket.destroy());
    const receiver = await peer.receiver(await gateway.queue());
    receiver.flow(1);
    await receiver.session.roundTrip();
    return { peer, receiver };
  }

  test("is served on until its default call runs out, if the grace is that long", async () => {
    const { peer, receiver } = await connect();
    const busyQueue = await gateway.queue();
    const other = await peer.receiver(busyQueue);
    void gateway.front.sendClientsAway(70_000);
    await pass(55_000);
    await fill(busyQueue, "meanwhile");
    expect((await other.take()).text).toBe("meanwhile");
    expect(wasSentAway(peer)).toBe(false);
    await other.detach();

    await pass(5_000);
    await peer.wire.next("close");
    receiver.session.write("close", []);
    await receiver.session.roundTrip();
    await pass(100);
    receiver.flow(1, true);
    await receiver.next("flow");
    await pass(100);
    await peer.wire.closed;
  });

  test.for([
    ["the grace is too short for that", 10_000, undefined],
    ["the gateway is cut off", 70_000, "Cut off."],
  ] as const)("is sent away soon if %s", async ([, graceMs, fault]) => {
    const { peer } = await connect();
    void gateway.front.sendClientsAway(graceMs, fault);
    await pass(3_500);
    expect((await peer.wire.next("close")).name).toBe("close");
  });

  test("does not hold up for long the settlement of another receiver on its connection", async () => {
    const { peer } = await connect();
    const queue = await gateway.queue();
    const other = await peer.receiver(queue);
    other.flow(1);
    await other.session.roundTrip();
    void gateway.front.sendClientsAway(70_000);
    await fill(queue, "x");
    other.dispose((await other.receive()).id, accepted);
    const elsewhere = await gateway.connect();
    onTestFinished(() => void elsewhere.wire.socket.destroy());
    await expect.poll(() => elsewhere.contents(queue)).toEqual([]);
    expect(other.session.frames("disposition")).toEqual([]);
    await pass(1_100);
    await other.session.next("disposition");
    expect(wasSentAway(peer)).toBe(false);
  });
});

test("a JavaScript handler that settles on two links in turn is answered before its call times out", async () => {
  const peer = await gateway.connect({ product: "MSJSClient" });
  onTestFinished(() => void peer.wire.socket.destroy());
  async function hold() {
    const queue = await gateway.queue();
    await fill(queue, "x");
    const receiver = await peer.receiver(queue);
    receiver.flow(1);
    return { queue, receiver, id: (await receiver.receive()).id };
  }
  const [first] = [await hold(), await hold()];
  void gateway.front.sendClientsAway(120_000);
  await pass(100);
  first.receiver.dispose(first.id, accepted);
  const elsewhere = await gateway.connect();
  onTestFinished(() => void elsewhere.wire.socket.destroy());
  await expect.poll(() => elsewhere.contents(first.queue)).toEqual([]);

  await pass(31_000);
  await first.receiver.session.roundTrip();
  expect(first.receiver.session.frames("disposition")).toHaveLength(1);
  expect(peer.wire.history.map(({ name }) => name)).not.toContain("close");
});
