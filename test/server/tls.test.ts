import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect, createServer } from "node:tls";
import { ServiceBusClient } from "@azure/service-bus";
import { expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { silentLogger } from "../../src/base/logger.ts";
import { CertificateFiles } from "../../src/server/tls/certificate-files.ts";
import { issueAuthority, issueServerCertificate } from "../../src/server/tls/issuing.ts";
import { LocalAuthority } from "../../src/server/tls/local-authority.ts";
import { MAX_ADDED_AUTHORITIES } from "../../src/server/tls/stored-authorities.ts";
import { openEmbeddedStores } from "../../src/store/open.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { buildVersion1, hasHistory } from "../support/released-build.ts";
import { MAIN, runBusway, ServerProcess, startServer, temporaryDirectory } from "../support/server.ts";
import { connect as connectSdk, peekAll } from "./clients.ts";

/** The certificate that the server shows, once it has passed every check. */
async function handshake(port: number, ca: string, servername?: string) {
  const socket = connect({ port, host: "127.0.0.1", servername, ca });
  try {
    await once(socket, "secureConnect");
    return socket.getPeerX509Certificate()!;
  } finally {
    socket.destroy();
  }
}

async function newStore() {
  const stores = await openEmbeddedStores({ inMemory: true });
  onTestFinished(() => stores.close());
  return stores.gatewayStore;
}

test("what busway ca prints vouches for the server under each of its names, across restarts", async () => {
  const server = await ServerProcess.start(["--hostname", "bus.example.com,10.1.2.3,fd00::1"]);
  const { stdout: ca } = await runBusway(["ca", "--connection-string", server.connectionString]);
  for (const name of [undefined, "localhost", "shop.localhost", "bus.example.com", "shop.bus.example.com"]) {
    await handshake(server.port, ca, name);
  }
  const certificate = await handshake(server.port, ca);
  expect(["10.1.2.3", "fd00::1", "::1"].filter((address) => !certificate.checkIP(address))).toEqual([]);
  await expect(handshake(server.port, ca, "other.example.com")).rejects.toThrow("does not match");
  expect(ca).not.toContain("PRIVATE");

  await server.stop();
  expect(JSON.parse((await runBusway(["ca", "--data", server.dataDirectory, "--json"])).stdout)).toEqual({
    certificate: ca,
  });
  await server.restart();
  expect((await handshake(server.port, ca)).fingerprint256).toBe(certificate.fingerprint256);
});

test("the SDK sends through a WebSocket over TLS", async () => {
  const server = await startServer();
  await connectSdk(server.connectionString).admin.createQueue("jobs");
  const webSocketOptions = {
    webSocket: WebSocket as never,
    webSocketConstructorOptions: { ca: await server.caCertificate() },
  };
  const client = new ServiceBusClient(server.connectionString, { webSocketOptions, retryOptions: { maxRetries: 0 } });
  await client.createSender("jobs").sendMessages({ body: "x".repeat(200_000) });
  await client.close();
  expect((await peekAll(server.connectionString, "jobs")).map(({ body }) => body.length)).toEqual([200_000]);
});

test("whoever takes the local authority's key still cannot pose as another site", async () => {
  const authority = await issueAuthority(["localhost", "127.0.0.1"], null);
  for (const name of ["bank.example", "10.9.9.9"]) {
    const impostor = createServer(await issueServerCertificate(authority, [name])).listen(0, "127.0.0.1");
    onTestFinished(() => void impostor.close());
    await once(impostor, "listening");
    const { port } = impostor.address() as { port: number };
    await expect(handshake(port, authority.cert, "bank.example")).rejects.toThrow("permitted subtree violation");
  }
});

const authoritiesIn = (pem: string) => pem.split(/(?=-----BEGIN)/);

test("nodes that start together share one authority, and one more for each new name", async () => {
  const store = await newStore();
  const node = (...hostnames: string[]) => new LocalAuthority(store, hostnames, silentLogger);
  const [first, second] = await Promise.all([node().certificate(), node().certificate()]);
  expect(second).toBe(first);

  const names = ["a.example.com", "a.example.com", "b.example.com", "under.localhost"];
  await Promise.all(names.map((name) => node(name).current()));
  expect(authoritiesIn(await node().certificate())).toEqual([first, expect.any(String), expect.any(String)]);
});

test("the authorities are read once for all who ask together, and are still given while the store is down", async () => {
  const store = await newStore();
  const authority = new LocalAuthority(store, [], silentLogger);
  const certificate = await authority.certificate();
  const read = vi.spyOn(store, "readSetting");
  await Promise.all(Array.from({ length: 50 }, () => authority.certificate()));
  expect(read).toHaveBeenCalledTimes(2);
  read.mockRejectedValue(new Error("The gateway store is unavailable."));
  expect(await authority.certificate()).toBe(certificate);
});

test("a name for which no more authorities may be added is an error in the log, and harms no other", async () => {
  const store = await newStore();
  const first = await new LocalAuthority(store, [], silentLogger).current();
  const identity = JSON.parse((await store.readSetting("local-authority"))!);
  await store.swapSetting("added-authorities", JSON.stringify(Array(MAX_ADDED_AUTHORITIES).fill(identity)), null);
  const error = vi.fn();
  expect(await new LocalAuthority(store, ["10.1.2.3"], { ...silentLogger, error }).current()).toEqual(first);
  expect(error.mock.calls).toEqual([[{ hostnames: ["10.1.2.3"] }, expect.stringContaining("has no certificate")]]);
});

test("after a restart with a new name or address, clients of the old names need no new trust", async () => {
  const server = await ServerProcess.start(["--hostname", "old.example.com"]);
  const trusted = async () => (await fetch(server.url("/$ca"))).text();
  const old = await trusted();

  await server.restart(["--hostname", "new.example.com,a.b.old.example.com"]);
  const [, added] = authoritiesIn(await trusted());
  for (const name of [undefined, "shop.localhost", "old.example.com", "shop.a.b.old.example.com"]) {
    await handshake(server.port, old, name);
  }
  for (const name of ["new.example.com", "shop.new.example.com"]) await handshake(server.port, added!, name);
  expect(server.program.stderr).toContain("added an authority");

  await server.restart(["--hostname", "10.1.2.3,busway"]);
  const all = await trusted();
  expect(authoritiesIn(all)).toEqual([old, added, expect.any(String)]);
  const unnamed = await handshake(server.port, all);
  expect([unnamed.checkIP("10.1.2.3"), unnamed.checkHost("busway")]).toEqual(["10.1.2.3", "busway"]);
  await handshake(server.port, all, "shop.busway");
  for (const name of ["localhost", "old.example.com"]) await handshake(server.port, old, name);
});

describeWithPostgres("the gateways of a unit", () => {
  const postgres = usePostgres({ fsync: "off" });

  test.for(hasHistory ? ["this release", "version 1"] : ["this release"])(
    "one that starts with a new name leaves the authority alone, and one of %s restarts unharmed",
    async (release) => {
      const store = ["--store", await postgres().createDatabase(release.replace(" ", "_")), "--dev"];
      const command = [process.execPath, release === "version 1" ? buildVersion1() : MAIN, "serve"];
      const flags = [...store, "--role", "gateway", "--hostname", "bus.example.com"];
      const other = await ServerProcess.start(flags, { command });
      const old = await (await fetch(other.url("/$ca"))).text();

      const newcomer = await ServerProcess.start([...flags, "--hostname", "new.example.org"]);
      await handshake(newcomer.port, await (await fetch(newcomer.url("/$ca"))).text(), "new.example.org");
      await other.restart();
      for (const { port } of [other, newcomer]) {
        for (const name of [undefined, "bus.example.com", "shop.bus.example.com"]) await handshake(port, old, name);
      }
      const { stdout } = await runBusway(["ca", ...store.slice(0, 2)]);
      expect(authoritiesIn(stdout)).toEqual([old, expect.any(String)]);
    },
  );
});

test.for([[], ["10.1.2.3"]])(
  "a running server renews its certificate before it expires, under the same authority (%#)",
  async (hostnames) => {
    const store = await newStore();
    await new LocalAuthority(store, [], silentLogger).current();
    const authority = new LocalAuthority(store, hostnames, silentLogger);
    const [ca, before] = [await authority.certificate(), await authority.current()];
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(new X509Certificate(before.cert).validTo) - 86_400_000 });
    onTestFinished(() => void vi.useRealTimers());
    await expect.poll(() => authority.current(), { timeout: 30_000 }).not.toEqual(before);
    expect(await authority.certificate()).toBe(ca);
  },
);

