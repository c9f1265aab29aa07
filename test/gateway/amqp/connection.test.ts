import { PassThrough } from "node:stream";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { asInteger, symbol, uint } from "../../../src/amqp/codec/values.ts";
import { damaged, SEEDED } from "../../amqp/support/arbitraries.ts";
import { BATCH_FORMAT, batch, message } from "../../amqp/support/messages.ts";
import { AMQP_HEADER, composite, frame, frameOf, SASL_HEADER, Wire } from "../../amqp/support/wire.ts";
import { Gateway, useGateway } from "./support/gateway.ts";
import { accepted, inTransaction, Peer, rejectionOf } from "./support/peer.ts";

const gateway = useGateway();

const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const begin = [null, uint(0), uint(100), uint(100)];

describe("a client that breaks the protocol", () => {
  const attach = (handle: number) =>
    frame("attach", ["name", uint(handle), false, null, null, null, composite("target", ["$cbs"])]);

  test.each<[string, Buffer, string]>([
    ["a frame larger than was agreed", hex("00010001 02000000"), "amqp:connection:framing-error"],
    ["a frame smaller than its header", hex("00000004 02000000"), "amqp:connection:framing-error"],
    ["a data offset outside the frame", hex("00000008 ff000000"), "amqp:connection:framing-error"],
    ["a SASL frame after SASL", frame("saslInit", [symbol("PLAIN")]), "amqp:connection:framing-error"],
    ["a channel past the last", frame("begin", begin, 5_000), "amqp:connection:framing-error"],
    ["a truncated performative", frameOf(hex("005314 c0 20 01")), "amqp:decode-error"],
    ["a list of four billion fields", frameOf(hex("005314 d0 00000004 ffffffff")), "amqp:decode-error"],
    ["endless nesting", frameOf(Buffer.alloc(60_000)), "amqp:decode-error"],
    ["a body that is no performative", frameOf(hex("a1 01 78")), "amqp:decode-error"],
    ["a handle that is text", frame("transfer", ["zero"]), "amqp:invalid-field"],
    ["a transfer on no link", frame("transfer", [uint(9)]), "amqp:session:unattached-handle"],
    ["a handle that is taken", attach(0), "amqp:session:handle-in-use"],
    ["a second open", frame("open", ["again"]), "amqp:illegal-state"],
    ["a channel that is taken", frame("begin", begin), "amqp:illegal-state"],
    ["a transfer on no session", frame("transfer", [uint(0)], 77), "amqp:illegal-state"],
    ["an enormous attach", frame("attach", ["x".repeat(9_000), uint(5), false]), "amqp:resource-limit-exceeded"],
  ])("by %s is told so and dropped, and nobody else notices", async (_, bytes, condition) => {
    const queue = await gateway.queue();
    const bystander = await gateway.connect();
    await bystander.send(queue, "before");
    const { wire } = await gateway.connect();
    wire.write(bytes);
    expect(await wire.closeError()).toEqual({ condition, description: expect.any(String) });
    await wire.closed;
    await bystander.send(queue, "after");
    expect(await bystander.contents(queue)).toEqual(["before", "after"]);
  });

  test("by another version of AMQP is shown ours", async () => {
    const wire = await Wire.connect(gateway.port);
    wire.write(Buffer.from("AMQP\x00\x00\x09\x01", "latin1"));
    await wire.closed;
    expect(wire.history.map(({ bytes }) => bytes)).toEqual([SASL_HEADER]);
  });

  test("before its open gets an open and then the close", async () => {
    const wire = await Wire.connect(gateway.port);
    wire.write(AMQP_HEADER, frame("begin", begin));
    await wire.closed;
    expect(wire.history.map(({ name }) => name)).toEqual(["protocol", "open", "close"]);
  });

  test("by damaging any part of a real conversation causes no failure, and harms no other queue", async () => {
    const [queue, untouched] = [await gateway.queue(), await gateway.queue()];
    const bystander = await gateway.connect();
    await bystander.send(untouched, "safe");
    const on = (name: Parameters<typeof frame>[0], fields: Parameters<typeof frame>[1], payload?: Buffer) =>
      frame(name, fields, 9, payload);
    const transfer = (handle: number, id: number, payload: Buffer, format = 0) =>
      on("transfer", [uint(handle), uint(id), hex("01"), uint(format), false, false], payload);
    const conversation = fc.constantFrom(
      on("attach", ["r", uint(7), true, null, null, composite("source", [queue]), composite("target", ["me"])]),
      on("flow", [uint(0), uint(100), uint(0), uint(100), uint(1), uint(0), uint(5), null, true, true]),
      on("disposition", [true, uint(0), uint(3), false, inTransaction(hex("01"), composite("modified", [true, true]))]),
      on("disposition", [true, uint(0), null, false, composite("rejected", [composite("error", [symbol("a"), "b"])])]),
      on("detach", [uint(1), true]),
      transfer(0, 0, message("x", { header: [true], properties: { messageId: "id" }, application: { a: uint(1) } })),
      transfer(0, 1, batch([message("a"), message("b")]), BATCH_FORMAT),
      transfer(2, 2, message("", { value: composite("discharge", [hex("01"), false]) })),
      transfer(
        3,
        3,
        message("", {
          application: { operation: "com.microsoft:renew-lock" },
          value: { type: "map", entries: [["lock-tokens", [null]]] },
        }),
      ),
    );
    // The frame's header stays right, so that what is inside is read.
    const frames = damaged(conversation.map((bytes) => bytes.subarray(8))).map((body) => frameOf(body, 9));
    const scripts = fc.sample(fc.array(fc.oneof(frames, conversation), { minLength: 6 }), { ...SEEDED, numRuns: 80 });
    for (const script of scripts) {
      const peer = await gateway.connect();
      while (peer.session().channel < 8);
      const session = peer.session();
      const links = [
        peer.askSender(queue, { session }),
        peer.askReceiver(queue, { session }),
        peer.askSender(composite("coordinator"), { session }),
      ];
      links.push(
        peer.askSender(`${queue}/$management`, { session }),
        peer.askReceiver(`${queue}/$management`, { session }),
      );
      await Promise.all(links.map((link) => link.opened()));
      peer.wire.write(...script, frame("close", []));
      await peer.wire.closed;
    }
    expect(gateway.failures).toEqual([]);
    expect(await bystander.contents(untouched)).toEqual(["safe"]);
  });
});

