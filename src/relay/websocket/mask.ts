/** Below this, making a view of words costs more than it saves. */
const MIN_BYTES_FOR_WORDS = 192;
const WORD_BYTES = 8;
const BLOCK_WORDS = 8;
const BLOCK_BYTES = BLOCK_WORDS * WORD_BYTES;

const keyWord = new BigInt64Array(1);
const keyBytes = new Uint8Array(keyWord.buffer);

/** Masks or unmasks in place. `key` is the four mask bytes read big-endian; `offset` is the place in the frame. */
export function applyMask(bytes: Buffer, key: number, offset: number): void {
  let index = 0;
  if (bytes.length >= MIN_BYTES_FOR_WORDS) {
    const unaligned = -bytes.byteOffset & (WORD_BYTES - 1);
    maskBytes(bytes, 0, unaligned, key, offset);
    for (let place = 0; place < WORD_BYTES; place++) keyBytes[place] = keyByte(key, offset + unaligned + place);
    const blocks = Math.floor((bytes.length - unaligned) / BLOCK_BYTES);
    maskWords(new BigInt64Array(bytes.buffer, bytes.byteOffset + unaligned, blocks * BLOCK_WORDS));
    index = unaligned + blocks * BLOCK_BYTES;
  }
  maskBytes(bytes, index, bytes.length, key, offset);
}

function keyByte(key: number, offset: number): number {
  return (key >>> (24 - 8 * (offset & 3))) & 0xff;
}

function maskBytes(bytes: Buffer, start: number, end: number, key: number, offset: number): void {
  for (let index = start; index < end; index++) (bytes[index] as number) ^= keyByte(key, offset + index);
}

/** Every relayed byte passes through here, so the loop is unrolled. V8 compiles it to plain 64-bit arithmetic. */
function maskWords(words: BigInt64Array): void {
  const key = keyWord[0] as bigint;
  for (let index = 0, length = words.length; index < length; index += BLOCK_WORDS) {
    (words[index] as bigint) ^= key;
    (words[index + 1] as bigint) ^= key;
    (words[index + 2] as bigint) ^= key;
    (words[index + 3] as bigint) ^= key;
    (words[index + 4] as bigint) ^= key;
    (words[index + 5] as bigint) ^= key;
    (words[index + 6] as bigint) ^= key;
    (words[index + 7] as bigint) ^= key;
  }
}
