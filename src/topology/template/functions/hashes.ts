/** The hashes that templates make names from. They give what Azure gives, so that names stay the same. */

import { createHash } from "node:crypto";

const GUID_NAMESPACE = Buffer.from("11fb06fb712d4ddd98c7e71bbd588830", "hex");

/** A UUID of version 5. */
export function guid(parts: readonly string[]): string {
  const bytes = createHash("sha1").update(GUID_NAMESPACE).update(parts.join("-")).digest();
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x50, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function uniqueString(parts: readonly string[]): string {
  const bits = murmur64(Buffer.from(parts.join("-"))) << 1n;
  const digit = (index: number): number => Number((bits >> BigInt(60 - 5 * index)) & 31n);
  return Array.from({ length: 13 }, (_, index) => "abcdefghijklmnopqrstuvwxyz234567"[digit(index)]).join("");
}

const [C1, C2] = [0x239b961b, 0xab0e9789];

const rotate = (word: number, by: number): number => (word << by) | (word >>> (32 - by));

function avalanche(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** MurmurHash3 with two lanes of 32 bits, a form that no library has. */
function murmur64(bytes: Buffer): bigint {
  const padded = Buffer.concat([bytes, Buffer.alloc(8)]);
  let [low, high] = [0, 0];
  for (let at = 0; at < bytes.length; at += 8) {
    const isWhole = at + 8 <= bytes.length;
    low ^= Math.imul(rotate(Math.imul(padded.readInt32LE(at), C1), 15), C2);
    if (isWhole) low = (Math.imul(rotate(low, 19) + high, 5) + 0x561ccd1b) | 0;
    high ^= Math.imul(rotate(Math.imul(padded.readInt32LE(at + 4), C2), 17), C1);
    if (isWhole) high = (Math.imul(rotate(high, 13) + low, 5) + 0x0bcaa747) | 0;
  }
  high ^= bytes.length;
  low = ((low ^ bytes.length) + high) | 0;
  high = avalanche((high + low) | 0);
  low = (avalanche(low) + high) | 0;
  return (BigInt((high + low) >>> 0) << 32n) | BigInt(low >>> 0);
}