describe("a message that cannot be taken", () => {
  test("is rejected alone, with the reason, and the link goes on", async () => {
    const queue = await gateway.queue({ maxMessageSizeInKilobytes: 1_024 });
    const peer = await gateway.connect();
    const sender = await peer.sender(queue);
    const conditionOf = async (bytes: Buffer, format = 0) =>
      rejectionOf(await sender.send(bytes, { format }))?.condition;
    const ofSize = (bytes: number) => message(Buffer.alloc(bytes - 8, "x"));
    expect(await conditionOf(ofSize(1024 * 1024 + 1))).toBe("amqp:link:message-size-exceeded");
    expect(await conditionOf(Buffer.from("not a message"))).toBe("com.microsoft:argument-error");
    expect(await conditionOf(batch([message("good"), Buffer.from("bad")]), BATCH_FORMAT)).toBe(
      "com.microsoft:argument-error",
    );
    expect(await conditionOf(message("unknown format"), 7)).toBe("amqp:not-implemented");
    expect(await sender.send(ofSize(1024 * 1024))).toEqual(accepted);
    expect((await peer.contents(queue)).map(({ length }) => length)).toEqual([1024 * 1024 - 8]);
  });

  test("ends the link if it was sent settled, since nothing else would tell the client", async () => {
    const sender = await (await gateway.connect()).sender(await gateway.queue());
    sender.transfer(Buffer.from("not a message"), { settled: true });
    expect((await sender.ended())?.condition).toBe("com.microsoft:argument-error");
  });

  test("leaves nothing behind if its sender aborts it", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    const sender = await peer.sender(queue);
    sender.transfer(message("aborted"), { more: true });
    sender.session.write("transfer", [uint(sender.handle), null, null, null, null, false, null, null, null, true]);
    expect(await sender.send(message("whole"), { partBytes: 1 })).toEqual(accepted);
    expect(await peer.contents(queue)).toEqual(["whole"]);
  });
});

