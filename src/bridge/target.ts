import type { Carried } from "./carried.ts";

/** Batches that go one after another. */
export type Lane = ReadonlyArray<readonly Carried[]>;

/** One entity of the target, as a place to put messages. */
export interface Target {
  /** It takes messages in any state, and knows one that it has been given before. */
  readonly keepsReceipts: boolean;
  /** Lanes may go side by side. Messages of one session share a lane. */
  lanesOf(messages: readonly Carried[]): Lane[];
  /** Resolves when the target has them all, with how many it had not had. If it throws, none has overtaken another. */
  put(batch: readonly Carried[]): Promise<number>;
  /** Tells it that the source has let these go, or with a witness is about to. */
  confirm(receipts: readonly string[], witness?: string): Promise<void>;
  /** Takes back what was confirmed with this witness. */
  recall(receipts: readonly string[], witness: string): Promise<void>;
  close(): Promise<void>;
}

/** In order. A message that is larger than `mostBytes` goes alone. */
export function batchesOf(
  messages: readonly Carried[],
  mostCount: number,
  mostBytes: number,
  extraBytes = 0,
): Carried[][] {
  const batches: Carried[][] = [];
  let batch: Carried[] = [];
  let bytes = 0;
  for (const each of messages) {
    const size = each.message.bytes.length + extraBytes;
    if (batches.length === 0 || batch.length >= mostCount || bytes + size > mostBytes) {
      batch = [];
      bytes = 0;
      batches.push(batch);
    }
    batch.push(each);
    bytes += size;
  }
  return batches;
}
