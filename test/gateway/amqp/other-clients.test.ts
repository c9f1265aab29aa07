/** Where the SDKs are stricter or looser than the standard, and a client that is none of them. */
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import rhea from "rhea";
import { describe, expect, onTestFinished, test } from "vitest";
import { asInteger, described, int, symbol, symbolMap, uint, ulong, uuid } from "../../../src/amqp/codec/values.ts";
import { DEVELOPMENT_KEY, ROOT_KEY_NAME } from "../../../src/model/keys.ts";
import { message } from "../../amqp/support/messages.ts";
import { AMQP_HEADER, composite, fieldsOf, frame, nameOf, Wire } from "../../amqp/support/wire.ts";
import { useGateway } from "./support/gateway.ts";
import { accepted, Peer, type PeerSender, token } from "./support/peer.ts";

const gateway = useGateway();

const putToken = { operation: "put-token", type: "jwt", name: "sb://localhost/" };

describe("Python", () => {
  test("every performative has all its fields and a short descriptor", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "one");
    const receiver = await peer.receiver(queue);
    await receiver.take();
    await peer.askSender("missing").refusal();
    receiver.session.write("end", []);
    peer.wire.write(frame("close", []));
    await peer.wire.closed;

    const frames = peer.wire.history.filter(({ name }) => name !== "protocol" && !name.startsWith("sasl"));
    const lengths = {
      open: 10,
      begin: 8,
      attach: 14,
      flow: 11,
      transfer: 11,
      disposition: 6,
      detach: 3,
      end: 1,
      close: 1,
    };
    expect(new Set(frames.map(({ name, fields }) => `${name} ${fields.length}`))).toEqual(
      new Set(Object.entries(lengths).map((entry) => entry.join(" "))),
    );
    for (const { bytes } of frames) expect(bytes.toString("hex", 8, 12)).toMatch(/^0053..d0$/);
  });

  test("a token request has a UUID for its id and no reply address, and calls a signature a JWT", async () => {
    const { requests, replies } = await (await gateway.connect({ token: null })).node("$cbs", {
      label: "$cbs",
      deletes: false,
    });
    const messageId = uuid(randomBytes(16));
    expect(
      await requests.send(message("", { properties: { messageId }, application: putToken, value: token() })),
    ).toEqual(accepted);
    const reply = await replies.receive();
    expect([reply.properties.correlationId, asInteger(reply.application["status-code"])]).toEqual([messageId, 202]);
  });

  test("a repeated flow adds no credit, a settled disposition gets no answer, and stray frames are let pass", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    const sender = await peer.sender(`amqps://localhost:5672/${queue}`);
    sender.session.flow(uint(sender.handle), uint(0), uint(10_000));
    for (const text of ["a", "b"]) await sender.send(message(text));
    const receiver = await peer.receiver(queue);
    const first = await receiver.take();
    receiver.session.flow(uint(receiver.handle), uint(0), uint(1));
    receiver.dispose(first.id, accepted, true);
    expect(await peer.contents(queue)).toEqual(["b"]);
    expect([receiver.session.frames("transfer").length, receiver.session.frames("disposition").length]).toEqual([1, 0]);

    receiver.session.write("end", []);
    receiver.session.write("detach", [uint(receiver.handle), true]);
    await sender.session.roundTrip();
  });

  test("a message that is received and deleted has an empty tag and empty delivery annotations", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "one");
    const received = await (await peer.receiver(queue, { deletes: true })).take();
    expect([received.tag, received.section("deliveryAnnotations")]).toEqual([Buffer.alloc(0), symbolMap({})]);
    expect(Object.keys(received.annotations)).toEqual(["x-opt-sequence-number", "x-opt-enqueued-time"]);
  });

  test("a receiver that waits for just longer than its session's lock lasts finds nothing, and no error", async () => {
    const queue = await gateway.queue({ requiresSession: true, lockDurationMs: 5_000 });
    const peer = await gateway.connect();
    const receiver = await peer.sessionReceiver(queue, "one", { deletes: true });
    receiver.flow(10);
    await gateway.advance(5_001);
    await peer.sessionReceiver(queue, "one");
    gateway.skip(900);
    receiver.flow(10, true);
    await receiver.next("flow");
    expect(receiver.session.frames("detach")).toEqual([]);
    gateway.skip(100);
    expect((await receiver.ended())?.condition).toBe("com.microsoft:session-lock-lost");
  });

  test("a settlement counts even if the client hangs up straight after it", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "done");
    const receiver = await peer.receiver(queue);
    receiver.dispose((await receiver.take()).id, accepted, true);
    peer.wire.socket.end();
    await peer.wire.closed;
    expect(await (await gateway.connect()).contents(queue)).toEqual([]);
  });
});

