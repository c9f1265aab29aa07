import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

const MIB = 1024 * 1024;
/** While messages pass straight through, their bytes die young, and room for them is cheap. */
const MOST_HEADROOM_BYTES = 56 * MIB;
/** What has been in the cache dies old, and fills whatever room there is. */
const LEAST_HEADROOM_BYTES = 20 * MIB;
const HEADROOM_LOST_PER_CACHED_BYTE = 3;
/** The percentage is applied at the next collection, by when an idle broker may have begun to work. */
const WORKING_HEAP_BYTES = 26 * MIB;
/** Well above the heap of a broker with any one backlog, since V8 lets a large one grow fourfold. */
const LARGE_HEAP_BYTES = 80 * MIB;
/** The cache can fill in a fraction of a second, and a limit lasts until the next collection. */
const CHECK_INTERVAL_MS = 125;
const SAMPLES = 32;
const PERCENT = { step: 10, leftToV8: 0 } as const;

/**
 * V8 counts message bodies against a limit that it sets in proportion to the heap. Ours is small, so under load it would
 * collect the whole heap several times a second, and yet under a backlog it would grow fourfold. This sets how far a small
 * heap may grow, and leaves a large one to V8. The setting is the whole process's, so a server inside someone else's
 * program does without it.
 */
export function keepHeapHeadroom(cachedBytes: () => number): void {
  const samples: number[] = [];
  let current: number = PERCENT.leftToV8;
  const adjust = (): void => {
    const oldSpaces = getHeapSpaceStatistics().filter((space) => !space.space_name.startsWith("new_"));
    if (samples.push(oldSpaces.reduce((sum, space) => sum + space.space_used_size, 0)) > SAMPLES) samples.shift();
    // The least of late is about what is alive.
    const percent = percentFor(Math.min(...samples), cachedBytes());
    if (percent !== current) setFlagsFromString(`--heap-growing-percent=${percent}`);
    current = percent;
  };
  adjust();
  setInterval(adjust, CHECK_INTERVAL_MS).unref();
}

function percentFor(heapBytes: number, cachedBytes: number): number {
  if (heapBytes > LARGE_HEAP_BYTES) return PERCENT.leftToV8;
  const headroomBytes = Math.max(
    LEAST_HEADROOM_BYTES,
    MOST_HEADROOM_BYTES - HEADROOM_LOST_PER_CACHED_BYTE * cachedBytes,
  );
  return Math.floor((100 * headroomBytes) / Math.max(heapBytes, WORKING_HEAP_BYTES) / PERCENT.step) * PERCENT.step;
}
