import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import rhea from "rhea";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { BRAKE } from "../../../src/auth/refusal-brake.ts";
import { readProxyHeader } from "../../../src/gateway/listener/proxy-header.ts";
import { apiOn, trailOf } from "../../audit/support.ts";
import { ROOT_KEY, ROOT_KEY_NAME, sign, startSecuredServer } from "../../support/secured-server.ts";
import { runBusway, temporaryDirectory } from "../../support/server.ts";
import { startHaproxy } from "../../support/unit.ts";

const CLIENT = "127.0.0.77";
const V2 = "0d0a0d0a000d0a515549540a";
const HEALTH = "GET /health HTTP/1.0\r\n\r\n";

async function startBehind(trusted: string[], headerIsOptional = false) {
  const server = await startSecuredServer({ proxies: { trusted, headerIsOptional } });
  onTestFinished(() => server.stop());
  return server;
}

async function exchange(port: number, ...pieces: Array<string | Buffer>) {
  const socket = connect({ host: "127.0.0.1", port, noDelay: true });
  let answer = "";
  socket.on("data", (bytes) => (answer += bytes)).on("error", () => {});
  const closed = new Promise((resolve) => socket.once("close", resolve));
  for (const piece of pieces) await new Promise((resolve) => socket.write(piece, () => setImmediate(resolve)));
  await closed;
  return answer;
}

/** Other systems have one loopback address. */
test.runIf(process.platform === "linux").each([1, 2])(
  "behind HAProxy, version %i names the client of every protocol",
  async (version) => {
    const server = await startBehind(["127.0.0.0/30"]);
    const gateway = `127.0.0.1:${server.port}`;
    const ownFile = join(temporaryDirectory(), "haproxy.cfg");
    const timeouts = "timeout connect 2s\n timeout client 1m\n timeout server 1m";
    writeFileSync(
      ownFile,
      `listen clients\n mode tcp\n ${timeouts}\n bind "$BUSWAY_PROXY_BIND"\n server one ${gateway} send-proxy\n`,
    );
    const variables = { BUSWAY_GATEWAY_1: gateway, BUSWAY_GATEWAY_2: gateway, BUSWAY_SEND_PROXY: "on" };
    const proxy = await startHaproxy(version === 1 ? ownFile : "haproxy.cfg", variables);
    onTestFinished(async () => void (await proxy.stop()));
    const api = apiOn(proxy.port);
    const from = { host: "127.0.0.1", port: proxy.port, localAddress: CLIENT };
    const tls = { ca: await server.authority.certificate(), servername: "localhost" };
    const put = async (request: typeof httpRequest, name: string, authorization = sign()) => {
      const options = {
        ...from,
        ...tls,
        method: "PUT",
        path: `/$api/entities/${name}`,
        headers: { authorization },
        agent: false,
      };
      const [response] = await once(request(options).end('{"kind": "queue"}'), "response");
      return response.resume().statusCode;
    };

    expect([await put(httpRequest, "plain"), await put(httpsRequest, "secure")]).toEqual([200, 200]);
    expect(await trailOf(api, { action: "createEntity" })).toMatchObject([{ address: CLIENT }, { address: CLIENT }]);

    const container = rhea.create_container();
    const login = { username: ROOT_KEY_NAME, password: ROOT_KEY, reconnect: false };
    const overSocket = (open) => () => ({ connect: (_port, _host, _options, opened) => open(opened), ...from });
    const overWebSocket = container.websocket_connect(WebSocket);
    for (const connection_details of [
      overSocket((opened) => connect(from, opened)),
      overSocket((opened) => connectTls({ ...from, ...tls }, opened)),
      overWebSocket(`wss://127.0.0.1:${proxy.port}/$servicebus/websocket`, ["amqp"], { localAddress: CLIENT, ...tls }),
    ]) {
      const connection = container.connect({ ...login, connection_details });
      connection.on("disconnected", () => {}).on("connection_error", () => {});
      await once(connection, "connection_open");
    }
    const { items } = await api.call("listConnections", {});
    expect(items.map(({ remoteAddress, secure }) => `${remoteAddress} ${secure}`).sort()).toEqual(
      [false, true, true].map((secure) => `${CLIENT} ${secure}`),
    );

    const headers = { ServiceBusAuthorization: sign() };
    const listener = new WebSocket(`ws://127.0.0.1:${proxy.port}/$hc/relay?sb-hc-action=listen`, {
      localAddress: CLIENT,
      headers,
    });
    await once(
      listener.on("error", () => {}),
      "open",
    );
    expect((await api.call("listListeners", { path: "relay" })).items).toMatchObject([{ remoteAddress: CLIENT }]);
    listener.close();

    for (let count = 0; count <= BRAKE.promptRefusals; count++) await put(httpRequest, "no", sign({ key: "wrong" }));
    expect(server.logged).toContainEqual(expect.stringMatching(/its refusals are slowed {"client":"127.0.0.77"}/));
    expect(server.logged.join("\n")).not.toContain("PROXY header");
  },
);

