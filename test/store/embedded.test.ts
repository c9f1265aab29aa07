import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { copyFileSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { DamagedStoreError } from "../../src/store/messaging-store.ts";
import { openEmbeddedStores } from "../../src/store/open.ts";
import { upgrade } from "../../src/store/sql/stamp.ts";
import { copyStore } from "../../src/store/sqlite/copy-store.ts";
import { driver } from "../../src/store/sqlite/driver.ts";
import { GATEWAY_MIGRATIONS } from "../../src/store/sqlite/migrations/index.ts";
import { openSqlite } from "../../src/store/sqlite/open-sqlite.ts";
import { COPY } from "../../src/store/sqlite/worker/checkpointer.ts";
import { Program, ROOT, temporaryDirectory } from "../support/server.ts";
import { namespaceNamed } from "./definitions.ts";
import {
  closeAfterTest,
  firstStore,
  loadedKeys,
  ORDERS,
  openDirectory,
  own,
  pack,
  readChunk,
  readRecord,
  record,
} from "./support.ts";

const MEBIBYTE = 1024 * 1024;

/** A closed store with one pack and one record in container 0. */
async function usedDirectory() {
  const directory = join(temporaryDirectory(), "data");
  const stores = await openEmbeddedStores({ directory });
  const { commit } = await own(firstStore(stores), 0);
  await commit({ putChunks: [pack(1, "the body of a message")], putRecords: [record("key", "the value of a record")] });
  await stores.close();
  return directory;
}

function runSql(file: string, sql: string) {
  const database = new (driver().DatabaseSync)(file);
  database.exec(sql);
  database.close();
}

function flipBitIn(file: string, text: string) {
  const bytes = readFileSync(file);
  bytes[bytes.indexOf(text)]! ^= 1;
  writeFileSync(file, bytes);
}

describe("the data directory", () => {
  test("keeps its unit, its 16 containers and its data across a restart, where only its owner can read them", async () => {
    const directory = await usedDirectory();
    const stores = await openDirectory(directory);
    expect(stores.gatewayStore.unitId).toBe(JSON.parse(readFileSync(join(directory, "manifest.json"), "utf8")).unitId);
    expect(await stores.gatewayStore.listContainers()).toHaveLength(16);
    expect(await firstStore(stores).claim(0, "next")).toMatchObject({ epoch: 2, commitCounter: 1 });
    expect(await loadedKeys(firstStore(stores), 0)).toEqual(["key"]);

    expect(statSync(directory).mode & 0o777).toBe(0o700);
    const modes = readdirSync(directory).map((file) => statSync(join(directory, file)).mode & 0o777);
    expect(new Set(modes)).toEqual(new Set([0o600]));
  });

  test("is locked while a process lives, and free after SIGKILL with all that was committed", async () => {
    const directory = temporaryDirectory();
    const script = `
      const { openEmbeddedStores } = await import("${pathToFileURL(join(ROOT, "dist/store/open.js"))}");
      const [store] = (await openEmbeddedStores({ directory: process.argv[1] })).messagingStores.values();
      const claim = await store.claim(0, "doomed");
      for (let commitCounter = 0; ; commitCounter++) {
        await store.commit({ ...claim, commitCounter }, []);
        if (commitCounter === 49) console.log("committed 50");
      }`;
    const holder = new Program([directory], { command: [process.execPath, "--input-type=module", "-e", script] });
    onTestFinished(() => void holder.end("SIGKILL"));
    await holder.printed(/committed 50/);
    await expect(openEmbeddedStores({ directory })).rejects.toThrow(
      `The data directory ${directory} is in use by another Busway process. Stop that process, or choose another directory with --data.`,
    );

    await holder.end("SIGKILL");
    const claim = await firstStore(await openDirectory(directory)).claim(0, "heir");
    expect(claim!.commitCounter).toBeGreaterThanOrEqual(50);
    expect(holder.stderr).toBe("");
  });

  test("that cannot be made is refused by name", async () => {
    const file = join(temporaryDirectory(), "file");
    writeFileSync(file, "");
    await expect(openEmbeddedStores({ directory: file })).rejects.toThrow(`The data directory ${file} cannot be used`);
  });

  test("syncs every commit", async () => {
    const { gatewayStore, messagingStore } = closeAfterTest(await openSqlite(temporaryDirectory()));
    for (const { database } of [gatewayStore, messagingStore]) {
      const settings = await database.query("SELECT * FROM pragma_journal_mode, pragma_synchronous");
      expect(settings).toEqual([{ journal_mode: "wal", synchronous: 2 }]);
    }
  });

  test("finishes a pending commit when it closes, and refuses later ones", async () => {
    const stores = await openDirectory(temporaryDirectory());
    const { commit } = await own(firstStore(stores), 0);
    const pending = commit({ putRecords: [record("key", "value")] });
    await stores.close();
    expect(await pending).toBe("committed");
    await expect(commit()).rejects.toThrow("closed");
  });

  test("refuses a commit that does not fit, and goes on once there is room", async () => {
    const { messagingStore } = closeAfterTest(await openSqlite(temporaryDirectory()));
    const { commit } = await own(messagingStore, 0);
    const large = { putChunks: [pack(1, randomBytes(MEBIBYTE))], putRecords: [record("key", "value")] };
    await messagingStore.database.script("PRAGMA max_page_count = 100");
    await expect(commit(large)).rejects.toThrow(/messaging\.db failed: database or disk is full/);
    await messagingStore.database.script("PRAGMA max_page_count = 100000");
    expect(await commit(large)).toBe("committed");
    expect(await loadedKeys(messagingStore, 0)).toEqual(["key"]);
  });

  test("gives the space of deleted packs back to the file system", async () => {
    const directory = temporaryDirectory();
    const store = firstStore(await openDirectory(directory));
    const { commit } = await own(store, 0);
    const body = randomBytes(MEBIBYTE);
    const numbers = Array.from({ length: 24 }, (_, number) => number);
    await commit({ putChunks: numbers.map((number) => pack(number, body)) });
    const size = () => statSync(join(directory, "messaging.db")).size;
    expect(size()).toBeGreaterThan(24 * MEBIBYTE);

    await commit({ deletePacks: numbers.slice(0, -1) });
    await expect.poll(size, { timeout: 30_000 }).toBeLessThan(6 * MEBIBYTE);
    expect((await readChunk(store, 0, ORDERS, 23, 0))!.equals(body)).toBe(true);
  });
});

describe("with history", () => {
  const LOG_MEBIBYTES = 16;

  async function growingStore() {
    const directory = temporaryDirectory();
    const stores = await openDirectory(directory);
    const { commit, fence } = await own(firstStore(stores), 0);
    const bodyOf = (number: number) => Buffer.alloc(MEBIBYTE / 4, `body ${number}`);
    const growTo = async (mebibytes: number) => {
      for (let number = fence.commitCounter; number < 4 * mebibytes; number++)
        await commit({ putChunks: [pack(number, bodyOf(number))], putRecords: [record(`${number}`, "", "history")] });
    };
    const mebibytesOf = (file: string) => statSync(join(directory, file)).size / MEBIBYTE;
    return { directory, stores, bodyOf, growTo, mebibytesOf };
  }

  test("the log is copied before it is full, and the files stay locked against another process", async () => {
    const { directory, growTo, mebibytesOf } = await growingStore();
    await growTo(12.25);
    await expect.poll(() => mebibytesOf("messaging.db"), { timeout: 30_000 }).toBeGreaterThan(11);

    // A process that finds itself alone with a database removes its log as it leaves.
    const script = `
      const { driver } = await import("${pathToFileURL(join(ROOT, "dist/store/sqlite/driver.js"))}");
      const database = new (driver().DatabaseSync)(process.argv[1]);
      database.exec("SELECT count(*) FROM chunks");
      database.close();`;
    execFileSync(process.execPath, ["--input-type=module", "-e", script, join(directory, "messaging.db")]);
    expect(mebibytesOf("messaging.db-wal")).toBeGreaterThan(11);
  });

  test("a copy that cannot be synced ends the process, which leaves the log to be copied again", async () => {
    const directory = temporaryDirectory();
    const script = `
      import { Worker } from "node:worker_threads";
      const { openEmbeddedStores } = await import("${pathToFileURL(join(ROOT, "dist/store/open.js"))}");
      const [store] = (await openEmbeddedStores({ directory: process.argv[1] })).messagingStores.values();
      await store.commit(await store.claim(0, "doomed"), []);
      const state = new Int32Array(new SharedArrayBuffer(4)).fill(${COPY.asked});
      const workerData = { path: process.argv[1] + "/messaging.db", descriptor: 9999, state };
      new Worker(${JSON.stringify(join(ROOT, "dist/bundle/sqlite-checkpoints.js"))}, { workerData, execArgv: [] }).postMessage(null);`;
    const program = new Program([directory], { command: [process.execPath, "--input-type=module", "-e", script] });
    onTestFinished(() => void program.end("SIGKILL"));

    expect(await program.exited).toBe(null);
    expect(program.stderr).toContain("messaging.db could not be synced, so Busway stops and keeps its log: EBADF");
    expect(statSync(join(directory, "messaging.db-wal")).size).toBeGreaterThan(0);
    expect(await firstStore(await openDirectory(directory)).claim(0, "heir")).toMatchObject({ commitCounter: 1 });
  });

  test("the log stays bounded, and a close leaves one whole file", async () => {
    const { directory, stores, bodyOf, growTo, mebibytesOf } = await growingStore();
    for (let mebibytes = 1; mebibytes <= 4 * LOG_MEBIBYTES; mebibytes++) {
      await growTo(mebibytes);
      expect(mebibytesOf("messaging.db-wal")).toBeLessThan(LOG_MEBIBYTES + 1);
    }
    await stores.close();
    expect(readdirSync(directory)).not.toContain("messaging.db-wal");

    const store = firstStore(await openDirectory(directory));
    for (let number = 0; number < 16 * LOG_MEBIBYTES; number++)
      expect((await readChunk(store, 0, ORDERS, number, 0))!.equals(bodyOf(number))).toBe(true);
  });
});

describe("stamps", () => {
  test.each(["gateway.db", "messaging.db"])("a newer format in %s is refused", async (name) => {
    const directory = await usedDirectory();
    runSql(join(directory, name), "UPDATE stamp SET format = 99");
    await expect(openEmbeddedStores({ directory })).rejects.toThrow(`${join(directory, name)} has format 99`);
  });

  test("a database from another directory is refused", async () => {
    const [directory, other] = await Promise.all([usedDirectory(), usedDirectory()]);
    copyFileSync(join(other, "messaging.db"), join(directory, "messaging.db"));
    await expect(openEmbeddedStores({ directory })).rejects.toThrow(/messaging\.db belongs to scale unit/);
  });

  test("an upgrade runs only the migrations that are new, and all of them or none", async () => {
    const { database } = closeAfterTest(await openSqlite(null)).gatewayStore;
    const upgradeWith = (...added: string[]) => {
      const expected = { label: "store", migrations: [...GATEWAY_MIGRATIONS, ...added], storeId: null, unitId: null };
      return database.write((session) => upgrade(session, true, expected));
    };
    await expect(upgradeWith("CREATE TABLE added (id integer)", "not SQL")).rejects.toThrow();
    expect(await upgradeWith("CREATE TABLE added (id integer)")).toMatchObject({
      format: GATEWAY_MIGRATIONS.length + 1,
    });
    expect(await database.query("SELECT * FROM added")).toEqual([]);
  });
});

describe("damage", () => {
  const harms: Record<string, (file: string) => void> = {
    missing: (file) => rmSync(file),
    emptied: (file) => truncateSync(file, 0),
    "cut within a page": (file) => truncateSync(file, statSync(file).size - 100),
    "cut by whole pages": (file) => truncateSync(file, statSync(file).size - 8192),
    overwritten: (file) => writeFileSync(file, Buffer.alloc(statSync(file).size, 7)),
  };
  const cases = Object.keys(harms).flatMap((harm) => ["gateway.db", "messaging.db"].map((name) => [name, harm]));

  test.each(cases)("%s, %s, is reported by name and left as it is", async (name, harm) => {
    const directory = await usedDirectory();
    const file = join(directory, name);
    harms[harm]!(file);
    const size = () => statSync(file, { throwIfNoEntry: false })?.size;
    const sizeBefore = size();
    const error = await openEmbeddedStores({ directory }).catch((error) => error);
    expect(error).toBeInstanceOf(DamagedStoreError);
    expect(error.message).toContain(`${file} is damaged`);
    expect(size()).toBe(sizeBefore);
  });

  test.each(["gateway.db", "messaging.db"])(
    "the loss of %s is noticed even when the manifest is gone too",
    async (name) => {
      const directory = await usedDirectory();
      for (const file of [name, "manifest.json"]) rmSync(join(directory, file));
      await expect(openEmbeddedStores({ directory })).rejects.toThrow(`${name} is damaged`);
    },
  );

  test("a flipped bit in a pack or a record is never served, nor backed up", async () => {
    const directory = await usedDirectory();
    flipBitIn(join(directory, "messaging.db"), "body of a message");
    flipBitIn(join(directory, "messaging.db"), "value of a record");
    const store = firstStore(await openDirectory(directory));
    await expect(readChunk(store, 0, ORDERS, 1, 0)).rejects.toThrow(/messaging\.db is damaged: pack 1 of .*orders/);
    await expect(readRecord(store, 0, ORDERS, record("key", ""))).rejects.toThrow(DamagedStoreError);
    expect(await store.load(0)).toEqual([{ ...ORDERS, records: [], damage: expect.stringContaining("is damaged") }]);

    const backup = temporaryDirectory();
    await expect(copyStore(directory, backup)).rejects.toThrow(DamagedStoreError);
    expect(readdirSync(backup)).toEqual(["lock"]);
  });

  test.each(["definition", "setting"])("a flipped bit in a %s is never served, nor backed up", async (what) => {
    const directory = temporaryDirectory();
    const stores = await openEmbeddedStores({ directory });
    await stores.gatewayStore.definitions.putNamespace(
      { ...namespaceNamed("shop"), aliases: ["the definition's text"] },
      null,
    );
    await stores.gatewayStore.swapSetting("peers", "the setting's text", null);
    await stores.close();
    flipBitIn(join(directory, "gateway.db"), `the ${what}'s text`);

    const { gatewayStore } = await openDirectory(directory);
    const reads = Promise.all([gatewayStore.definitions.listNamespaces(), gatewayStore.readSetting("peers")]);
    await expect(reads).rejects.toThrow(/gateway\.db is damaged: .* fails its checksum/);
    await expect(copyStore(directory, temporaryDirectory())).rejects.toThrow(DamagedStoreError);
  });

  test("a record that has vanished is missed", async () => {
    const directory = await usedDirectory();
    runSql(join(directory, "messaging.db"), "DELETE FROM records");
    await expect(firstStore(await openDirectory(directory)).load(0)).rejects.toThrow("has 0 records instead of 1");
  });
});

test("a backup taken during commits holds every earlier one, each whole, and goes on from there", async () => {
  const directory = temporaryDirectory();
  const { commit, fence } = await own(firstStore(await openDirectory(directory)), 0);
  const commitNext = () => {
    const number = fence.commitCounter;
    return commit({ putChunks: [pack(number, randomBytes(20_000))], putRecords: [record(`${number}`, "")] });
  };
  while (fence.commitCounter < 50) await commitNext();
  const backup = temporaryDirectory();
  let isCopying = true;
  const copied = copyStore(directory, backup).finally(() => (isCopying = false));
  while (isCopying) await commitNext();
  await copied;

  const restored = firstStore(await openDirectory(backup));
  const { commitCounter } = (await own(restored, 0)).fence;
  expect(commitCounter).toBeGreaterThanOrEqual(50);
  expect(await loadedKeys(restored, 0)).toHaveLength(commitCounter);
  expect(await readChunk(restored, 0, ORDERS, commitCounter - 1, 0)).toHaveLength(20_000);
  expect(await readChunk(restored, 0, ORDERS, commitCounter, 0)).toBeNull();
});