describe("flow control", () => {
  test("sends that are stored together are confirmed together", async () => {
    const peer = await gateway.connect();
    const sender = await peer.sender(await gateway.queue());
    peer.wire.socket.cork();
    const states = Array.from({ length: 200 }, () => sender.send(message("x")));
    peer.wire.socket.uncork();
    await Promise.all(states);
    expect(sender.session.frames("disposition").length).toBeLessThan(20);
  });

  test("a sender that goes past its credit loses its link", async () => {
    const peer = await gateway.connect({ token: null });
    const { requests } = await peer.node("$cbs");
    peer.wire.socket.cork();
    for (let count = 0; count <= 256; count++) requests.transfer(message());
    peer.wire.socket.uncork();
    expect((await requests.ended())?.condition).toBe("amqp:link:transfer-limit-exceeded");
  });

  test("the session's window is kept to, even within a message, and a drain is answered after the last frame", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect({ maxFrameBytes: 4_096 });
    await peer.send(queue, "x".repeat(10_000), "small");
    const session = peer.session(2);
    const receiver = await peer.receiver(queue, { session });
    receiver.flow(5);
    await expect.poll(() => session.frames("transfer").length, { timeout: 30_000 }).toBe(2);
    session.incomingWindow = 0;
    receiver.flow(5, true);
    await session.roundTrip();
    expect(session.frames("transfer")).toHaveLength(2);

    session.incomingWindow = 2;
    session.flow();
    expect((await receiver.next("flow")).fields.slice(5, 9)).toEqual([uint(5), uint(0), null, true]);
    expect(session.frames("transfer").map(({ bytes }) => bytes.length <= 4_096)).toEqual([true, true, true, true]);
    expect([(await receiver.receive()).text.length, (await receiver.receive()).text]).toEqual([10_000, "small"]);
  });

  test("messages that were never written go back uncounted when their link closes", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "written", "waiting");
    const stuck = await peer.receiver(queue, { session: peer.session(1) });
    stuck.flow(2);
    await stuck.receive();
    await stuck.detach();
    const next = await (await peer.receiver(queue)).take();
    expect([next.text, asInteger(next.header[4])]).toEqual(["waiting", 0]);
  });

  test("a message that is received and deleted comes settled and without a lock", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "once");
    const received = await (await peer.receiver(queue, { deletes: true })).take();
    expect([received.settled, received.annotations["x-opt-locked-until"]]).toEqual([true, undefined]);
    expect(await peer.contents(queue)).toEqual([]);
  });
});

describe("links and their entities", () => {
  test.each([
    ["a receiver on a topic", "receiver", ({ topic }) => topic],
    ["a sender to a subscription", "sender", ({ path }) => path],
    ["a sender to a dead-letter queue", "sender", ({ path }) => `${path}/$DeadLetterQueue`],
    ["a link with no address", "sender", () => ""],
  ] satisfies Array<[string, string, (names: { topic: string; path: string }) => string]>)(
    "%s is not allowed",
    async (_, role, addressOf) => {
      const peer = await gateway.connect();
      const address = addressOf(await gateway.subscription());
      const link = role === "sender" ? peer.askSender(address) : peer.askReceiver(address);
      expect((await link.refusal())?.condition).toBe("amqp:not-allowed");
    },
  );

  test("deleting an entity detaches its links, and attaching again finds nothing", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    const links = [await peer.sender(queue), await peer.receiver(queue)];
    await gateway.catalog.entities.delete("default", queue);
    for (const link of links) expect((await link.ended())?.condition).toBe("amqp:link:detach-forced");
    expect((await peer.askSender(queue).refusal())?.condition).toBe("amqp:not-found");
  });

  test("an open sender obeys its entity's new size limit and status", async () => {
    const queue = await gateway.queue({ maxMessageSizeInKilobytes: 1_024 });
    const peer = await gateway.connect();
    const sender = await peer.sender(queue);
    const update = (change: object) =>
      gateway.catalog.entities.update("default", "queue", queue, (current) => ({ ...current, ...change }));
    await update({ maxMessageSizeInKilobytes: 2_048 });
    expect(await sender.send(message(Buffer.alloc(1_500_000)))).toEqual(accepted);
    await update({ status: "SendDisabled" });
    expect(rejectionOf(await sender.send(message()))?.condition).toBe("com.microsoft:entity-disabled");
    expect((await peer.askSender(queue).refusal())?.condition).toBe("com.microsoft:entity-disabled");
  });
});