test("only a named proxy is believed, and it must send a sound header", async () => {
  const header = "PROXY TCP4 192.0.2.7 192.0.2.1 40000 5671\r\n";
  const stranger = await startBehind(["192.0.2.1"]);
  expect(await exchange(stranger.port, header + HEALTH)).toBe("");
  expect(stranger.logged.at(-1)).toContain("--trusted-proxy does not name");
  expect(await exchange(stranger.port, HEALTH)).toContain("HTTP/1.1 200");

  const named = await startBehind(["127.0.0.1"]);
  expect(await exchange(named.port, HEALTH)).toBe("");
  expect(named.logged.at(-1)).toContain("sent no PROXY header");
  expect(await exchange(named.port, `PROXY TCP4 nonsense\r\n${HEALTH}`)).toBe("");
  expect(named.logged.at(-1)).toContain("malformed");
  expect(await exchange(named.port, ...header, HEALTH)).toContain("HTTP/1.1 200");
  // A proxy on this machine does not lend its clients this machine's right to do without TLS.
  expect(await exchange(named.port, `${header}GET /$api HTTP/1.0\r\n\r\n`)).toContain("HTTP/1.1 403");

  const lenient = await startBehind(["127.0.0.1"], true);
  for (const start of ["", header]) expect(await exchange(lenient.port, start + HEALTH)).toContain("HTTP/1.1 200");
});

test("headers are read whole, with IPv6 and with notes, or refused", () => {
  const hex = (text: string) => Buffer.from(V2 + text, "hex");
  const six = hex(`21210028${"20010db8".padEnd(30, "0")}07${"0".repeat(32)}9c40162704000100`);
  const client = { address: "2001:db8::7", port: 40_000 };
  expect(readProxyHeader(Buffer.concat([six, Buffer.from("AMQP")]))).toEqual({ kind: "whole", length: 56, client });
  for (let length = 1; length < six.length; length++)
    expect(readProxyHeader(six.subarray(0, length)).kind).toBe("partial");
  expect(readProxyHeader(Buffer.from("PROXY TCP6 2001:db8::7 ::1 40000 1\r\n"))).toMatchObject({ client });
  for (const own of [hex("20000000"), Buffer.from("PROXY UNKNOWN\r\n")]) {
    expect(readProxyHeader(own)).toEqual({ kind: "whole", length: own.length, client: null });
  }
  const texts = ["TCP4 ::1 ::1 1 1\r\n", "TCP4 192.0.2.7 192.0.2.1 65536 1\r\n", "x".repeat(200)];
  for (const bad of [hex("31110000"), hex("2111000100"), ...texts.map((text) => Buffer.from(`PROXY ${text}`))]) {
    expect(readProxyHeader(bad).kind).toBe("malformed");
  }
});

test.each([
  [["--trusted-proxy", "10.0.0.0/33"], "must be an IP address"],
  [["--proxy-header-optional"], "needs --trusted-proxy"],
  [["--audit-max-age", "1s"], "at least 1m"],
])("serve %j is refused", async (flags, reason) => {
  const { code, stderr } = await runBusway(["serve", "--in-memory", "--port", "0", ...flags]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(reason)]);
});

test("a named proxy that resets its connection before it is accepted is not blamed", async () => {
  const server = await startBehind(["127.0.0.1"]);
  const header = "PROXY UNKNOWN\r\n";
  // This process, and so the server, stands still until the other has gone.
  const reset = `const socket = net.connect(${server.port}, "127.0.0.1");
    socket.write(${JSON.stringify(header)}, () => socket.resetAndDestroy());`;
  execFileSync(process.execPath, ["-e", reset]);
  expect(await exchange(server.port, header, HEALTH)).toContain("200 OK");
  expect(server.logged.join("\n")).not.toContain("PROXY header");
});
