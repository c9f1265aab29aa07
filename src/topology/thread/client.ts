/** Reads files and evaluates templates on another thread, so that clients are served and leases renewed meanwhile. */

import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { type Result, unwrap } from "../../model/errors.ts";
import type { JobRequest, Jobs } from "./jobs.ts";

/** Long enough for an import to follow its check. Then the memory is given back. */
const IDLE_MS = 5000;

let worker: Worker | null = null;
let idleTimer: NodeJS.Timeout | undefined;
let last: Promise<unknown> = Promise.resolve();

/** Jobs take turns, so that only one holds memory and a core. One whose `signal` is aborted by then is dropped. */
export function runOnThread<Job extends keyof Jobs>(
  job: Job,
  args: Parameters<Jobs[Job]>,
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<Jobs[Job]>>> {
  const result = last.then(() => {
    signal?.throwIfAborted();
    return run({ job, args });
  });
  // It must not keep the result alive.
  last = result.then(
    () => {},
    () => {},
  );
  return result as Promise<Awaited<ReturnType<Jobs[Job]>>>;
}

async function run(request: JobRequest): Promise<unknown> {
  clearTimeout(idleTimer);
  // A thread cannot run TypeScript source, so package.json points this name at the built file.
  worker ??= new Worker(createRequire(import.meta.url).resolve("#topology-worker"), { execArgv: [] });
  let result: Result<unknown>;
  try {
    worker.ref();
    worker.postMessage(request);
    [result] = await once(worker, "message");
  } catch (error) {
    stop();
    throw error;
  }
  worker.unref();
  idleTimer = setTimeout(stop, IDLE_MS).unref();
  return unwrap(result);
}

function stop(): void {
  void worker?.terminate();
  worker = null;
}
