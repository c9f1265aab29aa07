import type { Claim } from "../../../src/model/broker-port.ts";
import {
  BULK_LIMITS,
  type Fence,
  type MessagingStore,
  MOST_IDS_FORGOTTEN,
  ON_DEMAND_RECORD_KINDS,
  type RecordKey,
  type Scope,
  type ScopeWrites,
  type StoredRecord,
} from "../../../src/store/messaging-store.ts";

interface Rows extends Scope {
  readonly packs: Map<number, Map<number, Buffer>>;
  readonly records: Map<string, StoredRecord>;
  readonly ids: Map<string, number>;
}

interface ContainerRow {
  owner: string | null;
  epoch: number;
  commitCounter: number;
  handover: Buffer | null;
  readonly scopes: Map<string, Rows>;
}

const scopeKey = ({ namespace, fragment }: Scope) => `${namespace}\0${fragment}`;
const recordKey = ({ kind, key }: RecordKey) => `${kind}\0${key}`;
const byKey = <Value>(map: Map<string, Value>) => [...map.keys()].sort().map((key) => map.get(key)!);

/** A messaging store in maps, with PostgreSQL's rules for leases. Each call takes effect at once and whole. */
export class MemoryStore implements MessagingStore {
  readonly exclusive = false;
  readonly isFull = false;
  isShortOfRoom = false;
  private readonly containers = new Map<number, ContainerRow>();
  private readonly leases = new Map<string, number>();
  /** The owners whose connections are open. */
  readonly connected = new Set<string>();

  constructor(
    readonly name: string,
    private readonly nowMs: () => number,
  ) {}

  /** The fragments that still have packs, or messages' pages or locks, or are being erased. Ids and session state outlast a drain. */
  leftovers() {
    const isLeft = ({ packs, records }: Rows) =>
      packs.size > 0 ||
      [...records.values()].some(
        ({ kind, key }) =>
          kind === "tombstone" ||
          kind === "history" ||
          kind === "messageLocks" ||
          (kind === "page" && !key.startsWith("/ids") && !key.includes("/sessions/")),
      );
    return [...this.containers.values()].flatMap(({ scopes }) =>
      [...scopes.values()].filter(isLeft).map(({ fragment }) => fragment),
    );
  }

  async upgrade() {
    return true;
  }

  async beginLease(owner: string, durationMs: number) {
    this.connected.add(owner);
    this.leases.set(owner, this.nowMs() + durationMs);
  }

  async renewLease(owner: string, durationMs: number) {
    this.connected.add(owner);
    if (!this.hasLease(owner)) return false;
    this.leases.set(owner, this.nowMs() + durationMs);
    return true;
  }

  async endLease(owner: string) {
    this.leases.delete(owner);
  }

  async shortenLeaseIfDisconnected(owner: string, graceMs: number) {
    const endMs = this.leases.get(owner);
    if (endMs === undefined || this.connected.has(owner)) return false;
    this.leases.set(owner, Math.min(endMs, this.nowMs() + graceMs));
    return true;
  }

  onLeaseDisconnected() {}

  async claim(container: number, owner: string): Promise<Claim | null> {
    const fresh = { owner: null, epoch: 0, commitCounter: 0, handover: null, scopes: new Map() };
    const row: ContainerRow = this.containers.get(container) ?? fresh;
    if (row.owner !== null && row.owner !== owner && this.hasLease(row.owner)) return null;
    const { handover, commitCounter } = row;
    const epoch = row.epoch + 1;
    this.containers.set(container, Object.assign(row, { owner, epoch, handover: null }));
    return { container, owner, epoch, commitCounter, handover, generation: 0 };
  }

  async release({ container, owner, epoch }: Omit<Fence, "commitCounter">, handover: Buffer | null) {
    const row = this.containers.get(container);
    if (row?.owner === owner && row.epoch === epoch) Object.assign(row, { owner: null, handover });
  }

  async ownerships() {
    return [...this.containers].map(([container, { owner, epoch }]) => {
      return { container, owner, epoch, leaseExpired: owner !== null && !this.hasLease(owner) };
    });
  }

  passesFence({ container, owner, epoch, commitCounter }: Fence) {
    const row = this.containers.get(container);
    return row?.owner === owner && row.epoch === epoch && row.commitCounter === commitCounter;
  }

  async commit(fence: Fence, writes: readonly ScopeWrites[]) {
    if (!this.passesFence(fence)) return "fenced";
    if (writes.some(({ putChunks }) => putChunks.some(({ pack }) => !Number.isInteger(pack)))) {
      throw new Error(`The messaging store '${this.name}' takes only whole pack numbers.`);
    }
    const row = this.containers.get(fence.container)!;
    row.commitCounter++;
    for (const scope of writes) apply(row.scopes, scope);
    return "committed";
  }

