/** For a unit that still has a node of version 1. */

import { setTimeout } from "node:timers/promises";
import type { OperationsClient } from "../../api/client.ts";
import { publicSequence, splitSequence } from "../../model/partitioning.ts";
import type { MessagePrinter } from "./message-printer.ts";
import { remark } from "./output.ts";

const POLL_MS = 200;

/** For each partition, the first sequence number that has not been shown. */
type Cursors = Map<number, bigint>;

const fragmentOf = (sequenceNumber: bigint): number => splitSequence(sequenceNumber).fragment;

export async function poll(
  api: OperationsClient,
  { path, last, maxBodyBytes }: { readonly path: string; readonly last: number; readonly maxBodyBytes: number },
  printer: MessagePrinter,
  stop: AbortSignal,
): Promise<void> {
  const cursors = await findEnds(api, path, BigInt(last));
  const unseenFrom = (number: bigint): bigint => larger(number, cursors.get(fragmentOf(number)) ?? 0n);
  remark(`Watching '${path}'. Ctrl-C ends it.`);
  for (let from = 0n; !stop.aborted; ) {
    const { items, next } = await api.call("browse", { path, from: String(unseenFrom(from)), maxBodyBytes });
    const unseen = items.filter(({ sequenceNumber }) => unseenFrom(BigInt(sequenceNumber)) === BigInt(sequenceNumber));
    for (const { sequenceNumber } of unseen)
      cursors.set(fragmentOf(BigInt(sequenceNumber)), BigInt(sequenceNumber) + 1n);
    await printer.add(unseen);
    from = BigInt(next ?? 0);
    if (next === null) await setTimeout(POLL_MS);
  }
}

/** Finds each partition's last message by halving, since reading up to it could take minutes. */
async function findEnds(api: OperationsClient, path: string, back: bigint): Promise<Cursors> {
  const firstFrom = async (from: bigint): Promise<bigint | null> => {
    const [message] = (await api.call("browse", { path, from: String(from), count: 1, maxBodyBytes: 0 })).items;
    return message === undefined ? null : BigInt(message.sequenceNumber);
  };
  const cursors: Cursors = new Map();
  for (let first = await firstFrom(0n); first !== null; ) {
    const fragment = fragmentOf(first);
    const nextFragment = publicSequence(fragment + 1, 0);
    let last = first;
    // The step doubles until it overshoots, and from then on halves.
    for (let step = 1n, isGrowing = true; step > 0n; step = isGrowing ? step * 2n : step / 2n) {
      const found = await firstFrom(last + step);
      if (found !== null && found < nextFragment) last = found;
      else isGrowing = false;
    }
    cursors.set(fragment, larger(first, last + 1n - back));
    first = await firstFrom(nextFragment);
  }
  return cursors;
}

function larger(left: bigint, right: bigint): bigint {
  return left > right ? left : right;
}
