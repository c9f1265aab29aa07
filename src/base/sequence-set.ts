/** Ranges as flat pairs: first, last, first, last. Never empty. */
type Block = number[];

const MAX_BLOCK_LENGTH = 256;

/**
 * An ordered set of sequence numbers, kept as ranges, so that an unbroken backlog of any length is one pair of numbers.
 * The ranges are held in short blocks, so that settling in random order moves little memory.
 */
export class SequenceSet {
  size = 0;
  private readonly blocks: Block[] = [];

  first(): number | undefined {
    return this.blocks[0]?.[0];
  }

  /** The smallest member that is `sequence` or more. */
  ceiling(sequence: number): number | undefined {
    const block = this.blocks[this.blockReaching(sequence)];
    return block && Math.max(sequence, block[rangeReaching(block, sequence)] as number);
  }

  has(sequence: number): boolean {
    return this.ceiling(sequence) === sequence;
  }

  /** Members may be added and deleted on the way. */
  *from(start: number): Generator<number> {
    for (let next = this.ceiling(start); next !== undefined; next = this.ceiling(next + 1)) yield next;
  }

  add(sequence: number): void {
    const tail = this.blocks[this.blocks.length - 1];
    if (tail === undefined || sequence > lastOf(tail)) {
      this.append(sequence);
      return;
    }
    const blockIndex = this.blockReaching(sequence);
    const block = this.blocks[blockIndex] as Block;
    const at = rangeReaching(block, sequence);
    if ((block[at] as number) <= sequence) return;
    this.size++;
    const joinsPrevious = at > 0 && block[at - 1] === sequence - 1;
    const joinsNext = block[at] === sequence + 1;
    if (joinsPrevious && joinsNext) block.splice(at - 1, 2);
    else if (joinsPrevious) block[at - 1] = sequence;
    else if (joinsNext) block[at] = sequence;
    else this.insert(blockIndex, at, sequence, sequence);
  }

  delete(sequence: number): boolean {
    const blockIndex = this.blockReaching(sequence);
    const block = this.blocks[blockIndex];
    if (block === undefined) return false;
    const at = rangeReaching(block, sequence);
    const first = block[at] as number;
    const last = block[at + 1] as number;
    if (sequence < first) return false;
    this.size--;
    if (first === last) {
      if (block.length === 2) this.blocks.splice(blockIndex, 1);
      else block.splice(at, 2);
    } else if (sequence === first) block[at] = first + 1;
    else if (sequence === last) block[at + 1] = last - 1;
    else this.insert(blockIndex, at + 1, sequence - 1, sequence + 1);
    return true;
  }

  private append(sequence: number): void {
    const tail = this.blocks[this.blocks.length - 1];
    this.size++;
    if (tail !== undefined && lastOf(tail) === sequence - 1) tail[tail.length - 1] = sequence;
    else if (tail !== undefined && tail.length < MAX_BLOCK_LENGTH) tail.push(sequence, sequence);
    else this.blocks.push([sequence, sequence]);
  }

  private insert(blockIndex: number, at: number, lower: number, upper: number): void {
    const block = this.blocks[blockIndex] as Block;
    block.splice(at, 0, lower, upper);
    if (block.length > MAX_BLOCK_LENGTH) this.blocks.splice(blockIndex + 1, 0, block.splice(MAX_BLOCK_LENGTH / 2));
  }

  /** The first block that ends at or after `sequence`, or one past the last block. */
  private blockReaching(sequence: number): number {
    let low = 0;
    let high = this.blocks.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (lastOf(this.blocks[middle] as Block) < sequence) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function lastOf(block: Block): number {
  return block[block.length - 1] as number;
}

/** Where the first range that ends at or after `sequence` starts. The block must have one. */
function rangeReaching(block: Block, sequence: number): number {
  let low = 0;
  let high = block.length / 2 - 1;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((block[middle * 2 + 1] as number) < sequence) low = middle + 1;
    else high = middle;
  }
  return low * 2;
}
