/** Part of the stored format. A checksum covers the row's key too, so bytes under the wrong key fail it. */

import { crc32 } from "node:zlib";
import { damaged } from "./errors.ts";
import type { DamagedStoreError, Scope } from "./messaging-store.ts";

/** Signed, to fit a 32-bit integer column. For empty input zlib may forget the running value, hence the test. */
function extend(checksum: number, data: Uint8Array | string): number {
  return data.length === 0 ? checksum : crc32(data, checksum >>> 0) | 0;
}

export function scopeSeed(scope: Scope): number {
  return extend(0, `${scope.namespace}/${scope.fragment}`);
}

export function chunkChecksum(seed: number, pack: number, chunk: number, bytes: Uint8Array): number {
  return extend(seed ^ pack ^ (chunk << 24), bytes);
}

export function recordChecksum(seed: number, kind: string, key: Uint8Array, value: Uint8Array): number {
  return extend(extend(extend(seed, kind), key), value);
}

export function damagedChunk(label: string, scope: Scope, pack: number): DamagedStoreError {
  return damaged(label, `pack ${pack} of ${describe(scope)} fails its checksum`);
}

export function damagedRecord(label: string, scope: Scope): DamagedStoreError {
  return damaged(label, `a record of ${describe(scope)} fails its checksum`);
}

function describe(scope: Scope): string {
  return scope.fragment === "" ? "a container" : `fragment ${JSON.stringify(`${scope.namespace}/${scope.fragment}`)}`;
}
