import { type DatabaseName, DataDirectory, type Manifest } from "../data-directory.ts";
import { mayBeOutOfSpace, nameStoreIn, type SqliteValue } from "../driver.ts";
import { CheckpointPace } from "./checkpoint-pace.ts";
import { Checkpointer } from "./checkpointer.ts";
import { OpenDatabase } from "./connection.ts";
import { DiskReserve } from "./disk-reserve.ts";
import { MessagingReader } from "./messaging-reader.ts";
import { MessagingWriter } from "./messaging-writer.ts";
import { Scopes } from "./scopes.ts";

const CACHE_KIBIBYTES = { gateway: 1024, messaging: 8192 };

export interface WorkerData {
  /** With none, everything lives in memory. */
  readonly path: string | null;
  /** Shared memory, in which the worker writes 1 while the disk is full. */
  readonly fullFlag: Int32Array;
}

/** What the main thread can ask of the worker, besides commits. The first argument names the database. */
export interface Operations {
  describe(name: DatabaseName): { label: string; manifest: Manifest | null };
  query(name: DatabaseName, sql: string, parameters: SqliteValue[]): Array<Record<string, unknown>>;
  script(name: DatabaseName, sql: string): void;
  rollBack(name: DatabaseName): void;
  claim: OnMessaging<MessagingWriter["claim"]>;
  release: OnMessaging<MessagingWriter["release"]>;
  loadPage: OnMessaging<MessagingReader["loadPage"]>;
  readChunks: OnMessaging<MessagingReader["readChunks"]>;
  readRecords: OnMessaging<MessagingReader["readRecords"]>;
  readRange: OnMessaging<MessagingReader["readRange"]>;
  hasBulk: OnMessaging<MessagingReader["hasBulk"]>;
  readIds: OnMessaging<MessagingReader["readIds"]>;
}

type OnMessaging<Method> = Method extends (...parameters: infer P) => infer R
  ? (name: "messaging", ...parameters: P) => R
  : never;

/** Both databases of an embedded store, and the lock on their directory. */
export class Engine {
  readonly operations: Operations;
  readonly writer: MessagingWriter;
  private readonly connections: Record<DatabaseName, OpenDatabase>;
  private readonly reserve: DiskReserve | null = null;
  private readonly checkpointer: Checkpointer | null = null;
  private readonly checkpointPace: CheckpointPace | null = null;
  private readonly opened: Array<{ close(): void }> = [];

  constructor({ path, fullFlag }: WorkerData) {
    const directory = path === null ? null : new DataDirectory(path);
    let manifest: Manifest | null = null;
    try {
      if (directory !== null) {
        this.opened.push(directory.lock());
        this.reserve = new DiskReserve(directory.path, fullFlag);
        manifest = directory.readManifest();
      }
      this.connections = { gateway: this.open(directory, "gateway"), messaging: this.open(directory, "messaging") };
    } catch (error) {
      this.close();
      throw error;
    }
    const { connections } = this;
    if (directory !== null) {
      this.checkpointer = new Checkpointer(connections.messaging, directory.fileOf("messaging"));
      this.checkpointPace = new CheckpointPace(connections.messaging, () => performance.now());
      this.opened[this.opened.indexOf(connections.messaging)] = this.checkpointer;
    }
    const scopes = new Scopes(connections.messaging);
    const reader = new MessagingReader(connections.messaging, scopes);
    this.writer = new MessagingWriter(connections.messaging, scopes);
    this.operations = {
      describe: (name) => ({ label: connections[name].label, manifest }),
      query: (name, sql, parameters) => connections[name].statement(sql).all(...parameters),
      script: (name, sql) => connections[name].script(sql),
      rollBack: (name) => connections[name].rollBack(),
      claim: (_, ...parameters) => this.writer.claim(...parameters),
      release: (_, ...parameters) => this.writer.release(...parameters),
      loadPage: (_, ...parameters) => reader.loadPage(...parameters),
      readChunks: (_, ...parameters) => reader.readChunks(...parameters),
      readRecords: (_, ...parameters) => reader.readRecords(...parameters),
      readRange: (_, ...parameters) => reader.readRange(...parameters),
      hasBulk: (_, ...parameters) => reader.hasBulk(...parameters),
      readIds: (_, ...parameters) => reader.readIds(...parameters),
    };
  }

  explain(error: unknown, name: DatabaseName): unknown {
    return nameStoreIn(error, this.connections[name].label);
  }

  /**
   * Runs a transaction or a statement. If the disk had no room for it, it has been rolled back, and is tried again with
   * the room that was held in reserve.
   */
  run<T>(work: () => T, mayRepeat: boolean): T {
    this.reserve?.checkIfDue();
    try {
      return work();
    } catch (error) {
      if (mayBeOutOfSpace(error) && this.reserve?.giveUpIfShort() && mayRepeat) return work();
      throw error;
    }
  }

  /** Once commits have been answered. Only history makes every body outlast the log, which is worth a thread's memory. */
  tendLog(): void {
    try {
      (this.writer.hasWrittenHistory ? this.checkpointer : this.checkpointPace)?.tend();
    } catch {
      // As when SQLite's own checkpoint fails: the log is kept, and a commit that finds no room says so.
    }
  }

  /** Gives free pages back to the file system, and keeps up the reserve. Says whether there is more to do. */
  tendSpace(): boolean {
    const { reserve } = this;
    reserve?.check();
    // Making room takes checkpoints, and only one can run.
    if (reserve?.isFull) this.checkpointer?.finish();
    return this.connections.messaging.reclaimSpace(reserve?.isFull === true) || reserve?.fillSome() === true;
  }

  /** The lock goes last. */
  close(): void {
    for (const opened of this.opened.splice(0).reverse()) opened.close();
  }

  private open(directory: DataDirectory | null, name: DatabaseName): OpenDatabase {
    const label = directory?.labelOf(name) ?? `in-memory ${name} store`;
    const connection = new OpenDatabase(directory?.fileOf(name) ?? null, label, CACHE_KIBIBYTES[name]);
    this.opened.push(connection);
    return connection;
  }
}
