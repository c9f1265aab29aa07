/** The thread on which all of SQLite's work and waiting is done. */

import assert from "node:assert/strict";
import { MessageChannel, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { messageOf } from "../../errors.ts";
import { Engine, type WorkerData } from "./engine.ts";
import type { LoadPage } from "./messaging-reader.ts";
import type { CallRequest, CommitRequest, Request, Response } from "./protocol.ts";

const RECLAIM_CHECK_MS = 1000;
const RECLAIM_PAUSE_MS = { idle: 1, busy: 100 };

assert(parentPort !== null, "this module is the entry point of a worker thread");
const port = parentPort;
const engine = new Engine(workerData as WorkerData);
const closedPort = new MessageChannel().port1;
closedPort.close();
let hasCommittedLately = false;
let reclaimTimer = setTimeout(reclaimSpace, RECLAIM_CHECK_MS);

port.on("message", (first: Request) => {
  let request: Request | undefined = first;
  // Whatever arrived during the last sync shares the next. A container has one commit at a time, which bounds this.
  const commits: CommitRequest[] = [];
  for (; request?.operation === "commit"; request = receiveMessageOnPort(port)?.message) commits.push(request);
  if (commits.length > 0) commitAll(commits);
  if (request?.operation === "close") close();
  else if (request !== undefined) call(request);
});

function commitAll(commits: readonly CommitRequest[]): void {
  hasCommittedLately = true;
  const used = commits.map(({ writes }) => writes).filter((writes) => writes instanceof ArrayBuffer);
  try {
    respond({ values: engine.run(() => engine.writer.commitAll(commits), true) }, used);
  } catch (error) {
    fail(engine.explain(error, "messaging"), commits.length);
  }
  engine.tendLog();
}

function call({ operation, parameters }: CallRequest): void {
  try {
    // A statement may be part of a transaction that its failure has ended.
    const mayRepeat = operation !== "query" && operation !== "script";
    const value: unknown = engine.run(
      () => Reflect.apply(engine.operations[operation], undefined, parameters),
      mayRepeat,
    );
    respond({ values: [value] }, operation === "loadPage" ? valuesIn(value as LoadPage) : buffersOf([value].flat()));
  } catch (error) {
    fail(engine.explain(error, parameters[0]), 1);
  }
}

function valuesIn(page: LoadPage): ArrayBuffer[] {
  return buffersOf(page.scopes.flatMap((scope) => scope.records.map((record) => record.value)));
}

function buffersOf(values: readonly unknown[]): ArrayBuffer[] {
  return values.flatMap((value) => (value instanceof Uint8Array ? [value.buffer as ArrayBuffer] : []));
}

/**
 * Bytes are copied to the main thread, since each thread's allocator keeps the most that it has ever held. Those that are
 * used up are sent nowhere, which frees them: this thread makes so little garbage that many would gather before a collection.
 */
function respond(response: Response, used: ArrayBuffer[]): void {
  port.postMessage(response);
  if (used.length > 0) closedPort.postMessage(null, used);
}

function fail(error: unknown, count: number): void {
  respond({ failure: { name: error instanceof Error ? error.name : "Error", message: messageOf(error) }, count }, []);
}

function reclaimSpace(): void {
  let delayMs = RECLAIM_CHECK_MS;
  try {
    if (engine.tendSpace()) delayMs = hasCommittedLately ? RECLAIM_PAUSE_MS.busy : RECLAIM_PAUSE_MS.idle;
  } catch {
    // Nothing depends on this. If the disk is full or damaged, the next commit or read says so.
  }
  hasCommittedLately = false;
  reclaimTimer = setTimeout(reclaimSpace, delayMs);
}

function close(): void {
  clearTimeout(reclaimTimer);
  engine.close();
  port.close();
}
