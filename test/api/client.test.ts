import { channel } from "node:diagnostics_channel";
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { OperationsClient } from "../../src/api/client.ts";
import { useNamespace } from "../gateway/operations/api.ts";

const { bus, api } = useNamespace();

async function collectGarbage(): Promise<void> {
  setFlagsFromString("--expose-gc");
  await setImmediate();
  runInNewContext("gc()");
  await setImmediate();
}

test("a tail that has run for a while still ends when it is asked to", { timeout: 30_000 }, async () => {
  const { name: path } = await bus.queue();
  const leaving = new AbortController();
  const events = api.stream("tail", { path }, undefined, leaving.signal);
  await events.next();
  await collectGarbage();

  const rest = (async () => {
    for await (const { type } of events) expect(type).toBe("progress");
  })();
  leaving.abort();

  await expect(rest).rejects.toMatchObject({ name: "AbortError" });
});

async function clientOf(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return new OperationsClient({ baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });
}

test("a call whose answer has stalled still ends when it is asked to", async () => {
  const client = await clientOf((_, response) => response.write("{"));
  const headersCame = channel("undici:request:headers");
  const leaving = new AbortController();
  const leave = () => collectGarbage().then(() => leaving.abort());
  headersCame.subscribe(leave);
  onTestFinished(() => void headersCame.unsubscribe(leave));

  await expect(client.call("getStatus", {}, undefined, leaving.signal)).rejects.toMatchObject({ name: "AbortError" });
});

test("a redirect is reported by its status, and not followed", async () => {
  const asked: unknown[] = [];
  const client = await clientOf((request, response) => {
    asked.push(request.url);
    response.writeHead(307, { Location: "/elsewhere" }).end();
  });

  await expect(client.call("getStatus", {})).rejects.toThrow("The answer was HTTP 307");
  expect(asked).toEqual(["/$api/status"]);
});
