import { expect, it } from "vitest";
import { int, stringMap } from "../../src/amqp/codec/values.ts";
import { createSignature } from "../../src/auth/signature.ts";
import { buildMessage, editMessage } from "../../src/message/index.ts";
import { OPEN_BRIDGE, PUT_BRIDGED } from "../../src/model/bridging.ts";
import { DAY, MINUTE } from "../support/bus.ts";
import { ServerProcess } from "../support/server.ts";
import { clientsOf, rawQueue, startSide } from "./support.ts";

const message = buildMessage(
  { fields: {}, application: new Map(), timeToLiveMs: null, scheduledAtMs: null },
  Buffer.of(1),
);
const entry = (receipt: string, changes = {}) =>
  stringMap({ message, receipt, "sub-queue": "main", state: "active", "delivery-count": int(0), ...changes });

async function open(server: { connectionString: string }, path: string) {
  const queue = rawQueue(server, path);
  await queue.request(OPEN_BRIDGE, {});
  return async (messages, confirmed: string[] = []) =>
    ((await queue.request(PUT_BRIDGED, { messages, confirmed })).get("stored") as { value: number }).value;
}

it("takes a bridge's messages only with Manage, after the opening that is audited, and refuses what is malformed", async () => {
  const bus = await startSide();
  const key = Buffer.alloc(32, 1).toString("base64");
  const rule = { claimType: "SharedAccessKey", keyName: "app", primaryKey: key, secondaryKey: key };
  const queue = await bus.queue({ authorizationRules: [{ ...rule, accessRights: ["Send", "Listen"] }] }, "orders");
  await bus.topic({}, "events");
  const signature = createSignature({
    resource: "sb://localhost/",
    keyName: "app",
    key,
    expiresAtMs: Date.now() + DAY,
  });
  const connectionString = bus.connectionString.replace(
    /SharedAccessKeyName=.*?SharedAccessKey=[^;]*/,
    `SharedAccessSignature=${signature}`,
  );
  for (const operation of [OPEN_BRIDGE, PUT_BRIDGED])
    await expect(rawQueue({ connectionString }, "orders").request(operation, {})).rejects.toMatchObject({
      condition: "amqp:unauthorized-access",
    });
  const unopened = rawQueue(bus, "orders").request(PUT_BRIDGED, { messages: [entry("a")], confirmed: [] });
  await expect(unopened).rejects.toThrow(/must come first/);

  const put = await open(bus, "orders");
  await expect(put([entry("a"), entry("b/c")])).rejects.toThrow(/'receipt' must be/);
  await expect(put([entry("a", { state: "locked" })])).rejects.toThrow(/'state' must be one of/);
  await expect(put([entry("a"), entry("b", { state: "scheduled" })])).rejects.toThrow(/needs a ScheduledEnqueueTime/);
  await expect(put(Array(501).fill(entry("a")))).rejects.toThrow(/at most 500/);
  await expect((await open(bus, "events"))([entry("a")])).rejects.toThrow(/is a topic/);
  expect(await queue.peekAll()).toEqual([]);
  expect(await put([entry("a"), entry("a"), entry("b", { "sub-queue": "transferDeadLetter" })])).toBe(2);
  expect(await queue.counts()).toMatchObject({ activeMessageCount: 1, transferDeadLetterMessageCount: 1 });
});

it("takes back a confirmation only for the witness that it was last made with", async () => {
  const bus = await startSide();
  await bus.queue({}, "orders");
  const queue = rawQueue(bus, "orders");
  await queue.request(OPEN_BRIDGE, {});
  const ask = async (members) =>
    (await queue.request(PUT_BRIDGED, { messages: [], confirmed: [], ...members })).get("stored");
  const later = editMessage(message, { scheduledAtMs: Date.now() + DAY });
  const twin = (receipt: string, state: string) => ({
    messages: [entry(receipt, { message: later, state, "schedule-key": "k" })],
  });
  await ask(twin("copied", "scheduled"));
  for (const witness of ["first", "second"]) await ask({ confirmed: ["copied"], witness });

  await expect(ask({ recalled: ["copied"] })).rejects.toThrow(/'witness' must be given/);
  await ask({ recalled: ["copied"], witness: "first" });
  expect(await ask(twin("a", "active"))).toEqual(int(1));
  for (const witness of ["second", "second"]) await ask({ recalled: ["copied"], witness });
  expect([await ask(twin("b", "active")), await ask(twin("c", "active"))]).toEqual([int(0), int(1)]);
});

it("keeps receipts through a kill, and forgets them soon once confirmed and otherwise after 30 days", async () => {
  const server = await ServerProcess.start();
  await clientsOf(server).admin.createQueue("orders");
  const batch = (name: string) => Array.from({ length: 500 }, (_, index) => entry(`${name}${index}`));
  const advance = (advanceMs: number) =>
    fetch(server.url("/$dev/clock"), { method: "POST", body: JSON.stringify({ advanceMs }) });
  let put = await open(server, "orders");
  expect([await put(batch("kept")), await put(batch("confirmed"))]).toEqual([500, 500]);
  await put(
    [],
    Array.from({ length: 500 }, (_, index) => `confirmed${index}`),
  );

  await server.restart();
  put = await open(server, "orders");
  expect([await put(batch("kept")), await put(batch("confirmed"))]).toEqual([0, 0]);
  await advance(16 * MINUTE);
  await expect.poll(() => put([entry("confirmed499")])).toBe(1);
  expect(await put(batch("kept"))).toBe(0);
  await advance(30 * DAY);
  await expect.poll(() => put([entry("kept499")])).toBe(1);
});
