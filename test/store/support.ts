import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import type { Claim } from "../../src/model/broker-port.ts";
import type { MessagingStore, RecordKey, Scope, ScopeWrites } from "../../src/store/messaging-store.ts";
import { openEmbeddedStores, openPostgresStores } from "../../src/store/open.ts";
import type { PostgresStoreOptions, Stores } from "../../src/store/stores.ts";

export const ORDERS = { namespace: "default", fragment: "orders/0" };
export const LONG_LEASE_MS = 600_000;

export function writes(changes: Partial<ScopeWrites>): ScopeWrites {
  const nothing = { putChunks: [], deletePacks: [], putRecords: [], deleteRecords: [], rememberIds: [] };
  return { ...ORDERS, drop: false, shed: false, forgetIdsBeforeMs: null, ...nothing, ...changes };
}

export function record(key: string, value: string | Buffer, kind = "table") {
  return { kind, key, value: Buffer.from(value) };
}

export function pack(number: number, bytes: string | Buffer, chunk = 0) {
  return { pack: number, chunk, pieces: [Buffer.from(bytes)] };
}

/** An owner of one container that keeps its own fence up to date, as a broker does. */
export async function own(store: MessagingStore, container: number, owner: string = randomUUID()) {
  await store.beginLease(owner, LONG_LEASE_MS);
  const fence: { -readonly [Field in keyof Claim]: Claim[Field] } = { ...(await store.claim(container, owner))! };
  const commit = async (...scopes: Array<Partial<ScopeWrites>>) => {
    const outcome = await store.commit({ ...fence }, scopes.map(writes));
    if (outcome === "committed") fence.commitCounter++;
    return outcome;
  };
  return { owner, fence, commit };
}

export async function readChunk(store: MessagingStore, container: number, scope: Scope, pack: number, chunk: number) {
  return (await store.readChunks(container, scope, [pack], chunk))[0];
}

export async function readRecord(store: MessagingStore, container: number, scope: Scope, { kind, key }: RecordKey) {
  return (await store.readRecords(container, scope, kind, [key]))[0];
}

export async function loadedKeys(store: MessagingStore, container: number) {
  return (await store.load(container)).flatMap((scope) => scope.records.map(({ key }) => key));
}

export function firstStore(stores: Stores): MessagingStore {
  return [...stores.messagingStores.values()][0]!;
}

export function closeAfterTest<T extends Stores>(stores: T): T {
  onTestFinished(() => stores.close());
  return stores;
}

export async function openDirectory(directory: string): Promise<Stores> {
  return closeAfterTest(await openEmbeddedStores({ directory }));
}

export async function openUnit(gatewayUrl: string, options: Partial<PostgresStoreOptions> = {}): Promise<Stores> {
  return closeAfterTest(
    await openPostgresStores({ gatewayUrl, messaging: new Map(), logger: silentLogger, ...options }),
  );
}
