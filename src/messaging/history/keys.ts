/** What history is looked up by: 32 bits for each id and each pack. Part of the stored format. */

export const KEY_BYTES = 4;
export const BUCKETS = 64;

const FNV_BASIS = 0x811c_9dc5;
const FNV_PRIME = 0x0100_0193;

/** FNV-1a of an id in UTF-8. */
export function keyOfBytes(bytes: Buffer, start: number, end: number): number {
  let hash = FNV_BASIS;
  for (let position = start; position < end; position++)
    hash = Math.imul(hash ^ (bytes[position] as number), FNV_PRIME);
  return hash >>> 0;
}

export function keyOfId(id: string): number {
  const bytes = Buffer.from(id);
  return keyOfBytes(bytes, 0, bytes.length);
}

export function keyOfPack(pack: number): number {
  return pack >>> 0;
}

/** Neighbouring packs share a bucket, so the messages of one conversation take few reads. */
export function bucketOf(key: number): number {
  return (key >>> 8) % BUCKETS;
}
