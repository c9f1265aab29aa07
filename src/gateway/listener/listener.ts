import type { Server, Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { isLoopback } from "../../base/hosts.ts";
import type { Logger } from "../../base/logger.ts";
import { type Clock, delay } from "../../base/runtime.ts";
import type { ClientInfo, PortRequest, StreamFront } from "../../model/fronts.ts";
import { bindPort } from "./bind.ts";
import { HttpDispatcher, type HttpRoutes } from "./http-dispatcher.ts";
import { describeClient } from "./request-context.ts";
import { type Protocol, sniff } from "./sniff.ts";
import { type Certificates, TlsTerminator } from "./tls-terminator.ts";
import { type ProxySettings, TrustedProxies } from "./trusted-proxies.ts";

export interface ListenerOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly certificates: Certificates;
  /** Null on a node that serves no clients. */
  readonly amqp: StreamFront | null;
  readonly routes: HttpRoutes;
  /** The names that the operator says this server has. */
  readonly hostnames: readonly string[];
  /** Whether other machines may connect without TLS. This one always may. */
  readonly allowPlaintext: boolean;
  readonly proxies?: ProxySettings;
  /** For each of: a proxy's header, the first bytes, the TLS handshake, the headers of a request. */
  readonly handshakeTimeoutMs?: number;
  readonly maxConnections?: number;
}

const HANDSHAKE_TIMEOUT_MS = 20_000;
const MAX_CONNECTIONS = 100_000;
const CLOSE_POLL_MS = 10;

/** A server refuses a protocol header by answering with the one that it wants (AMQP 1.0, sections 2.2 and 5.2). */
const AMQP_TLS_HEADER = Buffer.from("AMQP\x02\x01\x00\x00", "latin1");

/** Every port speaks AMQP, HTTP and WebSockets, in plaintext or in TLS, so one connection string serves all clients. */
export class Listener {
  private readonly servers: Server[] = [];
  private readonly sockets = new Set<Socket>();
  private readonly http: HttpDispatcher;
  private readonly tls: TlsTerminator;
  private readonly proxies: TrustedProxies | undefined;
  private readonly handshakeTimeoutMs: number;
  private accepting = true;

  constructor(private readonly options: ListenerOptions) {
    const handshakeTimeoutMs = options.handshakeTimeoutMs ?? HANDSHAKE_TIMEOUT_MS;
    this.handshakeTimeoutMs = handshakeTimeoutMs;
    this.http = new HttpDispatcher({ ...options, handshakeTimeoutMs, admits: (client) => this.admits(client) });
    this.proxies = options.proxies && new TrustedProxies(options.proxies, options.clock, options.logger);
    const secured = (socket: Socket): void => {
      this.proxies?.nameClient(socket);
      this.identify(socket.on("error", () => socket.destroy()));
    };
    this.tls = new TlsTerminator({ ...options, handshakeTimeoutMs, secured });
  }

  /** Gives the ports that were opened, in the order asked. */
  async listen(host: string, requests: readonly PortRequest[]): Promise<number[]> {
    const ports: number[] = [];
    for (const request of requests) {
      const bound = await bindPort(host, request, (socket) => this.accept(socket));
      if (bound === null) continue;
      ports.push(bound.port);
      for (const server of bound.servers) {
        server.on("error", (error) => this.options.logger.error({ err: error }, "a connection could not be accepted"));
        this.servers.push(server);
      }
    }
    return ports;
  }

  /** While false, each HTTP answer ends its connection, so that the next request passes the load balancer. */
  set keepsHttpAlive(keepsAlive: boolean) {
    this.http.keepsAlive = keepsAlive;
  }

  /** Closes the ports and idle HTTP connections. Other connections go on, for their fronts to close in good order. */
  stopAccepting(): void {
    this.accepting = false;
    for (const server of this.servers.splice(0)) server.close();
    this.http.close();
  }

  /** Gives requests under way some time to be answered. */
  async finishRequests(graceMs: number): Promise<void> {
    const { clock } = this.options;
    const deadlineMs = clock.nowMs() + graceMs;
    while (this.http.isBusy && clock.nowMs() < deadlineMs) await delay(clock, CLOSE_POLL_MS);
  }

  /** Cuts off whoever is still connected. */
  close(): void {
    this.stopAccepting();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(socket: Socket): void {
    const limit = this.options.maxConnections ?? MAX_CONNECTIONS;
    if (this.sockets.size >= limit) {
      this.options.logger.warn({ client: socket.remoteAddress, limit }, "refused a connection: too many are open");
      socket.destroy();
      return;
    }
    this.sockets.add(socket);
    socket.once("close", () => this.sockets.delete(socket)).on("error", () => socket.destroy());
    if (this.proxies?.includes(socket))
      this.proxies.readHeader(socket, this.handshakeTimeoutMs, () => this.identify(socket));
    else this.identify(socket);
  }

  private identify(socket: Socket): void {
    sniff(socket, this.options.clock, this.handshakeTimeoutMs, (protocol) => this.dispatch(socket, protocol));
  }

  private dispatch(socket: Socket, protocol: Protocol): void {
    const { amqp } = this.options;
    if (!this.accepting) socket.destroy();
    else if (protocol === "http") this.http.accept(socket);
    else if (protocol === "tls" && !(socket instanceof TLSSocket)) void this.tls.accept(socket);
    else if (protocol === "amqp" && amqp !== null) this.acceptAmqp(socket, amqp);
    else if (protocol === "proxy") this.refuseProxyHeader(socket);
    else socket.destroy();
  }

  private refuseProxyHeader(socket: Socket): void {
    const client = socket.remoteAddress;
    socket.destroy();
    // A connection that was reset before it was accepted has no address, and may well have been a named proxy's.
    if (client === undefined) return;
    this.options.logger.warn({ client }, "refused a PROXY header from an address that --trusted-proxy does not name");
  }

  private acceptAmqp(socket: Socket, amqp: StreamFront): void {
    const client = describeClient(socket);
    if (this.admits(client)) amqp.accept(socket, client);
    else socket.end(AMQP_TLS_HEADER, () => socket.destroy());
  }

  private admits(client: ClientInfo): boolean {
    if (client.secure || this.options.allowPlaintext || isLoopback(client.remoteAddress)) return true;
    this.options.logger.warn(
      { client: client.remoteAddress },
      "refused a client on another machine that did not use TLS; --allow-plaintext would admit it",
    );
    return false;
  }
}
