/** The thread that copies a database's log into its file, while the store's thread goes on committing. */

import { fdatasyncSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { driver } from "../driver.ts";
import { COPY, type CopyData } from "./checkpointer.ts";
import { DURABLE_SQL } from "./connection.ts";

const { path, descriptor, state } = workerData as CopyData;

parentPort?.on("message", () => {
  if (Atomics.compareExchange(state, 0, COPY.asked, COPY.running) !== COPY.asked) return;
  try {
    copy();
  } catch {
    // The store's thread copies what is left. If the disk is full or damaged, its commits say so.
  }
  Atomics.store(state, 0, COPY.over);
  Atomics.notify(state, 0);
});

/** It keeps no connection, so that the store's is the last to close. */
function copy(): void {
  const database = new (driver().DatabaseSync)(path);
  try {
    database.exec(`${DURABLE_SQL}; PRAGMA wal_checkpoint(PASSIVE)`);
  } finally {
    database.close();
  }
  // SQLite would leave this to the checkpoint that reaches the end of the log, which commits wait for.
  fdatasyncSync(descriptor);
}