  async load(container: number) {
    return byKey(this.containers.get(container)?.scopes ?? new Map<string, Rows>())
      .map(({ namespace, fragment, records }) => {
        const loaded = byKey(records).filter(({ kind }) => !ON_DEMAND_RECORD_KINDS.includes(kind));
        return { namespace, fragment, records: loaded.map(copyOf) };
      })
      .filter(({ records }) => records.length > 0);
  }

  async readChunks(container: number, scope: Scope, packs: readonly number[], chunk: number) {
    return packs.map((pack) => {
      const bytes = this.rowsOf(container, scope)?.packs.get(pack)?.get(chunk);
      return bytes === undefined ? null : Buffer.from(new Uint8Array(bytes).buffer);
    });
  }

  async readRecords(container: number, scope: Scope, kind: string, keys: readonly string[]) {
    return keys.map((key) => {
      const record = this.rowsOf(container, scope)?.records.get(recordKey({ kind, key }));
      return record === undefined ? null : copyOf(record).value;
    });
  }

  async readRange(container: number, scope: Scope, kind: string, afterKey: string) {
    const records = byKey(this.rowsOf(container, scope)?.records ?? new Map<string, StoredRecord>());
    const range = records.filter((record) => record.kind === kind && record.key > afterKey);
    let bytes = 0;
    const fits = ({ value }: StoredRecord) => {
      bytes += value.length;
      return bytes - value.length < BULK_LIMITS.readBytes;
    };
    return range.slice(0, BULK_LIMITS.rows).filter(fits).map(copyOf);
  }

  async hasBulk(container: number, scope: Scope) {
    const rows = this.rowsOf(container, scope);
    return rows !== undefined && bulkOf(rows).length > 0;
  }

  async readIds(container: number, scope: Scope, ids: readonly string[]) {
    const known = this.rowsOf(container, scope)?.ids;
    return new Map(ids.flatMap((id) => (known?.has(id) ? [[id, known.get(id)!] as const] : [])));
  }

  async close() {
    this.containers.clear();
  }

  private hasLease(owner: string) {
    return (this.leases.get(owner) ?? 0) > this.nowMs();
  }

  private rowsOf(container: number, scope: Scope) {
    return this.containers.get(container)?.scopes.get(scopeKey(scope));
  }
}

export function copyOf({ kind, key, value }: StoredRecord) {
  return { kind, key, value: Buffer.from(value) };
}

/** The bytes as they are now, for a commit that reaches its store later. */
export function snapshotOf(writes: readonly ScopeWrites[]): ScopeWrites[] {
  return writes.map((scope) => ({
    ...scope,
    putChunks: scope.putChunks.map((chunk) => ({ ...chunk, pieces: [Buffer.concat(chunk.pieces)] })),
    putRecords: scope.putRecords.map(copyOf),
  }));
}

function bulkOf({ packs, records, ids }: Rows): Array<() => unknown> {
  const onDemand = [...records].filter(([, { kind }]) => ON_DEMAND_RECORD_KINDS.includes(kind));
  return [
    ...[...packs.keys()].map((pack) => () => packs.delete(pack)),
    ...onDemand.map(
      ([key]) =>
        () =>
          records.delete(key),
    ),
    ...[...ids.keys()].map((id) => () => ids.delete(id)),
  ];
}

/** Only a few, so that a simulated deletion takes many commits. */
function shed(rows: Rows) {
  for (const remove of bulkOf(rows).slice(0, 3)) remove();
}

function apply(scopes: Map<string, Rows>, writes: ScopeWrites) {
  const { namespace, fragment, forgetIdsBeforeMs } = writes;
  if (writes.drop || !scopes.has(scopeKey(writes))) {
    scopes.set(scopeKey(writes), { namespace, fragment, packs: new Map(), records: new Map(), ids: new Map() });
  }
  const { packs, records, ids } = scopes.get(scopeKey(writes))!;
  if (writes.shed) shed(scopes.get(scopeKey(writes))!);
  for (const { pack, chunk, pieces } of writes.putChunks) {
    packs.set(pack, (packs.get(pack) ?? new Map()).set(chunk, Buffer.concat(pieces)));
  }
  for (const pack of writes.deletePacks) packs.delete(pack);
  for (const record of writes.putRecords) records.set(recordKey(record), copyOf(record));
  for (const key of writes.deleteRecords) records.delete(recordKey(key));
  if (forgetIdsBeforeMs !== null) {
    const old = [...ids].filter(([, seenAtMs]) => seenAtMs < forgetIdsBeforeMs).sort((a, b) => a[1] - b[1]);
    for (const [id] of old.slice(0, MOST_IDS_FORGOTTEN)) ids.delete(id);
  }
  for (const [id, seenAtMs] of writes.rememberIds) ids.set(id, seenAtMs);
}
