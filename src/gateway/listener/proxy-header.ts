/** The header with which a proxy names its client: versions 1 and 2 of HAProxy's PROXY protocol. */

import { isIP, SocketAddress } from "node:net";

export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

/** `client` is null where the proxy speaks for itself, as in a health check, or its client has no IP address. */
export type ProxyHeader =
  | { readonly kind: "whole"; readonly length: number; readonly client: Endpoint | null }
  | { readonly kind: "partial" | "absent" | "malformed" };

const TEXT_START = Buffer.from("PROXY ");
const MAX_TEXT_LENGTH = 107;
const TEXT_LINE = /^PROXY TCP([46]) (\S+) (\S+) (\d{1,5}) (\d{1,5})$/;
const MAX_PORT = 65_535;

const BINARY_START = Buffer.from("0d0a0d0a000d0a515549540a", "hex");
const BINARY_FIXED_LENGTH = 16;
const LOCAL_COMMAND = 0x20;
const PROXY_COMMAND = 0x21;
/** By the byte that gives family and transport: TCP over IPv4, and over IPv6. */
const ADDRESS_BYTES: Readonly<Record<number, number>> = { 17: 4, 33: 16 };

export function readProxyHeader(bytes: Buffer): ProxyHeader {
  if (couldStartWith(bytes, TEXT_START)) return readText(bytes);
  return couldStartWith(bytes, BINARY_START) ? readBinary(bytes) : { kind: "absent" };
}

export function startsWithProxyHeader(bytes: Buffer): boolean {
  return [TEXT_START, BINARY_START].some((start) => bytes.length >= start.length && couldStartWith(bytes, start));
}

function couldStartWith(bytes: Buffer, start: Buffer): boolean {
  const length = Math.min(bytes.length, start.length);
  return bytes.compare(start, 0, length, 0, length) === 0;
}

function readText(bytes: Buffer): ProxyHeader {
  const end = bytes.subarray(0, MAX_TEXT_LENGTH).indexOf("\r\n");
  if (end === -1) return { kind: bytes.length < MAX_TEXT_LENGTH ? "partial" : "malformed" };
  const line = bytes.toString("latin1", 0, end);
  if (/^PROXY UNKNOWN( |$)/.test(line)) return { kind: "whole", length: end + 2, client: null };
  const [, family, address = "", target = "", port, targetPort] = TEXT_LINE.exec(line) ?? [];
  const isSound =
    [address, target].every((each) => isIP(each) === Number(family)) &&
    [port, targetPort].every((each) => Number(each) <= MAX_PORT);
  return isSound ? { kind: "whole", length: end + 2, client: { address, port: Number(port) } } : { kind: "malformed" };
}

/** What follows the addresses is the proxy's own notes, which are passed over. */
function readBinary(bytes: Buffer): ProxyHeader {
  if (bytes.length < BINARY_FIXED_LENGTH) return { kind: "partial" };
  const command = bytes.readUInt8(12);
  if (command !== LOCAL_COMMAND && command !== PROXY_COMMAND) return { kind: "malformed" };
  const length = BINARY_FIXED_LENGTH + bytes.readUInt16BE(14);
  if (bytes.length < length) return { kind: "partial" };
  const size = ADDRESS_BYTES[bytes.readUInt8(13)];
  if (command === LOCAL_COMMAND || size === undefined) return { kind: "whole", length, client: null };
  const block = bytes.subarray(BINARY_FIXED_LENGTH, length);
  if (block.length < 2 * size + 4) return { kind: "malformed" };
  const client = { address: addressOf(block.subarray(0, size)), port: block.readUInt16BE(2 * size) };
  return { kind: "whole", length, client };
}

function addressOf(bytes: Buffer): string {
  if (bytes.length === 4) return bytes.join(".");
  return new SocketAddress({ address: bytes.toString("hex").replace(/(.{4})(?!$)/g, "$1:"), family: "ipv6" }).address;
}
