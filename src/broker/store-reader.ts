import { CHUNK_BYTES, type Pack } from "../messaging/storage/pack.ts";
import type { Page } from "../messaging/storage/page.ts";
import { DamagedStoreError, type MessagingStore, type Scope } from "../store/messaging-store.ts";

/** One read is kept short, so that commits get in between. */
const MOST_PER_READ = 256;
const MOST_BYTES_PER_READ = 2 * CHUNK_BYTES;

/** The fragment that something is read for. */
export interface ReadTarget {
  readonly scope: Scope;
  /** Runs a change of its memory, unless it is no longer served. */
  apply(change: () => void): void;
}

/** Brings the packs and pages of one container into memory, each with one read however many are waiting for it. */
export class StoreReader {
  private readonly reads = new Map<Pack | Page, Promise<void>>();

  constructor(
    private readonly store: MessagingStore,
    private readonly container: number,
  ) {}

  /** Resolves when each is in memory or has been removed meanwhile. They must be pinned. */
  fetchPacks(target: ReadTarget, packs: readonly Pack[]): Promise<unknown> {
    const lacking = packs.filter(({ body, removed }) => body === null && !removed);
    return this.fetch(
      lacking,
      (pack) => pack.mostBytes,
      (some) => this.readPacks(target, some),
    );
  }

  fetchPages(target: ReadTarget, pages: readonly Page[]): Promise<unknown> {
    const lacking = pages.filter(({ isLoaded }) => !isLoaded);
    return this.fetch(
      lacking,
      () => 0,
      (some) => this.readPages(target, some),
    );
  }

  private fetch<Item extends Pack | Page>(
    items: readonly Item[],
    bytesOf: (item: Item) => number,
    read: (some: Item[]) => Promise<void>,
  ): Promise<unknown> {
    const unread = items.filter((item) => !this.reads.has(item));
    let previous = Promise.resolve();
    for (const some of groups(unread, bytesOf)) {
      previous = previous
        .then(() => read(some))
        .finally(() => {
          for (const item of some) this.reads.delete(item);
        });
      for (const item of some) this.reads.set(item, previous);
    }
    return Promise.all(new Set(items.map((item) => this.reads.get(item))));
  }

  private async readPacks(target: ReadTarget, packs: readonly Pack[]): Promise<void> {
    const ids = packs.map(({ id }) => id);
    const firstChunks = await this.store.readChunks(this.container, target.scope, ids, 0);
    for (const [position, pack] of packs.entries()) {
      const first = firstChunks[position] ?? null;
      const body = first !== null && pack.mostBytes > CHUNK_BYTES ? await this.readRest(target, pack, first) : first;
      if (pack.removed) continue;
      if (body === null) throw this.lacks(`part of pack ${pack.id}`, target);
      target.apply(() => pack.owner.install(pack, body));
    }
  }

  private async readRest({ scope }: ReadTarget, pack: Pack, first: Buffer): Promise<Buffer | null> {
    const body = Buffer.allocUnsafeSlow(pack.mostBytes);
    for (let offset = 0; offset < body.length; offset += CHUNK_BYTES) {
      const [chunk] =
        offset === 0 ? [first] : await this.store.readChunks(this.container, scope, [pack.id], offset / CHUNK_BYTES);
      if (chunk?.length !== Math.min(CHUNK_BYTES, body.length - offset)) return null;
      body.set(chunk, offset);
    }
    return body;
  }

  private async readPages(target: ReadTarget, pages: readonly Page[]): Promise<void> {
    const keys = pages.map((page) => page.owner.keyOf(page));
    const records = await this.store.readRecords(this.container, target.scope, "page", keys);
    if (records.includes(null)) throw this.lacks(`page ${keys[records.indexOf(null)]}`, target);
    target.apply(() => {
      for (const [position, page] of pages.entries()) page.owner.install(page, records[position] as Buffer);
    });
  }

  private lacks(what: string, { scope }: ReadTarget): DamagedStoreError {
    const where = `${scope.fragment} in container ${this.container}`;
    return new DamagedStoreError(`The messaging store '${this.store.name}' is damaged: it lacks ${what} of ${where}.`);
  }
}

function* groups<Item>(items: readonly Item[], bytesOf: (item: Item) => number): Generator<Item[]> {
  let group: Item[] = [];
  let bytes = 0;
  for (const item of items) {
    bytes += bytesOf(item);
    if (group.push(item) < MOST_PER_READ && bytes < MOST_BYTES_PER_READ) continue;
    yield group;
    group = [];
    bytes = 0;
  }
  if (group.length > 0) yield group;
}
