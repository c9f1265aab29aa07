import { once } from "node:events";
import { type AddressInfo, isIPv6, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { connect, createServer, type Server, type TLSSocket } from "node:tls";
import type { Runtime } from "../../base/runtime.ts";
import { closeSoon, SocketConnection } from "./socket-connection.ts";
import type { ConnectionListener, OnwardAddress, PeerConnection, PeerTransport } from "./transport.ts";

export interface TlsTransportOptions {
  readonly runtime: Runtime;
  readonly host: string;
  /** 0 picks a free one. */
  readonly port: number;
  /** The host, or host and port, that other nodes dial. Null for the address that is listened on. */
  readonly advertisedAddress: string | null;
  /** How many connections this node carries for others at a time. */
  readonly maxPassedOn?: number;
}

const TLS_OPTIONS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256" } as const;
const KEY_IDENTITY = "busway";
/** Followed by the name of the node that is wanted. */
const ONWARD_IDENTITY = "busway-onward:";
const MAX_PASSED_ON = 256;
/** A link carries heartbeats, so one as quiet as this has lost both its ends. */
const PASSED_ON_IDLE_MS = 60_000;
const HANDSHAKE_TIMEOUT_MS = 5_000;
const MAX_CONNECTIONS = 4_096;
const CLOSE_WAIT_MS = 1_000;

/** Nodes prove to each other that they hold the unit's key. There are no certificates to issue or renew. */
export class TlsTransport implements PeerTransport {
  private key: Buffer | null = null;
  private server: Server | null = null;
  private readonly accepted = new Set<Socket>();
  private passedOn = 0;

  constructor(private readonly options: TlsTransportOptions) {}

  async listen(
    key: Buffer,
    accept: (connection: PeerConnection) => ConnectionListener,
    onwardAddress: OnwardAddress,
  ): Promise<string> {
    const { runtime, host, port, advertisedAddress } = this.options;
    const advertised = advertisedAddress === null ? null : parseAddress(advertisedAddress);
    const onwardNames = new WeakMap<TLSSocket, string>();
    const pskCallback = (socket: TLSSocket, identity: string): Buffer => {
      if (identity.startsWith(ONWARD_IDENTITY)) onwardNames.set(socket, identity.slice(ONWARD_IDENTITY.length));
      return key;
    };
    const server = createServer({ ...TLS_OPTIONS, handshakeTimeout: HANDSHAKE_TIMEOUT_MS, pskCallback });
    server.maxConnections = MAX_CONNECTIONS;
    server.on("connection", (socket: Socket) => {
      this.accepted.add(socket);
      socket.once("close", () => this.accepted.delete(socket));
    });
    server.on("secureConnection", (socket) => {
      const name = onwardNames.get(socket);
      if (name === undefined) new SocketConnection(runtime, socket, accept);
      else this.passOn(socket, onwardAddress(name));
    });
    server.on("tlsClientError", (_error, socket) => socket.destroy());
    await once(server.listen(port, host), "listening");
    this.key = key;
    this.server = server;
    const bound = server.address() as AddressInfo;
    return formatAddress(advertised?.host ?? reachableHost(bound.address), advertised?.port ?? bound.port);
  }

  connect(address: string, listener: ConnectionListener, onwardTo?: string): PeerConnection {
    const socket = this.dial(address, onwardTo === undefined ? KEY_IDENTITY : ONWARD_IDENTITY + onwardTo);
    return new SocketConnection(this.options.runtime, socket, () => listener);
  }

  async close(): Promise<void> {
    const { server } = this;
    if (server === null) return;
    this.server = null;
    const timer = this.options.runtime.steadyClock.after(CLOSE_WAIT_MS, () => {
      for (const socket of this.accepted) socket.destroy();
    });
    await once(server.close(), "close");
    timer.cancel();
  }

  private dial(address: string, identity: string): TLSSocket {
    const { host, port } = parseAddress(address);
    const { key } = this;
    if (key === null || port === null) throw new Error(`Cannot dial '${address}' before listening, or without a port.`);
    return connect({
      ...TLS_OPTIONS,
      host,
      port,
      pskCallback: () => ({ psk: key, identity }),
      // Asked only if the other side ignored the key and showed a certificate, which no node does.
      checkServerIdentity: () => new Error(`What answers at ${address} does not hold this unit's key.`),
      rejectUnauthorized: true,
    });
  }

  /** The second leg asks for nobody, so there is never a third. */
  private passOn(near: TLSSocket, address: string | null): void {
    if (address === null || this.passedOn >= (this.options.maxPassedOn ?? MAX_PASSED_ON)) {
      near.destroy();
      return;
    }
    const far = this.dial(address, KEY_IDENTITY);
    this.passedOn += 1;
    near.once("close", () => {
      this.passedOn -= 1;
    });
    this.carry(near, far);
    this.carry(far, near);
  }

  private carry(from: TLSSocket, to: TLSSocket): void {
    from.setNoDelay(true);
    from.setTimeout(PASSED_ON_IDLE_MS, () => from.destroy());
    from.on("error", () => to.destroy());
    from.once("close", () => closeSoon(this.options.runtime, to));
    from.pipe(to);
  }
}

function parseAddress(address: string): { readonly host: string; readonly port: number | null } {
  if (isIPv6(address)) return { host: address, port: null };
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(address) ?? [];
  const host = bracketed ?? plain;
  if (host === undefined || Number(port ?? 1) < 1 || Number(port ?? 1) > 65_535) {
    throw new Error(`The peer address '${address}' is not of the form HOST or HOST:PORT.`);
  }
  return { host, port: port === undefined ? null : Number(port) };
}

function formatAddress(host: string, port: number): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Nobody can dial "all interfaces", so one of them is named. */
function reachableHost(boundHost: string): string {
  if (boundHost !== "0.0.0.0" && boundHost !== "::") return boundHost;
  const addresses = Object.values(networkInterfaces()).flatMap((list) => list ?? []);
  return addresses.find(({ family, internal }) => family === "IPv4" && !internal)?.address ?? "127.0.0.1";
}
