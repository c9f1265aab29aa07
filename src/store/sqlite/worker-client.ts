import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { StoreSetupError } from "../errors.ts";
import { DamagedStoreError, type Fence, type ScopeWrites } from "../messaging-store.ts";
import { CommitEncoder } from "./commit-buffer.ts";
import type { Operations, WorkerData } from "./worker/engine.ts";
import type { Failure, Request, Response } from "./worker/protocol.ts";

interface Waiter {
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** The main thread's end of the SQLite worker. */
export class WorkerClient {
  private readonly worker: Worker;
  private readonly exited: Promise<void>;
  private readonly encoder = new CommitEncoder();
  private readonly waiters: Waiter[] = [];
  private readonly fullFlag = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
  private stopped: Error | null = null;

  constructor(directory: string | null) {
    // A thread cannot run TypeScript source, so package.json points this name at the built file.
    this.worker = new Worker(createRequire(import.meta.url).resolve("#sqlite-worker"), {
      workerData: { path: directory, fullFlag: this.fullFlag } satisfies WorkerData,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 3 },
    });
    this.worker.on("message", (response: Response) => this.receive(response));
    this.worker.on("error", (error: Error) => {
      this.stopped = revive(error);
    });
    this.exited = new Promise((resolve) => {
      this.worker.once("exit", () => {
        this.stopped ??= new Error("The embedded store has stopped.");
        for (const waiter of this.waiters.splice(0)) waiter.reject(this.stopped);
        resolve();
      });
    });
  }

  get isDiskFull(): boolean {
    return Atomics.load(this.fullFlag, 0) === 1;
  }

  get isDiskShortOfRoom(): boolean {
    return Atomics.load(this.fullFlag, 1) === 1;
  }

  call<Name extends keyof Operations>(
    operation: Name,
    ...parameters: Parameters<Operations[Name]>
  ): Promise<ReturnType<Operations[Name]>> {
    return this.send({ operation, parameters });
  }

  /** False if the fence refused it. */
  async commit(
    { container, owner, epoch, commitCounter }: Fence,
    scopeWrites: readonly ScopeWrites[],
  ): Promise<boolean> {
    const writes = this.encoder.encode(scopeWrites);
    const request: Request = { operation: "commit", container, owner, epoch, commitCounter, writes };
    try {
      return await this.send<boolean>(request, writes instanceof ArrayBuffer ? [writes] : []);
    } finally {
      this.encoder.recycle(writes);
    }
  }

  /** Everything asked before this is answered first. */
  close(): Promise<void> {
    if (this.stopped === null) this.worker.postMessage({ operation: "close" } satisfies Request);
    this.stopped ??= new Error("The embedded store is closed.");
    return this.exited;
  }

  private send<T>(request: Request, moved: ArrayBuffer[] = []): Promise<T> {
    if (this.stopped !== null) return Promise.reject(this.stopped);
    return new Promise((resolve, reject) => {
      this.worker.postMessage(request, moved);
      this.waiters.push({ resolve, reject });
    });
  }

  private receive(response: Response): void {
    if ("failure" in response) {
      for (const waiter of this.waiters.splice(0, response.count)) waiter.reject(revive(response.failure));
      return;
    }
    for (const value of response.values) this.waiters.shift()?.resolve(value);
  }
}

function revive({ name, message }: Failure): Error {
  if (name === "DamagedStoreError") return new DamagedStoreError(message);
  return name === "StoreSetupError" ? new StoreSetupError(message) : new Error(message);
}
