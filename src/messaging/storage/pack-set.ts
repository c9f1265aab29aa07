import type { Context } from "../context.ts";
import { NotReady } from "../not-ready.ts";
import type { Flushable } from "./journal.ts";
import { CHUNK_BYTES, Pack, type PackOwner, type Slice } from "./pack.ts";
import { PackUsage, TINY_PACK_BYTES } from "./pack-usage.ts";
import type { LoadedRecords } from "./records.ts";

/**
 * Reading one message reads its whole pack. Those that are read in the order they came share large packs, and those of
 * sessions and schedules, which are not, small ones that fit a page of PostgreSQL's. Those that are `farBack` would leave
 * the cache before their turn came, and may be peeked at or deferred. A message above the size has a pack to itself.
 */
const PACK_LIMITS = {
  inOrder: { bytes: 128 * 1024, messages: 128 },
  farBack: { bytes: 64 * 1024, messages: 64 },
  scattered: { bytes: 8_000, messages: 128 },
  patches: { bytes: 32 * 1024, messages: 128 },
} as const;
/** A larger message is stored over several commits, so that other entities' commits get in between. */
const MAX_SINGLE_COMMIT_BYTES = 2 * CHUNK_BYTES;
/** What a pack in memory costs beyond its bytes, so that a flood of tiny ones is bounded too. */
const OVERHEAD_BYTES = 512;

export type PackKind = keyof typeof PACK_LIMITS;

interface Filling {
  readonly pack: Pack;
  readonly pieces: Buffer[];
  size: number;
}

/** A large message that is stored ahead of its command. */
interface Upload {
  readonly pack: Pack;
  chunksWritten: number;
  isUsed: boolean;
}

/** Writes the packs of a fragment, and knows those that are in memory. */
export class PackSet implements PackOwner, Flushable {
  readonly usage: PackUsage;
  private readonly inMemory = new Map<number, Pack>();
  private filling = new Map<PackKind, Filling>();
  /** Those that leave memory as soon as the store has them. */
  private passing: Pack[] = [];
  private readonly uploads = new Map<Buffer, Upload>();

  constructor(
    private readonly context: Context,
    wasted: (bytes: number) => void,
  ) {
    this.usage = new PackUsage(context, {
      changed: () => context.journal.flushLater(this),
      unused: (id) => this.remove(id),
      onlyKept: (id) => this.letGo(id),
      wasted,
    });
  }

  get commits(): Context["commits"] {
    return this.context.commits;
  }

  /** An upload that a crash cut short is removed. */
  load(records: LoadedRecords): void {
    this.usage.load(records);
    for (const key of records.owners("upload")) {
      this.usage.reserveId(Number(key));
      this.context.journal.delete("upload", key);
      this.context.journal.deletePack(Number(key));
    }
  }

  /** The caller must give the slice to a message before the next commit. */
  add(bytes: Buffer, kind: PackKind): Slice {
    const slice = this.place(bytes, kind);
    if (kind !== "patches") this.context.history?.name(slice, bytes);
    return slice;
  }

  /** Overwrites bytes that nothing uses any more, if their pack stays for the sake of others. May throw NotReady. */
  blank(slice: Slice): void {
    const [use] = this.usage.of([slice.pack]);
    if (use === undefined || use.usedBytes + use.keptBytes === 0 || slice.length === use.size) return;
    this.require([slice]);
    const pack = this.packOf(slice);
    const body = joined([pack.body as Buffer], use.size).fill(0, slice.offset, slice.offset + slice.length);
    pack.commit = this.commits.open;
    this.install(pack, body);
    this.writeChunks(pack, body, 0, 1);
  }

  private place(bytes: Buffer, kind: PackKind): Slice {
    const { length } = bytes;
    const { bytes: packBytes, messages: mostPieces } = PACK_LIMITS[kind];
    if (length > packBytes) return { pack: this.addSingle(bytes).id, offset: 0, length, packBytes: length };
    let filling = this.filling.get(kind);
    if (filling === undefined || filling.size + length > packBytes || hasEnoughPieces(filling, mostPieces)) {
      if (filling !== undefined) this.close(filling);
      filling = { pack: this.newPack(packBytes), pieces: [], size: 0 };
      this.filling.set(kind, filling);
      if (kind === "farBack") this.passing.push(filling.pack);
      this.context.journal.flushLater(this);
    }
    filling.pieces.push(bytes);
    filling.size += length;
    this.context.host.wrote(length);
    return { pack: filling.pack.id, offset: filling.size - length, length, packBytes };
  }

  flush(): void {
    const { durable } = this.commits;
    this.closeAll();
    this.usage.flush();
    if (this.passing.length === 0) return;
    for (const { id, commit } of this.passing) if (commit <= durable) this.letGo(id);
    this.passing = this.passing.filter(({ commit }) => commit > durable);
  }

  /** For a slice that has been read, and whose pack would be gone from the cache before it was next wanted. */
  letGoSoon(slice: Slice): void {
    this.passing.push(this.packOf(slice));
  }

  /** Makes sure that these can be read. */
  require(slices: readonly Slice[]): void {
    const isLacking = ({ pack }: Slice): boolean => !this.inMemory.get(pack)?.body;
    if (!slices.some(isLacking)) return;
    if (slices.some(({ pack }) => this.inMemory.get(pack)?.commit === this.commits.open)) this.closeAll();
    if (!slices.some(isLacking)) return;
    const byId = new Map(slices.map((slice) => [slice.pack, slice]));
    throw new NotReady({ kind: "packs", packs: Array.from(byId.values(), (slice) => this.packOf(slice)) });
  }

