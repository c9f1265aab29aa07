import { SpareBuffers } from "../../base/spare-buffers.ts";
import { chunkChecksum, recordChecksum, scopeSeed } from "../checksums.ts";
import {
  BULK_LIMITS,
  chunkBytesOf,
  MOST_IDS_FORGOTTEN,
  ON_DEMAND_RECORD_KINDS,
  type ScopeWrites,
} from "../messaging-store.ts";
import type { ForgettingMarks } from "./forgetting-marks.ts";

type ChangeKind =
  "drops" | "sheds" | "putChunks" | "deletePacks" | "putRecords" | "deleteRecords" | "forgetOldestIds" | "rememberIds";

/** Payloads of megabytes that wait for the collector leave holes in the process's memory, which it never gives back. */
const spares = new SpareBuffers(8 * 1024 * 1024, (bytes) => Buffer.allocUnsafeSlow(bytes).buffer);

export function hexOf(text: string): string {
  return Buffer.from(text).toString("hex");
}

/** The last two arguments of `commit_container`: what to do, as JSON, and all the bytes as one binary parameter. */
export function commitParameters(
  writes: readonly ScopeWrites[],
  marks: ForgettingMarks,
): [changes: string, payload: Buffer] {
  const changes: Partial<Record<ChangeKind, object[]>> = {};
  const add = (kind: ChangeKind, change: object): void => {
    changes[kind] ??= [];
    changes[kind].push(change);
  };
  const size = payloadBytes(writes);
  const payload = Buffer.from(spares.take(size), 0, size);
  let end = 0;
  const append = (pieces: readonly Buffer[]): Buffer => {
    const start = end;
    for (const piece of pieces) {
      payload.set(piece, end);
      end += piece.length;
    }
    return payload.subarray(start, end);
  };

  for (const scope of writes) {
    const { namespace, fragment } = scope;
    const seed = scopeSeed(scope);
    if (scope.drop) add("drops", { namespace, fragment });
    if (scope.shed) {
      const { rows, shedBytes: bytes } = BULK_LIMITS;
      add("sheds", { namespace, fragment, kinds: ON_DEMAND_RECORD_KINDS, rows, bytes });
    }
    for (const { pack, chunk, pieces } of scope.putChunks) {
      // SQL counts from 1.
      const start = end + 1;
      const bytes = append(pieces);
      const checksum = chunkChecksum(seed, pack, chunk, bytes);
      add("putChunks", { namespace, fragment, pack, chunk, checksum, start, size: bytes.length });
    }
    for (const pack of scope.deletePacks) add("deletePacks", { namespace, fragment, pack });
    for (const { kind, key, value } of scope.putRecords) {
      const start = end + 1;
      const checksum = recordChecksum(seed, kind, Buffer.from(key), append([value]));
      add("putRecords", { namespace, fragment, kind, key: hexOf(key), checksum, start, size: value.length });
    }
    for (const { kind, key } of scope.deleteRecords)
      add("deleteRecords", { namespace, fragment, kind, key: hexOf(key) });
    if (scope.forgetIdsBeforeMs !== null) {
      const times = { since: marks.of(scope), before: scope.forgetIdsBeforeMs };
      add("forgetOldestIds", { namespace, fragment, ...times, rows: MOST_IDS_FORGOTTEN });
    }
    if (scope.rememberIds.length > 0) {
      add("rememberIds", {
        namespace,
        fragment,
        ids: scope.rememberIds.map(([id, seenAtMs]) => [hexOf(id), seenAtMs]),
      });
    }
  }
  return [JSON.stringify(changes), payload];
}

/** Once its statement has been answered. */
export function recyclePayload(payload: Buffer): void {
  spares.giveBack(payload.buffer);
}

function payloadBytes(writes: readonly ScopeWrites[]): number {
  let bytes = 0;
  for (const scope of writes) {
    bytes += chunkBytesOf(scope.putChunks);
    for (const { value } of scope.putRecords) bytes += value.length;
  }
  return bytes;
}