describe("deadlines", () => {
  test("when 5,000 connections are waiting to authenticate, the oldest makes way", async () => {
    const [known, oldest] = [await gateway.connect(), await gateway.connect({ token: null })];
    const client = { remoteAddress: "127.0.0.1", remotePort: 1, secure: false, host: null, foreignSite: false };
    const silent = Array.from({ length: 5_000 }, () => new PassThrough());
    for (const stream of silent) gateway.front.accept(stream, client);
    for (const stream of silent) stream.destroy();
    expect((await oldest.wire.closeError())?.description).toContain("Too many connections");
    await known.session().roundTrip();
  });

  test("a client has 10 seconds to open its connection", async () => {
    const wire = await Wire.connect(gateway.port);
    wire.write(AMQP_HEADER);
    await wire.next("protocol");
    gateway.skip(10_000);
    expect((await wire.closeError())?.description).toContain("not opened within 10000 ms");
  });

  test("and 20 seconds to show a token", async () => {
    const [anonymous, known] = [await gateway.connect({ token: null }), await gateway.connect()];
    gateway.skip(20_000);
    expect((await anonymous.wire.closeError())?.condition).toBe("amqp:unauthorized-access");
    await known.session().roundTrip();
  });

  test("a connection is closed five minutes after its last link", async () => {
    const peer = await gateway.connect();
    const sender = await peer.sender(await gateway.queue());
    gateway.skip(400_000);
    await sender.detach();
    gateway.skip(200_000);
    await sender.session.roundTrip();
    gateway.skip(100_000);
    expect(await peer.wire.closeError()).toEqual({
      condition: "amqp:connection:forced",
      description: expect.stringContaining("no links"),
    });
  });

  test("we send heartbeats at half the client's idle timeout, and drop a client that has been silent for twice ours", async () => {
    const peer = await gateway.connect({ idleMs: 600_000 });
    const { session } = await peer.sender(await gateway.queue());
    gateway.skip(300_000);
    await peer.wire.next("heartbeat");
    await session.roundTrip();
    gateway.skip(400_000);
    await peer.wire.next("heartbeat");
    gateway.skip(80_000);
    expect((await peer.wire.closeError())?.description).toContain("No frame came");
  });

  test("an empty frame answers one that needs no answer, but only for the JavaScript SDK, whose next would wait", async () => {
    const [javaScript, other] = await Promise.all([gateway.connect({ product: "MSJSClient" }), gateway.connect()]);
    const queue = await gateway.queue();
    const [{ session }] = await Promise.all([other.sender(queue), javaScript.sender(queue)]);
    javaScript.wire.unread.length = 0;
    for (const { wire } of [other, javaScript]) wire.write(hex("00000008 02000000"));

    await javaScript.wire.next("heartbeat");
    await session.roundTrip();
    expect(other.wire.history.map(({ name }) => name)).not.toContain("heartbeat");
  });
});

describe("an operator", () => {
  test("sees each connection with its links, and can drop it", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    const receiver = await peer.receiver(`amqps://localhost/${queue}`);
    const find = () => gateway.front.connections().find(({ remotePort }) => remotePort === port);
    const port = peer.wire.socket.localPort;
    expect(find()).toMatchObject({
      remoteAddress: "127.0.0.1",
      namespace: "default",
      product: "wire 7.0",
      links: [{ name: receiver.name, role: "receiver", address: queue, isWaiting: false }],
    });
    expect([gateway.front.drop(find()!.id), gateway.front.drop("unknown")]).toEqual([true, false]);
    expect((await peer.wire.closeError())?.condition).toBe("amqp:connection:forced");
    expect(find()).toBeUndefined();
  });

  test("stops the server, and every send that was stored has been confirmed before the close", async () => {
    const own = await new Gateway().start();
    onTestFinished(() => own.stop());
    const queue = await own.queue();
    const peer = await own.connect();
    const sender = await peer.sender(queue);
    const sends = Array.from({ length: 400 }, () => sender.send(message("x")));
    const outcomes = Promise.allSettled(sends);
    await sends[0];
    await own.front.close();
    expect((await peer.wire.closeError())?.condition).toBe("amqp:connection:forced");
    const confirmed = (await outcomes).filter(({ status }) => status === "fulfilled");
    expect(await (await Peer.connect(own.server.ports[0]!)).contents(queue)).toHaveLength(confirmed.length);
  });
});
