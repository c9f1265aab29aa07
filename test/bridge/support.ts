import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { expect, onTestFinished } from "vitest";
import { ClientSender } from "../../src/amqp/client/links.ts";
import { parseConnectionString } from "../../src/auth/connection-string.ts";
import { Backoff } from "../../src/bridge/backoff.ts";
import { RemoteQueue } from "../../src/bridge/remote-queue.ts";
import { RemoteServer } from "../../src/bridge/remote-server.ts";
import { Bus, type Readable } from "../support/bus.ts";
import { Program, portOf, runBusway, startServer } from "../support/server.ts";

interface Reachable {
  readonly connectionString: string;
}

/** The SDK's clients of a server. They close before a server that was started earlier stops. */
export function clientsOf<Server extends Reachable>(server: Server) {
  const bus = new Bus(server);
  onTestFinished(() => bus.close());
  return Object.assign(bus, { running: server, connectionString: server.connectionString });
}

export const startSide = async () => clientsOf(await startServer());

export async function queuesOn(source: Bus, target: Bus, options = {}, name = "orders") {
  return [await source.queue(options, name), await target.queue(options, name)] as const;
}

const argumentsOf = (from: Reachable, to: Reachable, rest: string[]) => [
  "bridge",
  ...["--from", from.connectionString, "--to", to.connectionString],
  ...rest,
];

export function startBridge(from: Reachable, to: Reachable, ...rest: string[]) {
  const program = new Program(argumentsOf(from, to, rest));
  onTestFinished(async () => void (await program.end("SIGKILL")));
  return program;
}

export const runBridge = (from: Reachable, to: Reachable, ...rest: string[]) => runBusway(argumentsOf(from, to, rest));

/** Runs it with `--once`, expects the exit code, and gives its report and remarks. */
export async function bridgeOnce(from: Reachable, to: Reachable, rest: string[] = [], code = 0) {
  const result = await runBridge(from, to, "--once", "--json", ...rest);
  expect(result.code, result.stderr + result.stdout).toBe(code);
  return { ...JSON.parse(result.stdout), stderr: result.stderr };
}

/** For what the SDK would change or cannot ask: messages as bytes, and any request. */
export function rawQueue({ connectionString }: Reachable, path: string) {
  const backoff = new Backoff(1, new AbortController().signal, () => {});
  const server = new RemoteServer(parseConnectionString(connectionString), "test", backoff);
  onTestFinished(() => server.close());
  const queue = new RemoteQueue(server, path, 60_000);
  return Object.assign(queue, {
    async send(bytes: Buffer) {
      const sender = new ClientSender((await server.signIn()).connection.beginSession(), { address: path });
      await (await sender.ready()).send(bytes);
    },
    async all() {
      const messages = [];
      for await (const page of queue.peek()) messages.push(...page);
      return messages;
    },
  });
}

export async function setState(queue: Readable, sessionId: string, state: string) {
  const session = await queue.session(sessionId);
  await session.setSessionState(state).finally(() => session.close());
}

export async function stateOf(queue: Readable, sessionId: string) {
  const session = await queue.session(sessionId);
  return session.getSessionState().finally(() => session.close());
}

/** A way to a server on which a test sees each chunk, and can end the connection in its place. */
export async function startTap(server: Reachable) {
  const sockets = new Set<Socket>();
  const listener = createServer((client) => {
    const upstream = connect(portOf(server.connectionString), "127.0.0.1");
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from.setNoDelay(true));
      from.on("data", (chunk) => (tap.passes(chunk, from === client) ? to.write(chunk) : from.destroy()));
      from.on("error", () => {}).on("close", () => sockets.delete(from) && to.end());
    }
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = listener.address() as AddressInfo;
  const tap = {
    connectionString: server.connectionString.replace(/sb:\/\/[^;]*/, `sb://127.0.0.1:${port}`),
    passes: (_chunk: Buffer, _isToServer: boolean) => true,
  };
  return tap;
}
