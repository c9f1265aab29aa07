import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { afterAll, beforeAll } from "vitest";
import { Authenticator } from "../../../../src/auth/authenticator.ts";
import { createDevelopmentToken } from "../../../../src/auth/jwt.ts";
import { type LogFields, silentLogger } from "../../../../src/base/logger.ts";
import type { Runtime } from "../../../../src/base/runtime.ts";
import { EntityClient } from "../../../../src/entity-client/index.ts";
import { AmqpFront } from "../../../../src/gateway/amqp/amqp-front.ts";
import type { QueueSettings, SubscriptionSettings } from "../../../../src/model/setting-table.ts";
import { type RunningServer, startServer } from "../../../../src/server/server.ts";
import { ManualRuntime } from "../../../cluster/manual-runtime.ts";
import { Peer, type PeerOptions } from "./peer.ts";

/** An AMQP front on a real broker and store, whose own deadlines come only when a test skips ahead to them. */
export class Gateway {
  server!: RunningServer;
  front!: AmqpFront;
  port = 0;
  readonly logs: Array<LogFields & { level: string; message: string }> = [];
  private readonly time = new ManualRuntime();
  private readonly startedAtMs = Date.now();
  private readonly listener = createServer({ noDelay: true, pauseOnConnect: true });
  private nameCount = 0;

  async start() {
    this.server = await startServer({
      storage: { kind: "memory" },
      host: "127.0.0.1",
      ports: [{ port: 0, optional: false }],
      development: "on",
      logger: silentLogger,
    });
    const { catalog, node } = this.server;
    const runtime: Runtime = {
      messageClock: this.server.runtime.messageClock,
      namespaceClocks: this.server.runtime.namespaceClocks,
      steadyClock: this.time.steadyClock,
      wallTimeMs: () => this.wallTimeMs(),
      defer: (callback) => setImmediate(callback),
      random: this.time.random,
    };
    const log = (level: string) => (fields: LogFields, message: string) => {
      this.logs.push({ ...fields, level, message });
    };
    const logger = { debug: log("debug"), info: log("info"), warn: log("warn"), error: log("error") };
    const authenticator = new Authenticator({ directory: catalog, runtime, logger, development: true, issuer: null });
    const entities = new EntityClient({ router: node.router, catalog, runtime, peers: node.peers });
    this.front = new AmqpFront({ catalog, authenticator, entities, runtime, logger, version: "1.2.3" });
    this.listener.on("connection", (socket) => {
      const client = { remoteAddress: "127.0.0.1", remotePort: socket.remotePort!, secure: false };
      this.front.accept(socket, { ...client, host: null, foreignSite: false });
    });
    await once(this.listener.listen(0, "127.0.0.1"), "listening");
    this.port = (this.listener.address() as AddressInfo).port;
    return this;
  }

  async stop() {
    await this.front.close();
    this.listener.close();
    await this.server.stop();
  }

  get catalog() {
    return this.server.catalog;
  }

  /** What the front logged because of a bug. */
  get failures() {
    return this.logs.filter(({ level }) => level === "error");
  }

  wallTimeMs() {
    return this.startedAtMs + this.time.wallTimeMs();
  }

  /** Moves the clocks of handshakes, heartbeats and tokens. */
  skip(milliseconds: number) {
    this.time.advance(milliseconds);
  }

  messageTimeMs() {
    return this.server.runtime.messageClock.nowMs();
  }

  /** Moves the clock of locks, schedules and transactions. */
  advance(milliseconds: number) {
    return this.server.clock.advance(milliseconds);
  }

  async queue(settings: Partial<QueueSettings> = {}) {
    return (await this.catalog.entities.create("default", "queue", `Queue${++this.nameCount}`, settings)).name;
  }

  async subscription(settings: Partial<SubscriptionSettings> = {}) {
    const { name: topic } = await this.catalog.entities.create("default", "topic", `Topic${++this.nameCount}`, {});
    await this.catalog.subscriptions.create({ namespace: "default", topic, subscription: "Sub" }, settings);
    return { topic, path: `${topic}/Subscriptions/Sub` };
  }

  /** What a token credential gives. */
  credential() {
    return createDevelopmentToken({ subject: "app", roles: ["Manage"], expiresAtMs: this.wallTimeMs() + 3_600_000 });
  }

  connect(options?: PeerOptions) {
    return Peer.connect(this.port, options);
  }
}

/** One gateway for all the tests of a file, none of which may make it log a failure. */
export function useGateway() {
  const gateway = new Gateway();
  beforeAll(() => gateway.start().then(() => {}));
  afterAll(async () => {
    await gateway.stop();
    if (gateway.failures.length > 0) throw gateway.failures[0]!.err;
  });
  return gateway;
}