test("Go gets its session filter back described, and its grant outlives the links that carried the token", async () => {
  const peer = await gateway.connect({ token: null });
  const node = await peer.node("$cbs");
  await node.request(putToken, token());
  node.requests.session.write("end", []);
  const filter = described(0x137000000c, "one");
  const receiver = await peer.sessionReceiver(await gateway.queue({ requiresSession: true }), filter);
  expect(fieldsOf(receiver.answer.fields[5])[7]).toEqual(symbolMap({ "com.microsoft:session-filter": filter }));
});

test("a connection has one sender to $cbs at a time, and a second is refused in the words that Go looks for", async () => {
  const peer = await gateway.connect({ token: null });
  const first = await peer.sender("$cbs");
  expect(await peer.askSender("$cbs").refusal()).toEqual({
    condition: "amqp:not-allowed",
    description: expect.stringContaining("$cbs node has already been opened"),
  });
  await first.detach();
  expect(await peer.putToken(token())).toBe(202);
});

test("a token credential hears of a missing entity when it puts its token, and a key when it attaches", async () => {
  const { path, topic } = await gateway.subscription();
  const peer = await gateway.connect({ token: null });
  const jwt = await gateway.credential();
  for (const found of ["", topic, path, `${path}/$DeadLetterQueue/$management`]) {
    expect(await peer.putToken(jwt, `amqps://localhost/${found}`)).toBe(202);
  }
  expect((await peer.tokenReply(jwt, "amqps://localhost/missing")).application).toEqual({
    "status-code": int(404),
    "status-description": "The messaging entity 'missing' could not be found.",
    "error-condition": symbol("amqp:not-found"),
  });
  expect(await peer.putToken(jwt, `amqps://localhost/${topic}/Subscriptions/missing`)).toBe(404);
  expect(await peer.putToken(token(), "amqps://localhost/missing")).toBe(202);
});

test("the older .NET SDK hears of a missing entity when it puts its key's token", async () => {
  const queue = await gateway.queue();
  const peer = await gateway.connect({ product: "Microsoft.Azure.ServiceBus" });
  expect(await peer.putToken(token(), `amqp://localhost/${queue}/$management`)).toBe(202);
  expect(await peer.putToken(token(), "amqp://localhost/missing")).toBe(404);
  expect(await peer.putToken(token({ key: "wrong" }), "amqp://localhost/missing")).toBe(401);
});

test.each([
  ["Messaging.ServiceBus", [false, true]],
  ["Microsoft.Azure.ServiceBus", [false, true]],
  ["MSJSClient", [true]],
])("only .NET is told an outcome other than accepted before it is settled: %s", async (product, settlings) => {
  const queue = await gateway.queue({ requiresSession: true });
  const peer = await gateway.connect({ product });
  const { link: coordinator } = await peer.coordinator();
  const answers = async (link: PeerSender, bytes: Buffer) => {
    const id = link.transfer(bytes);
    const heard = [await link.session.disposition(id, true)];
    while (!heard.at(-1)!.settled) heard.push(await link.session.disposition(id, true));
    return heard.map(({ settled, state }) => [settled, nameOf(state)]);
  };
  const saying = (outcome: string) => settlings.map((settled) => [settled, outcome]);
  expect(await answers(coordinator, message("", { value: composite("declare") }))).toEqual(saying("declared"));

  const sender = await peer.sender(queue);
  expect(await answers(sender, message("without a session"))).toEqual(saying("rejected"));
  expect(await answers(sender, message("", { properties: { groupId: "a" } }))).toEqual([[true, "accepted"]]);
});

describe("Java", () => {
  test("a reply waits for credit, and goes to the asking session though every reply link has the same address", async () => {
    const peer = await gateway.connect({ token: null });
    const session = peer.session();
    const asking = {
      replies: await peer.receiver("$cbs", { session, label: "same" }),
      requests: await peer.sender("$cbs", { session }),
    };
    (await peer.receiver("$cbs", { label: "same" })).flow(1);
    await asking.requests.send(
      message("", { properties: { messageId: ulong(7), replyTo: "same" }, application: putToken, value: token() }),
    );
    await asking.replies.session.roundTrip();
    expect(peer.wire.history.filter(({ name }) => name === "transfer")).toEqual([]);
    expect((await asking.replies.take()).properties.correlationId).toEqual(ulong(7));
  });

  test("each settlement is confirmed by an outcome of its own kind", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "a", "b");
    const receiver = await peer.receiver(queue);
    for (const kind of ["released", "modified", "rejected", "accepted"] as const) {
      expect(nameOf((await receiver.settle(await receiver.take(), composite(kind))).state)).toBe(kind);
    }
  });
});

