import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { expect, test } from "vitest";
import { clientFrame, dialRaw, framesFrom, PATIENTLY, Peer } from "./support/clients.ts";
import { startGateway } from "./support/gateway.ts";

async function listening(name = "echo") {
  const gateway = await startGateway();
  return { gateway, control: await gateway.listen(name) };
}

async function rawChannel() {
  const { gateway, control } = await listening();
  const dialling = dialRaw(gateway.url("echo"), { ServiceBusAuthorization: gateway.token() });
  const accepted = await dialRaw((await control.nextJson()).accept.address);
  const sender = await dialling;
  return { gateway, sender, accepted, toSender: framesFrom(sender), toListener: framesFrom(accepted) };
}

test("a listener sees the sender's suffix, query, id and headers, but no token and no offer of extensions", async () => {
  const { gateway, control } = await listening("team/echo");
  const token = encodeURIComponent(gateway.token());
  const target = `Team/Echo/room/7?b=2&sb-hc-token=${token}&a=%20&sb-hc-id=mine&sb-hc-statusCode=500`;
  gateway.dial(target, gateway.token("team/echo/room"), { headers: { "X-Trace": "abc", Authorization: "Bearer app" } });

  const { accept } = await control.nextJson();
  expect(Object.keys(accept)).toEqual(["address", "id", "connectHeaders", "remoteEndpoint"]);
  expect(accept.address.replace(/[0-9a-f]{32}$/, "SECRET")).toBe(
    gateway.url("Team/Echo/room/7?b=2&a=%20&sb-hc-action=accept&sb-hc-id=mine&sb-hc-rendezvous=SECRET"),
  );
  expect(accept).toMatchObject({ id: "mine", remoteEndpoint: { address: "127.0.0.1", port: expect.any(Number) } });
  expect(accept.connectHeaders).toMatchObject({ "X-Trace": "abc", Authorization: "Bearer app" });
  expect(accept.connectHeaders).toHaveProperty("Sec-WebSocket-Key");
  expect(JSON.stringify(accept)).not.toMatch(/SharedAccessSignature|deflate/);
});

test("the subprotocol that the listener names is agreed on both sides", async () => {
  const { gateway, control } = await listening();
  const sender = gateway.dial("echo", gateway.token(), {}, ["v2", "v1"]);
  const accepted = await new Peer((await control.nextJson()).accept.address, {}, ["v1"]).opened();
  await sender.opened();
  expect([sender.socket.protocol, accepted.socket.protocol]).toEqual(["v1", "v1"]);
});

test("a listener's rejection reaches the sender with its status and a harmless reason", async () => {
  const { gateway, control } = await listening();
  const sender = gateway.dial("echo");
  const { address } = (await control.nextJson()).accept;
  const rejection = new Peer(`${address}&sb-hc-statusCode=418&sb-hc-statusDescription=Not+today%0D%0AX-Evil:+1`);
  expect(await sender.answer).toEqual({ status: 418, reason: "Not todayX-Evil: 1" });
  expect((await rejection.answer).status).toBe(410);
});

test("a listener cannot reject with a status that would pass for an upgrade", async () => {
  const { gateway, control } = await listening();
  const sender = gateway.dial("echo");
  const rejection = new Peer(`${(await control.nextJson()).accept.address}&sb-hc-statusCode=101`);
  expect([(await sender.answer).status, (await rejection.answer).status]).toEqual([502, 400]);
});

test("a rendezvous address works once, and only with its secret", async () => {
  const { gateway, control } = await listening();
  gateway.dial("echo?sb-hc-id=known");
  const { address } = (await control.nextJson()).accept;
  expect((await gateway.dial("echo?sb-hc-action=accept&sb-hc-id=known").answer).status).toBe(403);
  expect((await new Peer(address.replace("=accept", "=request")).answer).status).toBe(403);
  expect((await new Peer(address).answer).status).toBe(101);
  expect((await new Peer(address).answer).status).toBe(403);
});

test("after 30 seconds without a listener the sender gets 504 and the address is dead", async () => {
  const { gateway, control } = await listening();
  const sender = gateway.dial("echo");
  const { address } = (await control.nextJson()).accept;
  gateway.skip(30_000);
  expect((await sender.answer).status).toBe(504);
  expect((await new Peer(address).answer).status).toBe(403);
});

