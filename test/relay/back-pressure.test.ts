import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ServerProcess } from "../support/server.ts";
import { PATIENTLY, RelayClients } from "./support/clients.ts";
import { startGateway } from "./support/gateway.ts";
import { serve, tunnelThrough } from "./support/services.ts";

const MIB = 1024 * 1024;
/** More than the kernel buffers on a path of three connections, and what a gateway that hoards would pass at once. */
const FLOOD_BYTES = 128 * MIB;

/** What a writer can put in while nothing is read is all that the path can hold. All of it must then come out intact. */
async function expectHeldBack(writer: Writable, reading: Promise<Readable>) {
  const chunk = randomBytes(MIB);
  const [sent, received] = [createHash("sha1"), createHash("sha1")];
  let written = 0;
  for (let drained = true; drained && written < FLOOD_BYTES; written += chunk.length) {
    sent.update(chunk);
    if (!writer.write(chunk)) drained = await Promise.race([once(writer, "drain").then(() => true), sleep(400, false)]);
  }
  expect(written).toBeLessThan(FLOOD_BYTES);

  writer.end();
  for await (const part of await reading) received.update(part);
  expect(received.digest("hex")).toBe(sent.digest("hex"));
}

test.each(["client", "service"])("a %s that does not read its channel holds the writer back", async (slowSide) => {
  const tunnel = tunnelThrough(await startGateway(), "db");
  const server = createServer({ allowHalfOpen: true });
  await tunnel.expose(await serve(server));
  const client = connect({ host: "127.0.0.1", port: await tunnel.open(), allowHalfOpen: true }).on("error", () => {});
  const [service] = await once(server, "connection");
  if (slowSide === "client") await expectHeldBack(service, Promise.resolve(client));
  else await expectHeldBack(client, Promise.resolve(service));
  client.destroy();
});

test.each(["request", "response"])("a %s body that is not read holds its writer back", async (slowBody) => {
  const gateway = await startGateway();
  const server = createHttpServer();
  const port = await serve(server);
  await tunnelThrough(gateway, "web").expose(port, { origin: `http://127.0.0.1:${port}` });
  const { request, response } = gateway.request("/web", "POST");
  const arrival = once(server, "request");
  if (slowBody === "request") {
    await expectHeldBack(
      request,
      arrival.then(([received]) => received),
    );
  } else {
    request.end();
    await expectHeldBack((await arrival)[1], response);
  }
});

test("a gateway's memory does not grow, however often a channel's reader falls behind", async () => {
  const clients = new RelayClients((await ServerProcess.start(["--in-memory"])).port);
  const { sender, accepted } = await clients.join(await clients.listen("db"), "db");
  const residentBytes = async () =>
    Number(/^process_resident_memory_bytes\S* (\d+)$/m.exec((await clients.fetch("/metrics")).text)![1]);
  const chunk = randomBytes(MIB);
  const write = () => new Promise((resolve) => sender.socket.send(chunk, () => resolve(true)));
  const before = await residentBytes();
  for (let round = 0; round < 3; round++) {
    accepted.socket.pause();
    let unread = 1;
    while (unread * MIB < FLOOD_BYTES && (await Promise.race([write(), sleep(300, false)]))) unread++;
    expect((await residentBytes()) - before).toBeLessThan(FLOOD_BYTES / 4);
    accepted.socket.resume();
    for (; unread > 0; unread--) expect((await accepted.next()).equals(chunk)).toBe(true);
  }
});

test("a listener that does not read its control channel is offered no more, and senders get 503", async () => {
  const gateway = await startGateway();
  (await gateway.listen("web")).socket.pause();
  const body = Buffer.alloc(60_000);
  let refusal: number | undefined;
  const sendMore = () => {
    for (let count = 0; count < 20; count++) {
      gateway.fetch("/web", { method: "POST", body }).then(
        ({ status }) => (refusal ??= status),
        () => {},
      );
    }
    return refusal;
  };
  await expect.poll(sendMore, { ...PATIENTLY, interval: 50 }).toBe(503);
});
