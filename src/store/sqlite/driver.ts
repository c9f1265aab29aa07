import { createRequire } from "node:module";
import { damaged, messageOf } from "../errors.ts";

export type SqliteValue = string | number | Uint8Array | null;

/** The part of the `node:sqlite` API that we use. */
export interface Statement {
  run(...parameters: SqliteValue[]): { changes: number; lastInsertRowid: number };
  iterate<Row>(...parameters: SqliteValue[]): Iterable<Row>;
  all<Row>(...parameters: SqliteValue[]): Row[];
}

export interface Database {
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

interface Driver {
  DatabaseSync: new (path: string, options?: { readOnly: boolean }) => Database;
  backup(source: Database, path: string, options: { rate: number }): Promise<unknown>;
}

/** Before 3.51.3, a checkpoint beside another connection's commit could damage the database. */
const OLDEST_SAFE_VERSION = 3_051_003;

let loaded: Driver | undefined;

export function driver(): Driver {
  loaded ??= quietBuiltIn() ?? (createRequire(import.meta.url)("@photostructure/sqlite") as Driver);
  return loaded;
}

/** Node's own SQLite, unless this release lacks it, still calls it experimental or has one that is too old. */
function quietBuiltIn(): Driver | undefined {
  const version = (process.versions.sqlite ?? "0").split(".").reduce((sum, part) => 1000 * sum + Number(part), 0);
  if (version < OLDEST_SAFE_VERSION) return undefined;
  const { emitWarning } = process;
  let warned = false;
  process.emitWarning = (): void => {
    warned = true;
  };
  try {
    const builtIn = process.getBuiltinModule("node:sqlite") as Driver | undefined;
    return warned ? undefined : builtIn;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** A view, not a copy. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

const SQLITE_BUSY = 5;
const SQLITE_IOERR = 10;
const SQLITE_CORRUPT = 11;
const SQLITE_FULL = 13;
const SQLITE_NOTADB = 26;

function resultCode(error: unknown): number | null {
  return error instanceof Error && "errcode" in error ? Number(error.errcode) & 0xff : null;
}

export function isBusy(error: unknown): boolean {
  return resultCode(error) === SQLITE_BUSY;
}

/** A write that fails for lack of room is reported as one or the other, by the file that it was to. */
export function mayBeOutOfSpace(error: unknown): boolean {
  return resultCode(error) === SQLITE_FULL || resultCode(error) === SQLITE_IOERR;
}

/** Puts the store's name on an error from SQLite. Other errors pass through. */
export function nameStoreIn(error: unknown, label: string): unknown {
  const code = resultCode(error);
  if (code === null) return error;
  if (code === SQLITE_CORRUPT || code === SQLITE_NOTADB) return damaged(label, messageOf(error));
  return new Error(`The ${label} failed: ${messageOf(error)}.`);
}
