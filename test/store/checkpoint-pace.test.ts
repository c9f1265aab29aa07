import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CheckpointPace } from "../../src/store/sqlite/worker/checkpoint-pace.ts";
import { OpenDatabase } from "../../src/store/sqlite/worker/connection.ts";
import { temporaryDirectory } from "../support/server.ts";

const COMMITS_PER_MEBIBYTE = 4;

test("the log is kept shorter while copying it is slow, but not without limit", () => {
  const database = new OpenDatabase(join(temporaryDirectory(), "paced.db"), "test store", 1024);
  onTestFinished(() => database.close());
  database.script("PRAGMA synchronous = OFF; CREATE TABLE bodies (bytes BLOB)");
  let [nowMs, copyMs, copies] = [0, 0, 0];
  const timed = {
    logLength: () => database.logLength(),
    checkpoint() {
      database.checkpoint();
      nowMs += copyMs;
      copies++;
    },
  };
  const pace = new CheckpointPace(timed, () => nowMs);
  const mebibytesUntilCopy = (takingMs: number) => {
    [copyMs, copies] = [takingMs, 0];
    let commits = 0;
    for (; copies === 0 && commits < 100; commits++) {
      database.run("INSERT INTO bodies VALUES (zeroblob(?))", (1024 * 1024) / COMMITS_PER_MEBIBYTE);
      pace.tend();
    }
    return Math.round(commits / COMMITS_PER_MEBIBYTE);
  };

  expect([1, 24, 1_000, 1_000, 1, 1].map(mebibytesUntilCopy)).toEqual([12, 12, 6, 3, 3, 12]);
});
