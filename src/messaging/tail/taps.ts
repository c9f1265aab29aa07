/** The taps of a queue, subscription or topic: one for each sub-queue that is tailed. */

import type { SubQueue } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import type { Queue } from "../queue/queue.ts";
import { SUB_QUEUES } from "../storage/message.ts";
import type { LoadedRecords } from "../storage/records.ts";
import { Tap } from "./tap.ts";
import type { TapReader } from "./tap-reader.ts";

/** Makes it if there is none. */
export function tapOn(queue: Queue, subQueue: SubQueue): Tap {
  queue.taps ??= new Map();
  const { taps } = queue;
  const removed = (): void => {
    taps.delete(subQueue);
    if (taps.size === 0) queue.taps = null;
  };
  const tap = taps.get(subQueue) ?? new Tap(queue, tableNameOf(subQueue), removed);
  taps.set(subQueue, tap);
  return tap;
}

export function loadTaps(queue: Queue, records: LoadedRecords): void {
  const tables = records.ownedBy("table", queue.id);
  for (const subQueue of SUB_QUEUES) if (tables.has(tableNameOf(subQueue))) tapOn(queue, subQueue).load(records);
}

export function closeTaps({ taps }: Queue): void {
  for (const tap of taps?.values() ?? []) for (const holder of tap.readers.keys()) tap.close(holder);
}

export function readerOf(queue: Queue, subQueue: SubQueue, holder: string): TapReader {
  const reader = queue.taps?.get(subQueue)?.readers.get(holder);
  if (reader === undefined) throw new RefusalError("notAllowed", `'${queue.path}' does not know this tail.`);
  return reader;
}

function tableNameOf(subQueue: SubQueue): string {
  return `tap-${subQueue}`;
}
