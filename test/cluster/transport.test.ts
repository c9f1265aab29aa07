import { deepStrictEqual } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { afterEach, describe, expect, test } from "vitest";
import { FrameReader } from "../../src/cluster/peers/frame-reader.ts";
import { FrameWriter } from "../../src/cluster/peers/frame-writer.ts";
import { FRAME_TYPES, laneOf, PeerProtocolError } from "../../src/cluster/peers/frames.ts";
import type { PeerMessage } from "../../src/cluster/peers/messages.ts";
import { TlsTransport } from "../../src/cluster/peers/tls-transport.ts";
import type { StoredMessage } from "../../src/model/commands.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";

const entity = { namespace: "default", entityId: "orders", version: 1, fragment: 0 };

function send(container: number, number: number, ...messages: Buffer[]): PeerMessage & { kind: "command" } {
  const command = { kind: "send", entity, messages } as const;
  return { kind: "command", container, senderId: "sender", number, confirmed: 0, command };
}

/** As for a reader that keeps up. */
function framesOf(writer: FrameWriter, most = Number.POSITIVE_INFINITY) {
  const frames: Buffer[] = [];
  while (frames.length < most) {
    const frame = writer.next();
    if (frame === null) break;
    frames.push(Buffer.concat(frame));
    if (frame[0]![1] === FRAME_TYPES.piece) writer.credit(frame[1]!.length);
  }
  return frames;
}

function encode(messages: PeerMessage[]) {
  const writer = new FrameWriter();
  for (const message of messages) writer.add(message);
  return Buffer.concat(framesOf(writer));
}

function decode(bytes: Buffer, chunkBytes = bytes.length) {
  const messages: PeerMessage[] = [];
  const reader = new FrameReader((message) => messages.push(message), new FrameWriter());
  for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
    reader.push(bytes.subarray(offset, offset + chunkBytes));
  }
  return messages;
}