  read({ pack, offset, length }: Slice): Buffer {
    const body = this.inMemory.get(pack)?.body;
    if (!body || offset + length > body.length) throw new Error(`Pack ${pack} lacks a message that it should hold.`);
    return length === body.length ? body : body.subarray(offset, offset + length);
  }

  install(pack: Pack, body: Buffer): void {
    if (pack.removed) return;
    pack.body = body;
    this.inMemory.set(pack.id, pack);
    this.context.host.cache.admit(pack, body.length + OVERHEAD_BYTES);
  }

  evicted({ id }: Pack): void {
    this.inMemory.delete(id);
  }

  /** Makes sure that adding this message will not make one huge commit. */
  requireUploaded(bytes: Buffer): void {
    if (bytes.length > MAX_SINGLE_COMMIT_BYTES && !this.uploads.has(bytes))
      throw new NotReady({ kind: "upload", bytes });
  }

  /** Writes one commit's worth of a large message, and says whether more remains. */
  uploadSome(bytes: Buffer): boolean {
    let upload = this.uploads.get(bytes);
    if (upload === undefined) {
      upload = { pack: this.newPack(bytes.length), chunksWritten: 0, isUsed: false };
      this.uploads.set(bytes, upload);
      this.context.journal.put("upload", String(upload.pack.id), null);
    }
    const end = upload.chunksWritten + MAX_SINGLE_COMMIT_BYTES / CHUNK_BYTES;
    this.writeChunks(upload.pack, bytes, upload.chunksWritten, end);
    upload.chunksWritten = end;
    return end * CHUNK_BYTES < bytes.length;
  }

  /** Once a command has run: what was uploaded for it and not used is removed. */
  endUploads(): void {
    if (this.uploads.size === 0) return;
    for (const { pack, isUsed } of this.uploads.values()) {
      this.context.journal.delete("upload", String(pack.id));
      if (!isUsed) this.remove(pack.id);
    }
    this.uploads.clear();
  }

  private addSingle(bytes: Buffer): Pack {
    const upload = this.uploads.get(bytes);
    if (upload?.isUsed) return upload.pack;
    const pack = upload?.pack ?? this.newPack(bytes.length);
    // Only a message that is too large to be copied is kept where it arrived, which may be within a larger buffer.
    const body = bytes.length > CHUNK_BYTES ? bytes : joined([bytes], bytes.length);
    if (upload === undefined) this.writeChunks(pack, body, 0, Number.POSITIVE_INFINITY);
    else upload.isUsed = true;
    pack.commit = this.commits.open;
    this.usage.created(pack.id, body.length, this.context.host.nowMs());
    this.install(pack, body);
    return pack;
  }

  private closeAll(): void {
    for (const filling of this.filling.values()) this.close(filling);
    // A map that is cleared keeps what it held, here the sockets' buffers, alive until a full collection.
    this.filling = new Map();
  }

  private close({ pack, pieces, size }: Filling): void {
    const body = joined(pieces, size);
    this.usage.created(pack.id, size, this.context.host.nowMs());
    this.install(pack, body);
    this.context.journal.putChunk(pack.id, 0, body);
  }

  private writeChunks({ id }: Pack, bytes: Buffer, first: number, end: number): void {
    for (let chunk = first; chunk < end && chunk * CHUNK_BYTES < bytes.length; chunk++) {
      const piece = bytes.subarray(chunk * CHUNK_BYTES, (chunk + 1) * CHUNK_BYTES);
      this.context.journal.putChunk(id, chunk, piece);
      this.context.host.wrote(piece.length);
    }
  }

  private packOf({ pack: id, packBytes }: Slice): Pack {
    const known = this.inMemory.get(id);
    if (known !== undefined) return known;
    const pack = new Pack(this, id, packBytes, 0);
    this.inMemory.set(id, pack);
    // The cache sees to it that one which is never fetched is forgotten.
    this.context.host.cache.admit(pack, OVERHEAD_BYTES);
    return pack;
  }

  private newPack(mostBytes: number): Pack {
    const pack = new Pack(this, this.usage.takeId(), mostBytes, this.commits.open);
    this.inMemory.set(pack.id, pack);
    return pack;
  }

  /** Left in the cache, it would crowd out waiting messages, and live long enough to need a full collection. */
  private letGo(id: number): void {
    const pack = this.inMemory.get(id);
    if (!pack?.body || !pack.isEvictable) return;
    this.context.host.cache.forget(pack);
    pack.evict();
  }

  private remove(id: number): void {
    const pack = this.inMemory.get(id);
    this.context.journal.deletePack(id);
    if (pack === undefined) return;
    pack.removed = true;
    this.context.host.cache.forget(pack);
    pack.evict();
  }
}

/** A pack that is closed while tiny would be compacted into another like it, for ever. */
function hasEnoughPieces({ pieces, size }: Filling, mostPieces: number): boolean {
  return pieces.length >= mostPieces && size >= TINY_PACK_BYTES;
}

/** Copied out of the sockets' buffers, and not into the shared pool: the cache must hold only what it counts. */
function joined(pieces: readonly Buffer[], size: number): Buffer {
  const body = Buffer.allocUnsafeSlow(size);
  let offset = 0;
  for (const piece of pieces) {
    body.set(piece, offset);
    offset += piece.length;
  }
  return body;
}
