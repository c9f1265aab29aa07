import { closeSync, openSync } from "node:fs";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { CHECKPOINT_PAGES, EARLY_CHECKPOINT_PAGES, type OpenDatabase } from "./connection.ts";

export const COPY = { none: 0, asked: 1, running: 2, over: 3 } as const;

export interface CopyData {
  readonly path: string;
  readonly descriptor: number;
  /** Shared memory, which holds one of `COPY`. */
  readonly state: Int32Array;
}

/**
 * While a store grows, a checkpoint has the whole log to copy, and commits would wait for that. So another thread copies
 * most of it a little earlier. If that thread cannot run, SQLite's own checkpoint comes as it would have.
 */
export class Checkpointer {
  private readonly state = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  private descriptor: number | null = null;
  private thread: Worker | null = null;

  constructor(
    private readonly connection: OpenDatabase,
    private readonly path: string,
  ) {}

  /** Must follow each commit. */
  tend(): void {
    const { logPages, copiedPages } = this.connection.logLength();
    const state = Atomics.load(this.state, 0);
    const isDue = logPages >= CHECKPOINT_PAGES;
    if (state === COPY.none) {
      if (!isDue && logPages - copiedPages >= EARLY_CHECKPOINT_PAGES) this.ask();
    } else if (state === COPY.over || isDue) this.finish();
  }

  /** Waits for a copy that is running, and copies the rest, so that the log can begin again. */
  finish(): void {
    if (this.halt()) this.connection.checkpoint();
  }

  /** It closes the connection too: closing any descriptor of a file gives up all the process's locks on it. */
  close(): void {
    this.halt();
    this.connection.close();
    void this.thread?.terminate();
    if (this.descriptor !== null) closeSync(this.descriptor);
  }

  /** Says whether a copy had been asked for. */
  private halt(): boolean {
    const before = Atomics.compareExchange(this.state, 0, COPY.asked, COPY.none);
    Atomics.wait(this.state, 0, COPY.running);
    Atomics.store(this.state, 0, COPY.none);
    return before !== COPY.none;
  }

  /** The thread is started once at most. If that fails, nobody answers. */
  private ask(): void {
    Atomics.store(this.state, 0, COPY.asked);
    if (this.descriptor === null) {
      this.descriptor = openSync(this.path, "r+");
      this.thread = new Worker(createRequire(import.meta.url).resolve("#sqlite-checkpoints"), {
        workerData: { path: this.path, descriptor: this.descriptor, state: this.state } satisfies CopyData,
        execArgv: [],
        resourceLimits: { maxYoungGenerationSizeMb: 1 },
      });
      this.thread.on("error", () => {}).unref();
    }
    this.thread?.postMessage(null);
  }
}
