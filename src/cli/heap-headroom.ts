import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

const HEADROOM_BYTES = 32 * 1024 * 1024;
const CHECK_INTERVAL_MS = 1_000;
const MOST_PERCENT = 300;
const LEAST_PERCENT = 30;
const PERCENT_STEP = 10;
const LARGE_HEAP_BYTES = 128 * 1024 * 1024;
const LEFT_TO_V8 = 0;

/**
 * V8 counts message bodies against a limit that it sets in proportion to the heap. Ours is small, so under load it would
 * collect the whole heap several times a second. At other times it would let it grow fourfold. This gives a small heap
 * the same room to grow whatever its size, and leaves a large one to V8.
 * The setting is the whole process's, so a server inside someone else's program does without it.
 */
export function keepHeapHeadroom(): void {
  let current = LEFT_TO_V8;
  const adjust = (): void => {
    const oldSpaces = getHeapSpaceStatistics().filter((space) => !space.space_name.startsWith("new_"));
    const usedBytes = oldSpaces.reduce((sum, space) => sum + space.space_used_size, 0);
    const steps = Math.floor((100 * HEADROOM_BYTES) / usedBytes / PERCENT_STEP);
    const percent =
      usedBytes > LARGE_HEAP_BYTES ? LEFT_TO_V8 : Math.max(LEAST_PERCENT, Math.min(steps * PERCENT_STEP, MOST_PERCENT));
    if (percent !== current) setFlagsFromString(`--heap-growing-percent=${percent}`);
    current = percent;
  };
  setInterval(adjust, CHECK_INTERVAL_MS).unref();
}
