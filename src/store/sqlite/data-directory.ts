import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { damaged, messageOf, StoreSetupError } from "../errors.ts";
import { type Database, driver, isBusy } from "./driver.ts";

export type DatabaseName = "gateway" | "messaging";

export const DATABASE_NAMES: readonly DatabaseName[] = ["gateway", "messaging"];
export const PAGE_BYTES = 4096;

/** Written last when a directory is set up. From then on, a database that is missing has been lost. */
export interface Manifest {
  readonly unitId: string;
  readonly storeIds: Readonly<Record<DatabaseName, string>>;
  /** Begun by the last restore, if there was one. */
  readonly generation?: number;
}

/** The files of an embedded store. */
export class DataDirectory {
  readonly path: string;
  private readonly manifestPath: string;

  constructor(path: string) {
    this.path = resolve(path);
    this.manifestPath = join(this.path, "manifest.json");
  }

  fileOf(name: DatabaseName): string {
    return join(this.path, `${name}.db`);
  }

  labelOf(name: DatabaseName): string {
    return `${name} store ${this.fileOf(name)}`;
  }

  /**
   * Makes the directory if need be, and keeps other processes out until the result is closed. SQLite's file lock
   * does the work, because the operating system frees it however the process ends.
   */
  lock(): Database {
    const lockPath = join(this.path, "lock");
    let lock: Database | undefined;
    try {
      mkdirSync(this.path, { recursive: true, mode: 0o700 });
      createPrivateFile(lockPath);
      lock = new (driver().DatabaseSync)(lockPath);
      lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
      return lock;
    } catch (error) {
      lock?.close();
      const problem = isBusy(error)
        ? "is in use by another Busway process. Stop that process,"
        : `cannot be used (${messageOf(error)}). Mend that,`;
      throw new StoreSetupError(`The data directory ${this.path} ${problem} or choose another directory with --data.`);
    }
  }

  /** Null if the directory was never set up. Otherwise checks that the databases are there before SQLite sees them. */
  readManifest(): Manifest | null {
    if (!existsSync(this.manifestPath)) {
      // The gateway store is made first, so a first start that was cut short cannot leave this.
      if (sizeOf(this.fileOf("messaging")) && !sizeOf(this.fileOf("gateway"))) {
        throw damaged(this.labelOf("gateway"), "the file is missing or empty");
      }
      return null;
    }
    const manifest = parseManifest(readFileSync(this.manifestPath, "utf8"));
    if (manifest === null) throw damaged(`manifest ${this.manifestPath}`, "it cannot be read");
    for (const name of DATABASE_NAMES) {
      // SQLite would take a missing or empty file for a new database, and delete its write-ahead log.
      const size = sizeOf(this.fileOf(name));
      if (size === undefined) throw damaged(this.labelOf(name), "the file is missing");
      if (size === 0) throw damaged(this.labelOf(name), "the file is empty");
      // After a crash, the log may hold the rest of a page that was being written.
      if (size % PAGE_BYTES !== 0 && !sizeOf(`${this.fileOf(name)}-wal`)) {
        throw damaged(this.labelOf(name), "the file is cut short");
      }
    }
    return manifest;
  }

  /** For commands that must never set a directory up by accident. */
  requireManifest(): Manifest {
    const manifest = this.readManifest();
    if (manifest === null) throw new StoreSetupError(`There is no Busway store in ${this.path}.`);
    return manifest;
  }

  writeManifest(manifest: Manifest): void {
    const draft = `${this.manifestPath}.new`;
    writeFileSync(draft, `${JSON.stringify(manifest, null, 2)}\n`, { mode: 0o600, flush: true });
    renameSync(draft, this.manifestPath);
    syncDirectory(this.path);
    syncDirectory(dirname(this.path));
  }
}

/** SQLite gives its side files the permissions of the database. */
export function createPrivateFile(path: string): void {
  // Closing any descriptor of a file drops the process's locks on it, so one that exists is never opened.
  if (!existsSync(path)) closeSync(openSync(path, "a", 0o600));
}

function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}

function parseManifest(text: string): Manifest | null {
  try {
    const manifest = JSON.parse(text) as Manifest;
    const ids = [manifest.unitId, manifest.storeIds.gateway, manifest.storeIds.messaging];
    return ids.every((id) => typeof id === "string") && Number.isSafeInteger(manifest.generation ?? 0)
      ? manifest
      : null;
  } catch {
    return null;
  }
}

function syncDirectory(path: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    fsyncSync(descriptor);
  } catch (error) {
    // Windows and some shared file systems cannot sync a directory, and a parent may be closed to us.
    const { code = "" } = error as NodeJS.ErrnoException;
    if (!["EPERM", "EISDIR", "EINVAL", "EACCES", "EROFS"].includes(code)) throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
