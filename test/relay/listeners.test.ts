import { expect, test, vi } from "vitest";
import { PATIENTLY } from "./support/clients.ts";
import { startGateway } from "./support/gateway.ts";

test("listening creates a relay, which goes with its last listener while its channels live on", async () => {
  const gateway = await startGateway();
  const first = await gateway.listen("made/here");
  const { sender, accepted } = await gateway.join(first, "made/here");
  const second = await gateway.listen("MADE/here");

  first.socket.close();
  await expect.poll(async () => (await gateway.registry.list("relay-listeners", "")).length, PATIENTLY).toBe(1);
  expect(await gateway.exists("made/here")).toBe(true);
  second.socket.terminate();
  await expect.poll(() => gateway.exists("made/here"), PATIENTLY).toBe(false);

  expect((await gateway.dial("made/here").answer).status).toBe(404);
  sender.socket.send("still joined");
  expect(String(await accepted.next())).toBe("still joined");
});

test("a listener that comes as the last one leaves keeps the relay", async () => {
  const gateway = await startGateway();
  let control = await gateway.listen("flapping");
  for (let round = 0; round < 10; round++) {
    control.socket.terminate();
    control = await gateway.listen("flapping");
  }
  await gateway.join(control, "flapping");
  expect(await gateway.exists("flapping")).toBe(true);
});

test("a dynamic relay whose gateway died is swept away, and no other relay is", async () => {
  const gateway = await startGateway();
  await gateway.create("orphan", { dynamic: true });
  await gateway.create("made-ahead");
  const control = await gateway.listen("in-use");
  const sweeping = async () => {
    await control.flushed();
    gateway.skip(5_000);
    return gateway.exists("orphan");
  };
  await expect.poll(sweeping, PATIENTLY).toBe(false);
  expect([await gateway.exists("made-ahead"), await gateway.exists("in-use")]).toEqual([true, true]);
});

test("listening never captures the paths of another entity or of the server", async () => {
  const gateway = await startGateway();
  await gateway.catalog.entities.create("default", "queue", "shop/orders");
  await gateway.create("site");
  const names = ["shop/orders", "SHOP", "shop/orders/messages", "site/admin", "health", "Metrics"];
  for (const name of names) expect((await gateway.dial(`${name}?sb-hc-action=listen`).answer).status, name).toBe(403);
  expect((await gateway.dial("$console?sb-hc-action=listen").answer).status).toBe(400);
  await gateway.listen("shop/orders2");
});

test("with dynamic relays off, only a relay that exists can be listened on", async () => {
  const gateway = await startGateway({ dynamicRelays: false });
  expect((await gateway.dial("new?sb-hc-action=listen").answer).status).toBe(404);
  await gateway.create("new");
  await gateway.listen("new");
});

test("25 listeners share the senders, and a 26th is refused until one leaves", async () => {
  const gateway = await startGateway();
  const attempts = Array.from({ length: 26 }, () => gateway.dial("pool?sb-hc-action=listen"));
  const statuses = await Promise.all(attempts.map(async ({ answer }) => (await answer).status));
  expect(statuses.toSorted()).toEqual([...Array(25).fill(101), 403]);

  const listeners = attempts.filter((_, index) => statuses[index] === 101);
  for (const [index, listener] of listeners.entries()) {
    listener.socket.on("message", (text) => listener.respond(JSON.parse(String(text)).request, `${index}`));
  }
  const answers = await Promise.all(Array.from({ length: 100 }, () => gateway.fetch("/pool")));
  expect(new Set(answers.map(({ text }) => text)).size).toBeGreaterThan(15);

  listeners[0]!.socket.close();
  await listeners[0]!.closed;
  await gateway.listen("pool");
});

test("a sender can narrow the choice of listeners", async () => {
  const gateway = await startGateway();
  for (const id of ["a", "b"]) {
    const listener = await gateway.dial(`pool?sb-hc-action=listen&sb-hc-id=${id}`).opened();
    listener.socket.on("message", (text) => listener.respond(JSON.parse(String(text)).request, id));
  }
  const ask = (name: string, value: string) =>
    gateway.fetch("/pool", { headers: { ServiceBusAuthorization: gateway.token(), [name]: value } });
  for (let round = 0; round < 8; round++) {
    expect((await ask("Microsoft-Relay-AllowedListeners", "x, B")).text).toBe("b");
    expect((await ask("Microsoft-Relay-DisallowedListeners", "b")).text).toBe("a");
  }
  const noneFits = {
    status: 404,
    reason: expect.stringMatching(/^None of the connected listeners meet the AllowedListeners\/DisallowedListeners/),
  };
  expect(await ask("Microsoft-Relay-AllowedListeners", "x")).toMatchObject(noneFits);
  expect(await ask("Microsoft-Relay-DisallowedListeners", "a,b")).toMatchObject(noneFits);
  const headers = { "Microsoft-Relay-AllowedListeners": "x" };
  expect(await gateway.dial("pool", gateway.token(), { headers }).answer).toMatchObject(noneFits);

  await gateway.create("deserted");
  const deserted = await gateway.dial("deserted", gateway.token(), { headers }).answer;
  expect(deserted.reason).toMatch(/^There are no listeners connected/);
});

test("a listener that answers no ping is dropped, and one that does is kept", async () => {
  const gateway = await startGateway();
  const silent = await gateway.listen("pool", gateway.token(), { autoPong: false });
  const lively = await gateway.listen("pool");
  for (let round = 0; round < 2; round++) {
    gateway.skip(30_000);
    // The first exchange brings the gateway's ping, and the second follows the pong.
    await lively.flushed();
    await lively.flushed();
  }
  expect((await silent.closed).code).toBe(1006);
  expect(gateway.relay.load().listeners).toBe(1);
});

test("while the gateway store is down, senders reach the listeners there are, and a new listener gets 503", async () => {
  const gateway = await startGateway();
  const control = await gateway.listen("echo");
  vi.spyOn(gateway.registry, "list").mockRejectedValue(new Error("The database is down."));
  await gateway.join(control, "echo");
  expect((await gateway.dial("echo?sb-hc-action=listen").answer).status).toBe(503);
});

test("records that lapsed in an outage of the gateway store are written again", async () => {
  const gateway = await startGateway();
  const control = await gateway.listen("echo");
  const records = () => gateway.registry.list("relay-listeners", "");
  await gateway.registry.remove("relay-listeners", (await records())[0]!.key);
  gateway.skip(5_000);
  await expect.poll(records, PATIENTLY).toHaveLength(1);
  await gateway.join(control, "echo");
});

test.each([
  [401, null],
  [404, undefined],
])("a listener that is refused with %i again and again is slowed down", async (status, token) => {
  const gateway = await startGateway({ dynamicRelays: false });
  const refused = async () =>
    expect((await gateway.dial("echo?sb-hc-action=listen", token).answer).status).toBe(status);
  await Promise.all(Array.from({ length: 8 }, refused));
  const startMs = performance.now();
  await refused();
  expect(performance.now() - startMs).toBeGreaterThan(900);
});

test("a gateway that stops tells listeners to go elsewhere and waiting senders to try again", async () => {
  const gateway = await startGateway();
  const control = await gateway.listen("echo");
  const waiting = gateway.dial("echo");
  await control.nextJson();
  await gateway.relay.close();
  expect((await control.closed).code).toBe(1001);
  expect((await waiting.answer).status).toBe(503);
  expect((await gateway.dial("echo?sb-hc-action=listen").answer).status).toBe(503);
  expect(await gateway.exists("echo")).toBe(false);
});
