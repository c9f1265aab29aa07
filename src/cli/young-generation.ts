import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** It doubles, so it stops at 16 MiB. */
const LARGE_ENOUGH_BYTES = 12 * 1024 * 1024;

/**
 * Node 24 lets V8's young generation grow to 64 MiB. Before that fills, the bodies of finished messages add up to so much
 * that the whole heap is collected instead, ten times a second. Its limit cannot be changed once the process runs, but its
 * growth can be stopped.
 */
export function limitYoungGeneration(): void {
  let mayGrow = true;
  const adjust = (): void => {
    const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
    const isSmall = young === undefined || young.space_used_size + young.space_available_size < LARGE_ENOUGH_BYTES;
    if (isSmall !== mayGrow) setFlagsFromString(`--semi-space-growth-factor=${isSmall ? 2 : 1}`);
    mayGrow = isSmall;
  };
  new PerformanceObserver(adjust).observe({ entryTypes: ["gc"] });
}
