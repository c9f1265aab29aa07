import type { Status } from "./types.ts";

export type StoreMove = Status["storeMoves"][number];

export function describeStoreMove({ copiedBytes, trouble }: StoreMove): string {
  if (copiedBytes !== null) return `Copying: about ${(copiedBytes / 2 ** 20).toFixed(1)} MiB so far`;
  return trouble === null ? "Waiting its turn" : `Waiting: ${trouble}`;
}
