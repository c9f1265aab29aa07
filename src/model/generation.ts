/**
 * A store begins a new generation whenever it may have gone back in time. What it gave out in the time that it lost cannot be
 * known, so a generation is the Unix time at which it began, and its numbers start above all that there was time for.
 * 0 stands for a store that has never gone back. These rules are part of the stored format.
 */

/** The start of 2025. Sequence numbers have 48 bits, which last from then until 2094. */
const ORIGIN_MS = 1_735_689_600_000;
/** More than one fragment can store, as an average over the whole of a generation. */
const NUMBERS_PER_MS = 128;
const DAY_MS = 86_400_000;
/** It leaves the last generation over a trillion numbers. */
const LAST_MS = Date.UTC(2094, 0);

/** A clock that is behind the last generation says nothing of how long that one lasted. */
export function nextGeneration(last: number, nowMs: number): number {
  // A generation cannot be taken back, and with numbers past 48 bits no message could be locked.
  if (nowMs > LAST_MS) throw new Error(`A clock says ${new Date(nowMs).toISOString()}. Set it right, and try again.`);
  const known = Math.max(last, ORIGIN_MS);
  return nowMs > known ? Math.ceil(nowMs) : known + DAY_MS;
}

/** The least sequence number, batch number, version or revision that a generation gives out. */
export function firstNumberOf(generation: number): number {
  return Math.max(0, generation - ORIGIN_MS) * NUMBERS_PER_MS;
}

/** For an entity. One that was made long afterwards has lost nothing, even by a wrong clock, and so counts from 1. */
export function firstNumberFor(entity: { readonly createdAtMs: number }, generation: number): number {
  return entity.createdAtMs > generation + DAY_MS ? 0 : firstNumberOf(generation);
}

export function firstEpochOf(generation: number): number {
  return Math.ceil(Math.max(0, generation - ORIGIN_MS) / 1000);
}
