/** The thread that copies a database's log into its file, while the store's thread goes on committing. */

import { fdatasyncSync, writeSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../../errors.ts";
import { type Database, driver } from "../driver.ts";
import { COPY, type CopyData } from "./checkpointer.ts";
import { DURABLE_SQL } from "./connection.ts";

const { path, descriptor, state } = workerData as CopyData;

parentPort?.on("message", () => {
  if (Atomics.compareExchange(state, 0, COPY.asked, COPY.running) !== COPY.asked) return;
  copy();
  sync();
  Atomics.store(state, 0, COPY.over);
  Atomics.notify(state, 0);
});

/** It keeps no connection, so that the store's is the last to close. */
function copy(): void {
  let database: Database | undefined;
  try {
    database = new (driver().DatabaseSync)(path);
    database.exec(`${DURABLE_SQL}; PRAGMA wal_checkpoint(PASSIVE)`);
  } catch {
    // The store's thread copies what is left. If the disk is full or damaged, its commits say so.
  } finally {
    database?.close();
  }
}

/** SQLite would leave this to the checkpoint that reaches the end of the log, which commits wait for. */
function sync(): void {
  try {
    fdatasyncSync(descriptor);
  } catch (error) {
    // SQLite takes those pages for copied, and even a clean close would drop the log. Recovery copies them all again.
    try {
      writeSync(2, `error: ${path} could not be synced, so Busway stops and keeps its log: ${messageOf(error)}\n`);
    } finally {
      process.kill(process.pid, "SIGKILL");
    }
  }
}