describe("JavaScript", () => {
  test("SASL may be skipped, and the reply link is found by its name", async () => {
    const wire = await Wire.connect(gateway.port);
    wire.write(AMQP_HEADER, frame("open", ["js"]));
    const peer = new Peer(wire);
    const session = peer.session();
    const node = await peer.node("$cbs", { session, name: "reply-here", label: null });
    await peer.receiver("$cbs", { session, label: null });
    expect(asInteger((await node.request(putToken, token())).application["status-code"])).toBe(202);
  });

  test("the two frames of a refusal arrive together", async () => {
    const peer = await gateway.connect();
    const refused = peer.askSender("missing");
    await refused.next("attach");
    expect(peer.wire.history.at(-1)!.name).toBe("detach");
  });

  test("a settlement that comes just after the session lock has lapsed is answered before the link ends", async () => {
    const queue = await gateway.queue({ requiresSession: true });
    const peer = await gateway.connect();
    await peer.send(queue, message("", { properties: { groupId: "one" } }));
    const receiver = await peer.sessionReceiver(queue, "one");
    const received = await receiver.take();
    await gateway.advance(61_000);
    const [error] = fieldsOf((await receiver.settle(received, accepted)).state);
    expect(fieldsOf(error)[0]).toEqual(symbol("com.microsoft:session-lock-lost"));
    receiver.flow(1);
    gateway.skip(1_000);
    expect((await receiver.ended())?.condition).toBe("com.microsoft:session-lock-lost");
  });
});

describe("rhea, with SASL PLAIN and no tokens", () => {
  function connect(options = {}) {
    const credentials = { username: ROOT_KEY_NAME, password: DEVELOPMENT_KEY };
    const connection = rhea
      .create_container()
      .connect({ host: "127.0.0.1", port: gateway.port, reconnect: false, ...credentials, ...options });
    connection.on("disconnected", () => {});
    onTestFinished(() => connection.close());
    return connection;
  }

  test("sends more messages than any window holds, and receives them in order", async () => {
    const queue = await gateway.queue();
    const connection = connect();
    const count = 5_000;
    const sender = connection.open_sender(queue);
    let sentCount = 0;
    sender.on("sendable", () => {
      while (sentCount < count && sender.sendable()) sender.send({ body: sentCount++ });
    });
    const bodies: number[] = [];
    await new Promise<void>((resolve) => {
      connection.open_receiver(queue).on("message", ({ message }) => bodies.push(message.body) === count && resolve());
    });
    expect(bodies).toEqual(Array.from({ length: count }, (_, index) => index));
    const peer = await gateway.connect();
    await expect.poll(() => peer.contents(queue), { timeout: 30_000 }).toEqual([]);
  });

  test("passes a message of many frames, with its footer, through the smallest frame size that AMQP allows", async () => {
    const queue = await gateway.queue();
    const connection = connect({ max_frame_size: 512 });
    const body = randomBytes(200_000);
    const sender = connection.open_sender(queue);
    await once(sender, "sendable");
    sender.send({ body, footer: { checked: true }, application_properties: { note: "x".repeat(1_000) } });
    const [{ message: received }] = await once(connection.open_receiver(queue), "message");
    expect(body.equals(received.body)).toBe(true);
    expect(received).toMatchObject({ footer: { checked: true }, application_properties: { note: "x".repeat(1_000) } });
  });

  test("dead-letters with an ordinary error, which becomes the reason", async () => {
    const queue = await gateway.queue();
    const peer = await gateway.connect();
    await peer.send(queue, "bad");
    const [{ delivery }] = await once(connect().open_receiver({ source: queue, autoaccept: false }), "message");
    delivery.reject({ condition: "app:unreadable", description: "No schema." });
    expect((await (await peer.receiver(`${queue}/$DeadLetterQueue`)).take()).application).toEqual({
      DeadLetterReason: "app:unreadable",
      DeadLetterErrorDescription: "No schema.",
    });
  });
});