test("the operator's certificate is reloaded when it changes, but not while it is half replaced", async () => {
  const directory = temporaryDirectory();
  const [certFile, keyFile] = [join(directory, "cert.pem"), join(directory, "key.pem")];
  const authority = await issueAuthority(["127.0.0.1"], null);
  const [old, renewed] = await Promise.all([1, 2].map(() => issueServerCertificate(authority, ["127.0.0.1"])));
  writeFileSync(certFile, old!.cert);
  writeFileSync(keyFile, old!.key);
  const server = await ServerProcess.start(["--in-memory", "--tls-cert", certFile, "--tls-key", keyFile]);
  const shown = async () => (await handshake(server.port, authority.cert)).toString();

  writeFileSync(certFile, renewed!.cert);
  while (!server.program.stderr.includes("do not match")) {
    expect(await shown()).toBe(old!.cert);
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  writeFileSync(keyFile, renewed!.key);
  await expect.poll(shown, { timeout: 30_000, interval: 100 }).toBe(renewed!.cert);
});

test.each<[string, (parts: string[]) => string]>([
  ["Windows line ends", (parts) => parts.join("").replaceAll("\n", "\r\n")],
  ["a byte order mark before each part", (parts) => parts.map((part) => `\uFEFF${part}`).join("")],
  ["old Mac line ends", (parts) => parts.join("").replaceAll("\n", "\r")],
  ["no line end between its parts", (parts) => `${parts.map((part) => part.trim()).join("")}\n`],
  ["the indent of a YAML file", (parts) => parts.join("").replace(/^(?=.)/gm, "    ")],
])("a certificate chain and its key are read whole with %s", async (_, save) => {
  const authority = await issueAuthority(["127.0.0.1"], null);
  const own = await issueServerCertificate(authority, ["127.0.0.1"]);
  const [leaf, issuer, key] = [own.cert, authority.cert, own.key].map((pem) => `${pem.trim()}\n`);
  const directory = temporaryDirectory();
  const paths = { cert: join(directory, "cert.pem"), key: join(directory, "key.pem") };
  writeFileSync(paths.cert, save([leaf, issuer]));
  writeFileSync(paths.key, save([key]));
  expect(await (await CertificateFiles.open(paths, silentLogger)).current()).toEqual({ cert: leaf + issuer, key });
});
