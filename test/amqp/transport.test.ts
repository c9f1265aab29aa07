/** A connection on a stream in memory, whose turns of the event loop the test takes one at a time. */
import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { uint } from "../../src/amqp/codec/values.ts";
import type { Writer } from "../../src/amqp/codec/writer.ts";
import { Connection } from "../../src/amqp/connection.ts";
import { ACCEPTED } from "../../src/amqp/delivery-state.ts";
import { type IncomingDelivery, IncomingLink } from "../../src/amqp/incoming-link.ts";
import { InputShares } from "../../src/amqp/input-shares.ts";
import { OutgoingDelivery, type OutgoingLink } from "../../src/amqp/outgoing-link.ts";
import { AMQP_HEADER, frame } from "./support/wire.ts";

const ignore = () => {};

async function open(shares = new InputShares(2 ** 30), owner = "tenant") {
  const deferred: Array<() => void> = [];
  const seen = { writeCount: 0, deliveries: [] as IncomingDelivery[], discards: [] as string[] };
  let outgoing!: OutgoingLink;
  const stream = new Duplex({
    read: ignore,
    write(_chunk, _encoding, done) {
      seen.writeCount++;
      done();
    },
  });
  const scheduler = {
    steadyClock: { nowMs: () => 0, after: () => ({ cancel: ignore }) },
    defer: (callback: () => void) => void deferred.push(callback),
  };
  const options = { scheduler, shares, containerId: "test", properties: {}, saslMechanisms: [] };
  const connection = new Connection(stream, options, {
    authenticate: async () => true,
    opened: ignore,
    closed: (error, cause) => expect.unreachable(`closed: ${error?.description} ${cause}`),
    linkRequested(link) {
      if (link instanceof IncomingLink) {
        const handler = {
          message: (delivery: IncomingDelivery) => void seen.deliveries.push(delivery),
          discarded: (_: IncomingDelivery, reason: string) => void seen.discards.push(reason),
        };
        link.accept(handler, { maxMessageBytes: 2 ** 20, window: 100_000 });
      } else {
        outgoing = link;
        link.accept({ roomChanged: ignore, drain: ignore }, {});
      }
    },
  });
  connection.trust(owner);
  const turn = () => {
    for (const callback of deferred.splice(0)) callback();
  };
  const receive = (...frames: Buffer[]) => {
    stream.push(Buffer.concat(frames));
    return setImmediate();
  };
  const settleDown = () => {
    while (deferred.length > 0) turn();
  };
  const many = uint(1_000_000);
  await receive(
    AMQP_HEADER,
    frame("open", ["peer"]),
    frame("begin", [null, uint(0), many, many]),
    frame("attach", ["in", uint(0), false]),
    frame("attach", ["out", uint(1), true]),
    frame("flow", [uint(0), many, uint(0), many, uint(1), uint(0), many]),
  );
  settleDown();
  return { seen, outgoing, turn, receive, settleDown };
}

const transfer = (id: number, sizeBytes: number, more = false) =>
  frame("transfer", [uint(0), uint(id), null, null, false, more], 0, Buffer.alloc(sizeBytes));
const transfers = (count: number, sizeBytes: number) =>
  Array.from({ length: count }, (_, id) => transfer(id, sizeBytes));

test("however much has arrived, a connection reads only its share of each turn", async () => {
  const { seen, turn, receive, settleDown } = await open();
  await receive(...transfers(5_000, 1));
  expect(seen.deliveries).toHaveLength(384);
  turn();
  expect(seen.deliveries).toHaveLength(768);
  settleDown();
  expect(seen.deliveries).toHaveLength(5_000);
});

test("all the answers of one turn leave in one write", async () => {
  const { seen, receive, settleDown } = await open();
  await receive(...transfers(100, 1));
  seen.writeCount = 0;
  for (const delivery of seen.deliveries.toReversed()) delivery.settle(ACCEPTED);
  settleDown();
  expect(seen.writeCount).toBe(1);
});

