/** The thread's entry. It is given one job at a time. */

import { parentPort } from "node:worker_threads";
import { RefusalError, type Result } from "../../model/errors.ts";
import { JOBS, type JobRequest } from "./jobs.ts";

/** Anything but a refusal ends the thread, and reaches the caller as its error. */
async function run({ job, args }: JobRequest): Promise<Result<unknown>> {
  try {
    return { ok: true, value: await (JOBS[job] as (...given: readonly unknown[]) => unknown)(...args) };
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    return { ok: false, error: error.toRefusal() };
  }
}

parentPort?.on("message", async (request: JobRequest) => parentPort?.postMessage(await run(request)));
