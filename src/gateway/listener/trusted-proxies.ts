import { BlockList, isIP, type Socket } from "node:net";
import { isLoopback } from "../../base/hosts.ts";
import type { Logger } from "../../base/logger.ts";
import type { Clock } from "../../base/runtime.ts";
import { type Endpoint, readProxyHeader } from "./proxy-header.ts";

export interface ProxySettings {
  /** Addresses, or networks such as `10.0.0.0/24`. */
  readonly trusted: readonly string[];
  /** For the time in which proxies are being told to send the header. Until they do, a client could write its own. */
  readonly headerIsOptional: boolean;
}

const FAULTS = {
  absent: "refused a trusted proxy that sent no PROXY header; have it send one, or add --proxy-header-optional",
  malformed: "refused a trusted proxy whose PROXY header is malformed",
} as const;

/** Gives each connection from a named proxy its client's address, so that all that reads the socket sees that one. */
export class TrustedProxies {
  private readonly networks = new BlockList();
  /** By the ends of the connection, which are all that the TLS socket over it has in common with it. */
  private readonly clients = new Map<string, Endpoint>();

  constructor(
    private readonly settings: ProxySettings,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {
    for (const network of settings.trusted) {
      const [address = "", prefix] = network.split("/");
      if (prefix === undefined) this.networks.addAddress(address, familyOf(address));
      else this.networks.addSubnet(address, Number(prefix), familyOf(address));
    }
  }

  includes({ remoteAddress = "" }: Socket): boolean {
    return this.networks.check(remoteAddress, familyOf(remoteAddress));
  }

  /** Takes the header off, and leaves the socket paused before what follows. A slow or faulty proxy is cut off. */
  readHeader(socket: Socket, timeoutMs: number, done: () => void): void {
    let seen = Buffer.alloc(0);
    const deadline = this.clock.after(timeoutMs, () => socket.destroy());
    const cancelDeadline = (): void => deadline.cancel();
    const look = (chunk: Buffer): void => {
      seen = Buffer.concat([seen, chunk]);
      const header = readProxyHeader(seen);
      if (header.kind === "partial") return;
      cancelDeadline();
      socket.pause().off("data", look).off("close", cancelDeadline);
      if (header.kind === "malformed" || (header.kind === "absent" && !this.settings.headerIsOptional)) {
        this.logger.warn({ proxy: socket.remoteAddress }, FAULTS[header.kind]);
        socket.destroy();
        return;
      }
      if (header.kind === "whole" && header.client !== null) this.remember(socket, header.client);
      const rest = header.kind === "whole" ? seen.subarray(header.length) : seen;
      if (rest.length > 0) socket.unshift(rest);
      done();
    };
    socket.on("data", look).once("close", cancelDeadline);
  }

  /** For a socket whose header has been read, or the TLS socket over one. */
  nameClient(socket: Socket): void {
    const client = this.clients.get(endsOf(socket));
    if (client === undefined) return;
    Object.defineProperties(socket, { remoteAddress: { value: client.address }, remotePort: { value: client.port } });
  }

  private remember(socket: Socket, client: Endpoint): void {
    // The proxy's own machine is not this one, and must not get what this one may do without TLS.
    if (isLoopback(client.address) && !isLoopback(socket.remoteAddress ?? "")) return;
    const ends = endsOf(socket);
    this.clients.set(ends, client);
    socket.once("close", () => this.clients.get(ends) === client && this.clients.delete(ends));
    this.nameClient(socket);
  }
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 6 ? "ipv6" : "ipv4";
}

function endsOf({ remoteAddress, remotePort, localAddress, localPort }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress} ${localPort}`;
}