describe("peer frames", () => {
  test("each container's messages arrive whole and in order, however they are sized, timed and split", () => {
    const noise = randomBytes(700_000);
    const step = fc.record({
      container: fc.nat(2),
      sizes: fc.array(fc.constantFrom(0, 10, 40_000, 200_000, 262_144, 600_000), { maxLength: 3 }),
      framesTaken: fc.nat(2),
    });
    const property = fc.property(
      fc.array(step, { maxLength: 12 }),
      fc.integer({ min: 500, max: 90_000 }),
      (steps, split) => {
        const writer = new FrameWriter();
        const sent: PeerMessage[] = [];
        const frames = steps.flatMap(({ container, sizes, framesTaken }, index) => {
          sent.push(send(container, index, ...sizes.map((size) => noise.subarray(index, index + size))));
          writer.add(sent[index]!);
          return framesOf(writer, framesTaken);
        });
        const received = decode(Buffer.concat([...frames, ...framesOf(writer)]), split);
        const byLane = (messages: PeerMessage[]) => messages.toSorted((a, b) => laneOf(a) - laneOf(b));
        deepStrictEqual(byLane(received), byLane(sent));
      },
    );
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("heartbeats and other containers overtake a large message", () => {
    const received = decode(encode([send(1, 1, Buffer.alloc(5_000_000)), send(1, 2), send(2, 1), { kind: "ping" }]));
    expect(received.map((message) => `${laneOf(message)} ${"number" in message ? message.number : ""}`)).toEqual([
      "3 1",
      "0 ",
      "2 1",
      "2 2",
    ]);
  });

  test("a large push holds back only its own demand, and the container's last word", () => {
    const from = { container: 1, epoch: 1 };
    const push = (demandId: number, size: number): PeerMessage => {
      return { ...from, kind: "push", demandId, messages: [{ bytes: randomBytes(size) } as StoredMessage] };
    };
    const sent: PeerMessage[] = [
      push(1, 5_000_000),
      { ...from, kind: "drained", demandId: 1 },
      push(2, 600_000),
      push(2, 10),
      { ...from, kind: "reply", senderId: "sender", number: 1, result: { ok: true, value: null } },
      { kind: "notServing", container: 1 },
      push(3, 10),
    ];
    const received = decode(encode(sent));
    const places = received.map((message) => sent.findIndex((each) => isDeepStrictEqual(each, message)));
    expect(places).toEqual([4, 2, 3, 0, 1, 5, 6]);
  });

  test("bytes sent ahead hold up nothing and travel once, and are let go of if their command is called off", () => {
    const writer = new FrameWriter();
    const [large, calledOff] = [send(1, 2, randomBytes(2_000_000)), send(1, 0, randomBytes(3_000_000))];
    writer.addAhead(large.command, () => {
      writer.add(large);
      writer.add(send(1, 3));
    });
    writer.addAhead(calledOff.command, () => {});
    writer.add(send(1, 1));
    const bytes = Buffer.concat(framesOf(writer));
    deepStrictEqual(decode(bytes), [send(1, 1), large, send(1, 3), { kind: "ping" }]);
    expect(bytes.length).toBeLessThan(5_010_000);
  });

  test("under 1 MiB of a large message is ever ahead of a small one, even with large ones going both ways", () => {
    const [here, there] = [new FrameWriter(), new FrameWriter()];
    const heard: PeerMessage[][] = [[], []];
    const readers = [there, here].map((writer, side) => new FrameReader((each) => heard[side]!.push(each), writer));
    const large = send(1, 1, randomBytes(3_000_000));
    here.add(large);
    there.add(large);
    for (let trips = 0; trips < 20; trips++) {
      for (const [side, writer] of [here, there].entries()) {
        const parts: Buffer[] = [];
        for (let frame = writer.next(); frame !== null; frame = writer.next()) parts.push(...frame);
        const bytes = Buffer.concat(parts);
        expect(bytes.length).toBeLessThan(1024 * 1024);
        readers[side]!.push(bytes);
      }
    }
    deepStrictEqual(heard, [[large], [large]]);
  });

  test("a connection that has carried thousands of shapes of payload still carries each exactly", () => {
    const writer = new FrameWriter();
    const sent = Array.from({ length: 3_000 }, (_, id): PeerMessage => {
      const payload = { [`key ${id % 700}`]: id, nested: { [`n${id % 90}`]: [null, 2 ** 47 + id, "é"] } };
      return { kind: "call", id, topic: "test", payload };
    });
    const frames = sent.flatMap((message, index) => {
      writer.add(message);
      return index % 7 === 0 || index > 2_000 ? framesOf(writer) : [];
    });
    deepStrictEqual(decode(Buffer.concat(frames)), sent);
  });

  test("a frame of a newer version, or past the limit, is refused by its header", () => {
    expect(() => decode(Buffer.from([2, 1, 0, 0, 0, 1]))).toThrow("writes version 2, and this one reads 1");
    expect(() => decode(Buffer.from([1, 1, 0x7f, 0, 0, 0]))).toThrow("exceeds the limit");
  });

  test("damaged frames yield messages or a protocol error, and nothing else", () => {
    const small = encode([send(1, 1, Buffer.from("hello")), { kind: "ping" }, send(2, 1), send(2, 2)]);
    const large = encode([send(1, 1, Buffer.alloc(300_000))]);
    const edit = fc.tuple(fc.integer({ min: -150, max: 150 }), fc.nat(255));
    const property = fc.property(
      fc.constantFrom(small, small, large),
      fc.array(edit, { minLength: 1 }),
      (valid, edits) => {
        const bytes = Buffer.from(valid);
        for (const [offset, value] of edits) bytes[(offset + bytes.length) % bytes.length] = value;
        try {
          for (const message of decode(bytes)) expect(message.kind).toBeTypeOf("string");
        } catch (error) {
          expect(error).toBeInstanceOf(PeerProtocolError);
        }
      },
    );
    fc.assert(property, { seed: 2, numRuns: 3_000 });
  });

  test("a list that claims billions of items is refused without making them", () => {
    for (const marker of [0xdd, 0xdf, 0xc6, 0xdb]) {
      expect(() => decode(Buffer.from([1, 1, 0, 0, 0, 5, marker, 0xff, 0xff, 0xff, 0xf0]))).toThrow(PeerProtocolError);
    }
  });
});

describe("the peer transport", () => {
  const transports: TlsTransport[] = [];
  afterEach(() => Promise.all(transports.splice(0).map((transport) => transport.close())));

  function listener() {
    const seen = { messages: [] as PeerMessage[], closed: false };
    return Object.assign(seen, {
      listener: {
        message: (message: PeerMessage) => seen.messages.push(message),
        heard() {},
        closed: () => Object.assign(seen, { closed: true }),
      },
    });
  }

  async function node(key: Buffer, advertisedAddress: string | null = null) {
    const transport = new TlsTransport({ runtime: new SystemRuntime(), host: "127.0.0.1", port: 0, advertisedAddress });
    transports.push(transport);
    const inbox = listener();
    const address = await transport.listen(
      key,
      (connection) => {
        connection.send({ kind: "ping" });
        return inbox.listener;
      },
      () => null,
    );
    return { transport, address, inbox };
  }

  test("nodes with the same key talk both ways, and a 100 MB message holds up no other container", async () => {
    const key = randomBytes(32);
    const [dialler, acceptor] = [await node(key), await node(key)];
    const answers = listener();
    const connection = dialler.transport.connect(acceptor.address, answers.listener);
    const large = send(1, 1, Buffer.alloc(100 * 1024 * 1024, "large"));
    connection.send(large);
    connection.send(send(2, 1));
    await expect.poll(() => acceptor.inbox.messages.length, { timeout: 30_000 }).toBe(2);
    deepStrictEqual(acceptor.inbox.messages, [send(2, 1), large]);
    expect(answers.messages).toEqual([{ kind: "ping" }]);
    connection.close();
    await expect.poll(() => acceptor.inbox.closed, { timeout: 10_000 }).toBe(true);
  });

  test("a node with another key, or none, is not heard and hears nothing", async () => {
    const [stranger, acceptor] = [await node(randomBytes(32)), await node(randomBytes(32))];
    const answers = listener();
    stranger.transport.connect(acceptor.address, answers.listener).send({ kind: "ping" });
    await expect.poll(() => answers.closed, { timeout: 10_000 }).toBe(true);
    const plain = connect(Number(acceptor.address.split(":")[1]), "127.0.0.1").resume();
    await once(plain.end(encode([{ kind: "ping" }])), "close");
    expect([...answers.messages, ...acceptor.inbox.messages]).toEqual([]);
  });

  test("a node advertises the address that it is told to, and refuses one that is malformed", async () => {
    const key = randomBytes(32);
    expect((await node(key, "broker-1.internal:7000")).address).toBe("broker-1.internal:7000");
    expect((await node(key, "fd00::1")).address).toMatch(/^\[fd00::1\]:\d+$/);
    await expect(node(key, "http://broker")).rejects.toThrow("HOST or HOST:PORT");
  });
});
