import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import * as http from "node:http";
import https from "node:https";
import { createRequire } from "node:module";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { DEVELOPMENT_KEY, ROOT_KEY_NAME } from "../../src/model/keys.ts";
import { Program, runBusway, temporaryDirectory, useServer } from "../support/server.ts";

const hyco = createRequire(import.meta.url)("hyco-ws");
const KEY = [ROOT_KEY_NAME, DEVELOPMENT_KEY] as const;
const server = useServer();

beforeAll(async () => {
  https.globalAgent.options.ca = await server.caCertificate();
});

function scriptOptions(script: string) {
  const certificate = join(temporaryDirectory(), "ca.pem");
  writeFileSync(certificate, String(https.globalAgent.options.ca));
  const command = [process.execPath, join(import.meta.dirname, "support", script)];
  return { command, env: { NODE_EXTRA_CA_CERTS: certificate } };
}

describe.each([
  ["in plaintext", "ws", http],
  ["over TLS", "wss", https],
])("%s", (_, scheme, client) => {
  const uri = (name: string, action: string) =>
    `${scheme}://localhost:${server.port}/$hc/${name}?sb-hc-action=${action}`;

  async function echoListener(name: string) {
    const address = uri(name, "listen");
    const options = { server: address, token: hyco.createRelayToken(address, ...KEY) };
    const listener = hyco.createRelayedServer(options, (socket) => {
      socket.on("message", (data, flags) => socket.send(data, { binary: flags.binary }));
    });
    onTestFinished(() => listener.close());
    await once(listener, "listening");
  }

  test("hyco-ws senders and listeners exchange text and large binary messages, and close cleanly", async () => {
    await echoListener(`echo-${scheme}`);
    const address = uri(`echo-${scheme}`, "connect");
    const sender = hyco.relayedConnect(address, hyco.createRelayToken(address, ...KEY));
    await once(sender, "open");
    const exchange = async (message: string | Buffer) => {
      sender.send(message);
      return (await once(sender, "message"))[0];
    };

    const text = "grüße, 世界 ".repeat(20_000);
    const binary = randomBytes(1024 * 1024);
    expect((await exchange(text)) === text).toBe(true);
    expect((await exchange(binary)).equals(binary)).toBe(true);
    sender.close(1000);
    expect((await once(sender, "close"))[0]).toBe(1000);
  });

  test("hyco-ws agrees a subprotocol, with its token in the query", async () => {
    await echoListener(`chat-${scheme}`);
    const sender = new hyco(hyco.appendRelayToken(uri(`chat-${scheme}`, "connect"), ...KEY), "chat.v1");
    await once(sender, "open");
    expect(sender.protocol).toBe("chat.v1");
    sender.close();
  });

  test("a hyco-ws sender is told of a bad token and of a missing relay", async () => {
    await echoListener(`guarded-${scheme}`);
    const failure = async (name: string, key: string) => {
      const address = uri(name, "connect");
      return (await once(hyco.relayedConnect(address, hyco.createRelayToken(address, ROOT_KEY_NAME, key)), "error"))[0];
    };
    expect((await failure(`guarded-${scheme}`, "wrong")).message).toContain("401");
    expect((await failure("nobody", DEVELOPMENT_KEY)).message).toContain("404");
  });

  test("a hyco-https listener serves requests and responses on both sides of 64 KiB", async () => {
    const name = `web-${scheme}`;
    const listener = new Program([uri(name, "listen"), ...KEY], scriptOptions("hyco-https-listener.cjs"));
    onTestFinished(() => void listener.end("SIGKILL"));
    await listener.printed(/listening/);
    const ask = async (method: string, rest: string, ...chunks: Buffer[]) => {
      const url = `${scheme.replace("ws", "http")}://localhost:${server.port}/${name}${rest}`;
      const request = client.request(url, { method, headers: { Authorization: hyco.createRelayToken(url, ...KEY) } });
      for (const chunk of chunks.slice(0, -1)) request.write(chunk);
      const [response] = await once(request.end(chunks.at(-1)), "response");
      return {
        status: response.statusCode,
        seen: response.headers["x-seen"],
        body: Buffer.concat(await response.toArray()),
      };
    };

    expect(await ask("GET", "/a/b?status=418&bytes=2")).toEqual({
      status: 418,
      seen: `GET /${name}/a/b?status=418&bytes=2`,
      body: Buffer.from("xx"),
    });
    expect((await ask("DELETE", "?status=204")).status).toBe(204);
    expect(await ask("HEAD", "?bytes=10")).toMatchObject({ status: 200, body: Buffer.alloc(0) });
    const bodies = [1_000, 60_000, 70_000, 1024 * 1024].map((size) => randomBytes(size));
    const echoes = await Promise.all(bodies.map((body) => ask("POST", "", body)));
    expect(echoes.map(({ body }, index) => body.equals(bodies[index]!))).toEqual([true, true, true, true]);
    expect((await ask("POST", "", ...bodies)).body.equals(Buffer.concat(bodies))).toBe(true);
    for (const size of [65_536, 65_537, 300_000]) expect((await ask("GET", `?bytes=${size}`)).body.length).toBe(size);

    // As a sender, the package knows only TLS.
    const sent = await runBusway([`localhost:${server.port}`, name, ...KEY], scriptOptions("hyco-https-sender.cjs"));
    expect(sent.stdout).toBe("200 from hyco-https\n");
  });
});