test("a sender that gives up frees its place in the namespace's quota", async () => {
  const { gateway, control } = await listening();
  await gateway.catalog.namespaces.update("default", { maxConnections: 1 });
  const impatient = gateway.dial("echo");
  await control.nextJson();
  expect(await gateway.dial("echo").answer).toMatchObject({ status: 403, reason: expect.stringContaining("quota") });

  impatient.socket.terminate();
  control.socket.on("message", (text) => new Peer(JSON.parse(String(text)).accept.address));
  await expect.poll(async () => (await gateway.dial("echo").answer).status, PATIENTLY).toBe(101);
});

test("a long frame arrives whole, in fragments of at most 64 KiB, none of them empty", async () => {
  const { sender, toListener } = await rawChannel();
  const message = randomBytes(1_000_001);
  sender.write(clientFrame(0x82, message));
  await expect.poll(() => toListener.at(-1)?.firstByte, PATIENTLY).toBe(0x80);

  expect(toListener.map(({ firstByte }) => firstByte)).toEqual([0x02, ...Array(toListener.length - 2).fill(0), 0x80]);
  expect(toListener.every(({ payload }) => payload.length > 0 && payload.length <= 65_536)).toBe(true);
  expect(Buffer.concat(toListener.map(({ payload }) => payload)).equals(message)).toBe(true);
});

test("a close frame closes one direction, and the other stays open until it is closed too", async () => {
  const { sender, accepted, toSender, toListener } = await rawChannel();
  const close = Buffer.from("\x03\xe8done", "latin1");
  sender.write(clientFrame(0x88, close));
  await expect.poll(() => toListener, PATIENTLY).toEqual([{ firstByte: 0x88, payload: close }]);

  accepted.write(clientFrame(0x81, "still here"));
  await expect.poll(() => toSender, PATIENTLY).toEqual([{ firstByte: 0x81, payload: Buffer.from("still here") }]);
  accepted.write(clientFrame(0x88, close));
  await Promise.all([once(sender, "end"), once(accepted, "end")]);
  expect(toSender.at(-1)).toEqual({ firstByte: 0x88, payload: close });
});

test("when one side vanishes the other is cut off with no close frame", async () => {
  const { gateway, control } = await listening();
  const { sender, accepted } = await gateway.join(control, "echo");
  accepted.socket.terminate();
  expect((await sender.closed).code).toBe(1006);
  expect(gateway.relay.load().channels).toBe(0);
});

test("a side that breaks the protocol is told so, and the other is cut off", async () => {
  const { sender, accepted, toSender, toListener } = await rawChannel();
  sender.write(Buffer.of(0x81, 1, 65));
  await Promise.all([once(sender, "end"), once(accepted, "end")]);
  expect(toSender.map(({ payload }) => payload.readUInt16BE())).toEqual([1002]);
  expect(toListener).toEqual([]);
});

test("an idle channel is kept alive with pongs, which no client has to answer", async () => {
  const { gateway, toSender, toListener } = await rawChannel();
  const pong = { firstByte: 0x8a, payload: Buffer.alloc(0) };
  const skipping = () => {
    gateway.skip(30_000);
    return [toSender[0], toListener[0]];
  };
  await expect.poll(skipping, PATIENTLY).toEqual([pong, pong]);
  expect(gateway.relay.load().channels).toBe(1);
});

test("a relay's activity shows its listeners and open channels", async () => {
  const gateway = await startGateway();
  const [busy, idle] = [await gateway.create("busy"), await gateway.create("idle")];
  const control = await gateway.dial("busy?sb-hc-action=listen&sb-hc-id=first").opened();
  await gateway.join(control, "busy");
  await gateway.join(control, "busy");
  expect(await gateway.relay.activity([busy, idle])).toMatchObject([
    { listeners: [{ id: "first", gateway: "only", remoteAddress: "127.0.0.1" }], channels: 2, requests: 0 },
    { listeners: [], channels: 0, requests: 0 },
  ]);
});

test.each([
  ["gateway-2.example.com:8443", "ws://gateway-2.example.com:8443"],
  ["wss://gateway-2.example.com", "wss://gateway-2.example.com"],
])("with the public address %s a listener is sent to %s", async (publicAddress, baseUrl) => {
  const gateway = await startGateway({ publicAddress });
  const control = await gateway.listen("echo");
  gateway.dial("echo");
  expect((await control.nextJson()).accept.address.split("?")[0]).toBe(`${baseUrl}/$hc/echo`);
});
