import { existsSync, renameSync, rmSync, statSync } from "node:fs";
import { nextGeneration } from "../../model/generation.ts";
import { damaged, StoreSetupError } from "../errors.ts";
import { unescapeRows } from "../sql/database.ts";
import { SEALED_COLUMNS, unseal } from "../sql/sealed-text.ts";
import { checkStamp, SELECT_STAMP, type Stamp } from "../sql/stamp.ts";
import { readContents } from "./contents.ts";
import {
  createPrivateFile,
  DATABASE_NAMES,
  type DatabaseName,
  DataDirectory,
  type Manifest,
} from "./data-directory.ts";
import { type Database, driver, nameStoreIn } from "./driver.ts";
import { GATEWAY_MIGRATIONS, MESSAGING_MIGRATIONS } from "./migrations/index.ts";

const ALL_PAGES = 2 ** 31 - 1;

export interface CopyReport {
  readonly directory: string;
  readonly bytes: number;
}

/**
 * Copies an embedded store, which may be in use, to a directory that holds none, and checks every row of the copy.
 * A backup is a data directory like any other, so this both makes and restores one.
 */
export async function copyStore(
  sourcePath: string,
  targetPath: string,
  purpose: "backup" | "restore" = "backup",
): Promise<CopyReport> {
  const source = new DataDirectory(sourcePath);
  const target = new DataDirectory(targetPath);
  const manifest = source.requireManifest();
  const draftOf = (name: DatabaseName): string => `${target.fileOf(name)}.partial`;
  const removeDrafts = (): void => {
    for (const draft of DATABASE_NAMES.map(draftOf)) {
      for (const suffix of ["", "-journal", "-wal", "-shm"]) rmSync(draft + suffix, { force: true });
    }
  };

  refuseIfOccupied(target);
  const lock = target.lock();
  const snapshots = new Map<DatabaseName, Database>();
  try {
    refuseIfOccupied(target);
    removeDrafts();
    // Messages first: definitions that are a moment newer are caught up with, as after any restart.
    for (const name of ["messaging", "gateway"] as const) snapshots.set(name, openSnapshot(source, name, manifest));
    for (const [name, snapshot] of snapshots) await copyDatabase(snapshot, draftOf(name), name, source.labelOf(name));
    for (const name of DATABASE_NAMES) renameSync(draftOf(name), target.fileOf(name));
    const generation = nextGeneration(manifest.generation ?? 0, Date.now());
    target.writeManifest(purpose === "restore" ? { ...manifest, generation } : manifest);
    const bytes = DATABASE_NAMES.reduce((sum, name) => sum + statSync(target.fileOf(name)).size, 0);
    return { directory: target.path, bytes };
  } finally {
    for (const snapshot of snapshots.values()) snapshot.close();
    removeDrafts();
    lock.close();
  }
}

/** A read-only view of one database as it is now, however long it is kept. */
export function openSnapshot(directory: DataDirectory, name: DatabaseName, manifest: Manifest): Database {
  const label = directory.labelOf(name);
  let database: Database | undefined;
  try {
    database = new (driver().DatabaseSync)(directory.fileOf(name), { readOnly: true });
    database.exec("PRAGMA busy_timeout = 5000; BEGIN");
    const migrations = name === "gateway" ? GATEWAY_MIGRATIONS : MESSAGING_MIGRATIONS;
    const [stamp] = database.prepare(SELECT_STAMP).all<Stamp>();
    checkStamp(stamp, { label, migrations, storeId: manifest.storeIds[name], unitId: manifest.unitId });
    return database;
  } catch (error) {
    database?.close();
    throw nameStoreIn(error, label);
  }
}

function refuseIfOccupied(target: DataDirectory): void {
  // A log left behind by an earlier database would be replayed into the new one.
  const files = DATABASE_NAMES.flatMap((name) => [target.fileOf(name), `${target.fileOf(name)}-wal`]);
  if (!files.some((file) => existsSync(file))) return;
  throw new StoreSetupError(`${target.path} already holds a Busway store. Move it aside, or name another directory.`);
}

async function copyDatabase(snapshot: Database, path: string, name: DatabaseName, label: string): Promise<void> {
  createPrivateFile(path);
  let copy: Database | undefined;
  try {
    await driver().backup(snapshot, path, { rate: ALL_PAGES });
    copy = new (driver().DatabaseSync)(path);
    // Without a write-ahead log the copy is one file, which can be read from a read-only disk.
    copy.exec("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_mode = DELETE");
    const [verdict] = copy.prepare("PRAGMA integrity_check(1)").all<{ integrity_check: string }>();
    if (verdict?.integrity_check !== "ok") throw damaged(label, "it fails SQLite's integrity check");
    if (name === "messaging") for (const _checkedBatch of readContents(copy, label));
    else checkDefinitions(copy, label);
  } catch (error) {
    throw nameStoreIn(error, label);
  } finally {
    copy?.close();
  }
}

function checkDefinitions(database: Database, label: string): void {
  for (const [table, column] of Object.entries(SEALED_COLUMNS)) {
    // Format 1 has no audit trail.
    if (table === "audit" && database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'audit'").all().length === 0)
      continue;
    const rows = database.prepare(`SELECT ${column} AS sealed FROM ${table} WHERE ${column} IS NOT NULL`);
    for (const { sealed } of unescapeRows<{ sealed: string }>(rows.all())) unseal(sealed, label);
  }
}
