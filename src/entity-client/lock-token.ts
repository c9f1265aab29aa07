/**
 * A lock token names its message, so no table is needed to settle through any gateway. As a UUID it is the 48-bit
 * nonce, the fragment under the version and variant bits of an ordinary random UUID, and the 48-bit sequence number.
 */

import { uuidText } from "../amqp/codec/values.ts";
import type { LockRef } from "../model/commands.ts";

export interface Lock extends LockRef {
  readonly fragment: number;
}

export const LOCK_TOKEN_BYTES = 16;

const FRAGMENT_OFFSET = 6;
const SEQUENCE_OFFSET = 10;
const VERSION_AND_VARIANT = 0x4000_8000;
const UUID_TEXT = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Writes the token in .NET's GUID order, where the first three groups are little-endian. */
export function writeDeliveryTag(target: Buffer, offset: number, fragment: number, lock: LockRef): void {
  target.writeUInt32LE(Math.floor(lock.lockNonce / 0x1_0000), offset);
  target.writeUInt16LE(lock.lockNonce & 0xffff, offset + 4);
  target.writeUInt16LE(VERSION_AND_VARIANT >>> 16, offset + FRAGMENT_OFFSET);
  target.writeUInt16BE((VERSION_AND_VARIANT | fragment) & 0xffff, offset + FRAGMENT_OFFSET + 2);
  target.writeUIntBE(lock.sequence, offset + SEQUENCE_OFFSET, 6);
}

export function lockTokenUuid(lock: Lock, uuid = Buffer.allocUnsafe(LOCK_TOKEN_BYTES)): Buffer {
  uuid.writeUIntBE(lock.lockNonce, 0, 6);
  uuid.writeUInt32BE(VERSION_AND_VARIANT | lock.fragment, FRAGMENT_OFFSET);
  uuid.writeUIntBE(lock.sequence, SEQUENCE_OFFSET, 6);
  return uuid;
}

export function lockTokenText(lock: Lock): string {
  return uuidText(lockTokenUuid(lock));
}

/** A UUID that we did not issue names a fragment that does not exist, so using it gives "lock lost". */
export function lockFromUuid(uuid: Buffer): Lock {
  return {
    fragment: (uuid.readUInt32BE(FRAGMENT_OFFSET) ^ VERSION_AND_VARIANT) >>> 0,
    sequence: uuid.readUIntBE(SEQUENCE_OFFSET, 6),
    lockNonce: uuid.readUIntBE(0, 6),
  };
}

/** Null if the text is not a UUID. */
export function lockFromText(text: string): Lock | null {
  return UUID_TEXT.test(text) ? lockFromUuid(Buffer.from(text.replaceAll("-", ""), "hex")) : null;
}

/** Only what a container needs, whatever else the caller's object holds. */
export function lockRefOf({ sequence, lockNonce }: LockRef): LockRef {
  return { sequence, lockNonce };
}
