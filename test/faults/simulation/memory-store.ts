import { snapshotOf } from "../../../src/cluster/stores/commit-backlog.ts";
import type { Claim } from "../../../src/model/broker-port.ts";
import {
  type ChangedRow,
  type ContainerMoves,
  type ExpectedRow,
  movesOf,
  type Residence,
  type ScanPosition,
  stateOf,
} from "../../../src/store/container-moves.ts";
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
  residence?: Residence;
  readonly scopes: Map<string, Rows>;
}

/** Few, so that commits come between a scan's pages. */
const ROWS_PER_SCAN = 12;

const writesOf = (changes: Scope & Partial<ScopeWrites>): ScopeWrites => ({
  ...{ drop: false, shed: false, forgetIdsBeforeMs: null },
  ...{ putChunks: [], deletePacks: [], putRecords: [], deleteRecords: [], rememberIds: [] },
  ...changes,
});
const scopeKey = ({ namespace, fragment }: Scope) => `${namespace}\0${fragment}`;
const recordKey = ({ kind, key }: RecordKey) => `${kind}\0${key}`;
const byKey = <Value>(map: Map<string, Value>) => [...map.keys()].sort().map((key) => map.get(key)!);

/** A messaging store in maps, with PostgreSQL's rules for leases. Each call takes effect at once and whole. */
export class MemoryStore implements MessagingStore, ContainerMoves {
  readonly moves = this;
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

  async claim(container: number, owner: string, leastMoves = 0): Promise<Claim | null> {
    const fresh = { owner: null, epoch: 0, commitCounter: 0, handover: null, scopes: new Map() };
    const row: ContainerRow = this.containers.get(container) ?? fresh;
    if (stateOf(row) !== "resident" || movesOf(row) < leastMoves) return null;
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
    return [...this.containers].map(([container, { owner, epoch, residence }]) => {
      return { container, owner, epoch, residence, leaseExpired: owner !== null && !this.hasLease(owner) };
    });
  }

  async rows() {
    return (await this.ownerships()).map((row) => {
      const { commitCounter, handover } = this.containers.get(row.container)!;
      return { ...row, commitCounter, handover };
    });
  }

  async change(container: number, expected: ExpectedRow | null, changed: ChangedRow) {
    const row = this.containers.get(container);
    const isAsExpected =
      expected === null
        ? row === undefined
        : row?.owner === expected.owner &&
          row.epoch === expected.epoch &&
          row.commitCounter === (expected.commitCounter ?? row.commitCounter);
    if (!isAsExpected) return false;
    const commitCounter = (row?.commitCounter ?? 0) + 1;
    this.containers.set(container, { scopes: row?.scopes ?? new Map(), ...changed, commitCounter });
    return true;
  }

  async scan(container: number, [after = ""]: ScanPosition) {
    const left = this.contentsOf(container).filter(([name]) => name > after);
    const page = left.slice(0, ROWS_PER_SCAN);
    return {
      writes: snapshotOf(page.map(([, writes]) => writes)),
      next: left.length > page.length ? [page.at(-1)![0]] : null,
    };
  }

  write(fence: Fence, writes: readonly ScopeWrites[]) {
    return this.commit(fence, writes);
  }

  async clearSome(container: number, commitCounter: number) {
    const row = this.containers.get(container);
    if (row?.commitCounter !== commitCounter || stateOf(row) !== "discarded") return false;
    const [first] = row.scopes.keys();
    return first !== undefined && row.scopes.delete(first);
  }

  /** Every chunk, record and id as a write of its own, in a lasting order. */
  contentsOf(container: number) {
    const contents: Array<[string, ScopeWrites]> = [];
    for (const [name, { namespace, fragment, packs, records, ids }] of this.containers.get(container)?.scopes ?? []) {
      const add = (key: string, changes: Partial<ScopeWrites>) =>
        contents.push([`${name}\0${key}`, writesOf({ namespace, fragment, ...changes })]);
      for (const [pack, chunks] of packs)
        for (const [chunk, bytes] of chunks)
          add(`chunk ${pack} ${chunk}`, { putChunks: [{ pack, chunk, pieces: [bytes] }] });
      for (const [key, record] of records) add(`record ${key}`, { putRecords: [record] });
      for (const entry of ids) add(`id ${entry[0]}`, { rememberIds: [entry] });
    }
    return contents.sort(([left], [right]) => (left < right ? -1 : 1));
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
