import type { Socket } from "node:net";
import type { Clock } from "../../base/runtime.ts";
import { startsWithProxyHeader } from "./proxy-header.ts";

export type Protocol = "amqp" | "tls" | "http" | "proxy";

const AMQP_PREFIX = Buffer.from("AMQP");
const TLS_HANDSHAKE = 0x16;

/** Null while the bytes could still become an AMQP header: `A` also starts the HTTP method `ACL`. */
function protocolOf(bytes: Buffer): Protocol | null {
  if (bytes[0] === TLS_HANDSHAKE) return "tls";
  if (startsWithProxyHeader(bytes)) return "proxy";
  const length = Math.min(bytes.length, AMQP_PREFIX.length);
  if (bytes.compare(AMQP_PREFIX, 0, length, 0, length) !== 0) return "http";
  return length === AMQP_PREFIX.length ? "amqp" : null;
}

/** Tells the protocol by the first bytes, and leaves the socket paused before them. A silent client is cut off. */
export function sniff(socket: Socket, clock: Clock, timeoutMs: number, found: (protocol: Protocol) => void): void {
  let seen: Buffer | null = null;
  const deadline = clock.after(timeoutMs, () => socket.destroy());
  const cancelDeadline = (): void => deadline.cancel();
  const look = (chunk: Buffer): void => {
    seen = seen === null ? chunk : Buffer.concat([seen, chunk]);
    const protocol = protocolOf(seen);
    if (protocol === null) return;
    cancelDeadline();
    socket.pause().off("data", look).off("close", cancelDeadline).unshift(seen);
    found(protocol);
  };
  socket.on("data", look).once("close", cancelDeadline).resume();
}