test("reading stops while 32 MiB is unanswered, and goes on as it is answered", async () => {
  const { seen, receive, settleDown } = await open();
  await receive(...transfers(1_100, 32 * 1024 - 256));
  settleDown();
  expect(seen.deliveries).toHaveLength(1_024);
  seen.deliveries[0]!.settle(ACCEPTED);
  settleDown();
  expect(seen.deliveries).toHaveLength(1_025);
});

test("connections share one allowance for unfinished messages", async () => {
  const shared = new InputShares(1_000);
  const [first, second] = [await open(shared), await open(shared)];
  await first.receive(transfer(0, 600, true));
  await second.receive(transfer(0, 600, true), transfer(0, 1));
  expect(second.seen.discards).toEqual(["noRoom"]);
  await first.receive(transfer(0, 1));
  await second.receive(transfer(1, 600, true), transfer(1, 1));
  expect([first.seen.deliveries.length, second.seen.deliveries.length]).toEqual([1, 1]);
});

test("an owner that has all that it may have of that allowance leaves room for another", async () => {
  const shared = new InputShares(8_000);
  const [greedy, other] = [await open(shared, "greedy"), await open(shared, "other")];
  await greedy.receive(transfer(0, 7_000, true));
  await other.receive(transfer(0, 800, true), transfer(0, 1));
  await greedy.receive(transfer(0, 1, true), transfer(0, 1));
  expect([greedy.seen.discards, other.seen.discards]).toEqual([["noRoom"], []]);
  expect(shared.heldBytes.total).toBe(0);
});

test("an owner's connections divide one turn between them, and another owner has a turn of its own", async () => {
  const shared = new InputShares(2 ** 30);
  const peers = [];
  for (const owner of ["many", "many", "many", "many", "one"]) peers.push(await open(shared, owner));
  for (const { receive } of peers) await receive(...transfers(5_000, 1));
  const readInTurn = peers.map(({ seen, turn }) => {
    const before = seen.deliveries.length;
    turn();
    return seen.deliveries.length - before;
  });
  expect(readInTurn).toEqual([96, 96, 96, 96, 384]);
});

test("an owner's connections share the 32 MiB, and one with little unanswered is still read", async () => {
  const shared = new InputShares(2 ** 30);
  const flood = transfers(1_100, 32 * 1024 - 256);
  const peers = [];
  for (const owner of ["many", "many", "many", "one"]) peers.push(await open(shared, owner));
  const [first, second, modest, other] = peers;
  for (const [peer, frames] of [
    [first, flood],
    [second, flood],
    [modest, transfers(5, 1)],
    [other, flood],
  ] as const) {
    await peer.receive(...frames);
    peer.settleDown();
  }
  expect(peers.map(({ seen }) => seen.deliveries.length)).toEqual([1_024, 512, 5, 1_024]);

  // What one of them no longer uses is there for the others.
  for (const delivery of first.seen.deliveries.slice(0, 700)) delivery.settle(ACCEPTED);
  first.settleDown();
  expect(first.seen.deliveries).toHaveLength(1_100);
  for (const delivery of second.seen.deliveries.slice(0, 10)) delivery.settle(ACCEPTED);
  second.settleDown();
  expect(second.seen.deliveries.length - 10 + 400).toBe(1_024);
});

test("a peer that never settles has its oldest deliveries settled for it", async () => {
  const empty = Buffer.alloc(0);
  class Blank extends OutgoingDelivery {
    writeTag(writer: Writer) {
      writer.binary(empty);
    }
    writeMessage() {
      return empty;
    }
    decided() {}
    undelivered() {}
  }
  const { outgoing, settleDown } = await open();
  const deliveries = Array.from({ length: 250_001 }, () => new Blank(outgoing));
  for (const delivery of deliveries) {
    outgoing.send(delivery);
    if (outgoing.isBackedUp) settleDown();
  }
  expect(outgoing.unsettledCount).toBe(249_001);
  expect(deliveries.findIndex(({ isSettled }) => !isSettled)).toBe(1_000);
});
