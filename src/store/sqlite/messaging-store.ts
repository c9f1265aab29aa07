import type { Claim } from "../../model/broker-port.ts";
import type {
  Fence,
  LoadedScope,
  MessagingStore,
  Ownership,
  Scope,
  ScopeWrites,
  StoredRecord,
} from "../messaging-store.ts";
import type { SqlDatabase } from "../sql/database.ts";
import { asBuffer } from "./driver.ts";
import type { LoadCursor, LoadPage } from "./worker/messaging-reader.ts";
import type { WorkerClient } from "./worker-client.ts";

/** The lock on the data directory is the lease: an owner's lasts from `beginLease` until this process ends it. */
export class SqliteMessagingStore implements MessagingStore {
  readonly exclusive = true;
  private readonly leaseHolders = new Set<string>();

  constructor(
    readonly name: string,
    private readonly worker: WorkerClient,
    readonly database: SqlDatabase,
    private readonly generation = 0,
  ) {}

  get isShortOfRoom(): boolean {
    return this.worker.isDiskShortOfRoom;
  }

  get isFull(): boolean {
    return this.worker.isDiskFull;
  }

  /** Nobody else can be using it, so it was upgraded when it was opened. */
  async upgrade(): Promise<boolean> {
    return true;
  }

  async beginLease(owner: string): Promise<void> {
    this.leaseHolders.add(owner);
  }

  async renewLease(owner: string): Promise<boolean> {
    return this.leaseHolders.has(owner);
  }

  async endLease(owner: string): Promise<void> {
    this.leaseHolders.delete(owner);
  }

  async shortenLeaseIfDisconnected(): Promise<boolean> {
    return false;
  }

  onLeaseDisconnected(): void {}

  async claim(container: number, owner: string): Promise<Claim> {
    const { epoch, commitCounter, handover } = await this.worker.call("claim", "messaging", container, owner);
    return {
      container,
      owner,
      epoch,
      commitCounter,
      handover: handover && asBuffer(handover),
      generation: this.generation,
    };
  }

  release(
    { container, owner, epoch }: Pick<Claim, "container" | "owner" | "epoch">,
    handover: Buffer | null,
  ): Promise<void> {
    return this.worker.call("release", "messaging", { container, owner, epoch }, handover);
  }

  async ownerships(): Promise<readonly Ownership[]> {
    const sql = "SELECT id AS container, owner, epoch FROM containers ORDER BY id";
    const rows = await this.database.query<Omit<Ownership, "leaseExpired">>(sql);
    return rows.map((row) => ({ ...row, leaseExpired: row.owner !== null && !this.leaseHolders.has(row.owner) }));
  }

  async commit(fence: Fence, writes: readonly ScopeWrites[]): Promise<"committed" | "fenced"> {
    return (await this.worker.commit(fence, writes)) ? "committed" : "fenced";
  }

  async load(container: number): Promise<readonly LoadedScope[]> {
    const scopes: Array<Scope & { records: StoredRecord[]; damage?: string }> = [];
    let cursor: LoadCursor | null = null;
    do {
      const page: LoadPage = await this.worker.call("loadPage", "messaging", container, cursor);
      for (const { namespace, fragment, records, damage } of page.scopes) {
        let scope = scopes.at(-1);
        if (scope?.namespace !== namespace || scope.fragment !== fragment) {
          scope = { namespace, fragment, records: [] };
          scopes.push(scope);
        }
        if (damage !== undefined) scope.damage = damage;
        for (const { kind, key, value } of records) scope.records.push({ kind, key, value: asBuffer(value) });
      }
      cursor = page.next;
    } while (cursor !== null);
    return scopes;
  }

  async readChunks(
    container: number,
    scope: Scope,
    packs: readonly number[],
    chunk: number,
  ): Promise<Array<Buffer | null>> {
    const chunks = await this.worker.call("readChunks", "messaging", container, plain(scope), packs, chunk);
    return chunks.map((bytes) => bytes && asBuffer(bytes));
  }

  async readRecords(
    container: number,
    scope: Scope,
    kind: string,
    keys: readonly string[],
  ): Promise<Array<Buffer | null>> {
    const values = await this.worker.call("readRecords", "messaging", container, plain(scope), kind, keys);
    return values.map((value) => value && asBuffer(value));
  }

  async readRange(container: number, scope: Scope, kind: string, afterKey: string): Promise<readonly StoredRecord[]> {
    const records = await this.worker.call("readRange", "messaging", container, plain(scope), kind, afterKey);
    return records.map(({ key, value }) => ({ kind, key, value: asBuffer(value) }));
  }

  hasBulk(container: number, scope: Scope): Promise<boolean> {
    return this.worker.call("hasBulk", "messaging", container, plain(scope));
  }

  readIds(container: number, scope: Scope, ids: readonly string[]): Promise<ReadonlyMap<string, number>> {
    return this.worker.call("readIds", "messaging", container, plain(scope), ids);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}

/** Callers may pass a larger object as the scope, and all of it would be copied to the worker. */
function plain({ namespace, fragment }: Scope): Scope {
  return { namespace, fragment };
}
