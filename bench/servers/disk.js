import { open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scratchFolder } from "./processes.js";

const PAUSE_MS = 20;

/** Overwrites and syncs one block beside the servers' files, again and again. No server can answer faster. */
export async function slowestSyncMs(signal) {
  const file = await open(join(scratchFolder(), "block"), "w");
  const block = Buffer.alloc(4096);
  let slowestMs = 0;
  while (!signal.aborted) {
    const startedAtMs = performance.now();
    await file.write(block, 0, block.length, 0);
    await file.datasync();
    slowestMs = Math.max(slowestMs, performance.now() - startedAtMs);
    await sleep(PAUSE_MS);
  }
  await file.close();
  return slowestMs;
}
