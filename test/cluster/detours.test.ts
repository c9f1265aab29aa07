import { deepStrictEqual } from "node:assert";
import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import type { PeerMessage } from "../../src/cluster/peers/messages.ts";
import { MovableConnection } from "../../src/cluster/peers/movable-connection.ts";
import { TlsTransport } from "../../src/cluster/peers/tls-transport.ts";
import type { PeerConnection } from "../../src/cluster/peers/transport.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";

const KEY = randomBytes(32);
const MOST_CARRIED = 4;
const PING = { kind: "ping" } as const;

class Inbox {
  readonly messages: PeerMessage[] = [];
  isClosed = false;
  message(message: PeerMessage) {
    this.messages.push(message);
  }
  heard() {}
  closed() {
    this.isClosed = true;
  }
}

async function node(onward: Record<string, string> = {}, key = KEY) {
  const transport = new TlsTransport({
    runtime: new SystemRuntime(),
    host: "127.0.0.1",
    port: 0,
    advertisedAddress: null,
    maxPassedOn: MOST_CARRIED,
  });
  onTestFinished(() => transport.close());
  const accepted: Array<{ connection: PeerConnection; inbox: Inbox }> = [];
  const accept = (connection: PeerConnection) => {
    accepted.push({ connection, inbox: new Inbox() });
    return accepted.at(-1)!.inbox;
  };
  const address = await transport.listen(key, accept, (name) => onward[name] ?? null);
  const dial = (to: string, onwardTo?: string) => {
    const inbox = new Inbox();
    return { inbox, connection: transport.connect(to, inbox, onwardTo) };
  };
  return { transport, address, accepted, dial };
}

async function triangle() {
  const far = await node();
  return { near: await node(), between: await node({ far: far.address }), far };
}

const call = (id: number, payload: unknown = null) => ({ kind: "call", id, topic: "test", payload }) as const;

test("a node carries a connection both ways without reading it, and its end reaches the other side", async () => {
  const { near, between, far } = await triangle();
  const { connection, inbox } = near.dial(between.address, "far");
  const messages = [call(1, Buffer.alloc(20_000_000, "large")), call(2)];
  for (const message of messages) connection.send(message);
  await expect.poll(() => far.accepted[0]?.inbox.messages.length).toBe(2);
  deepStrictEqual(far.accepted[0]!.inbox.messages, messages);
  far.accepted[0]!.connection.send(call(3));
  far.accepted[0]!.connection.close();
  await expect.poll(() => inbox.isClosed).toBe(true);
  expect([inbox.messages, between.accepted]).toEqual([[call(3)], []]);
});

test("nothing is passed on to an unknown name, or for a node with another key", async () => {
  const { near, between, far } = await triangle();
  const stranger = await node({}, randomBytes(32));
  const tries = [near.dial(between.address, "nobody"), stranger.dial(between.address, "far")];
  for (const { connection } of tries) connection.send(PING);
  await expect.poll(() => tries.every(({ inbox }) => inbox.isClosed)).toBe(true);
  expect([far.accepted, between.accepted]).toEqual([[], []]);
});

test("a node carries only so many connections, and another once one has ended", async () => {
  const { near, between, far } = await triangle();
  const carried = Array.from({ length: MOST_CARRIED }, () => near.dial(between.address, "far"));
  await expect.poll(() => far.accepted.length).toBe(MOST_CARRIED);
  const refused = near.dial(between.address, "far");
  await expect.poll(() => refused.inbox.isClosed).toBe(true);
  for (const { connection } of carried) connection.close();
  await expect.poll(() => far.accepted.every(({ inbox }) => inbox.isClosed)).toBe(true);
  expect(far.accepted.length).toBe(MOST_CARRIED);
  const { connection } = near.dial(between.address, "far");
  await expect.poll(() => far.accepted.length).toBe(MOST_CARRIED + 1);
  connection.close();
});

test("a link that moves with much under way loses, doubles and reorders nothing", async () => {
  const { near, between, far } = await triangle();
  const detour = near.dial(between.address, "far");
  await expect.poll(() => far.accepted.length).toBe(1);
  const direct = near.dial(far.address);
  await expect.poll(() => far.accepted.length).toBe(2);
  const inboxes = [new Inbox(), new Inbox()];
  const dialler = new MovableConnection(detour.connection, 1, "near", inboxes[0]!);
  const acceptor = new MovableConnection(far.accepted[0]!.connection, 1, "near", inboxes[1]!);
  const ids = Array.from({ length: 200 }, (_, id) => id);
  const body = Buffer.alloc(300_000);
  for (const id of ids.slice(0, 100)) for (const end of [dialler, acceptor]) end.send(call(id, body));
  const events: string[] = [];
  dialler.sendAhead({ kind: "send", messages: [{ bytes: body }] }, () => events.push("gone"));
  const { connection, inbox } = far.accepted[1]!;
  inbox.message = ({ sent }) => {
    acceptor.follow(connection, sent);
    for (const id of ids.slice(100, 150)) acceptor.send(call(id));
  };
  dialler.moveTo(direct.connection, () => {
    events.push("moved");
    for (const id of ids.slice(150)) acceptor.send(call(id));
  });
  for (const id of ids.slice(100)) dialler.send(call(id));

  const heard = () => inboxes.map(({ messages }) => messages.flatMap((each) => (each.kind === "call" ? each.id : [])));
  await expect.poll(heard).toEqual([ids, ids]);
  await between.transport.close();
  expect([events.sort(), inboxes.map(({ isClosed }) => isClosed)]).toEqual([
    ["gone", "moved"],
    [false, false],
  ]);
  dialler.close();
  await expect.poll(() => inboxes[1]!.isClosed).toBe(true);
});
