/** An owner may hold this many times what it leaves free. Alone, it can have seven eighths. */
const MOST_HELD_PER_FREE = 7;

/** An amount, of bytes or of anything else, that several owners draw on without any one keeping the others out. */
export class SharedPool {
  total = 0;
  private readonly held = new Map<string, number>();

  constructor(private readonly limit: number) {}

  heldBy(owner: string): number {
    return this.held.get(owner) ?? 0;
  }

  /** For a limit that is never passed. The more an owner holds, the more it has to leave for those that hold less. */
  admits(owner: string, amount: number): boolean {
    return this.heldBy(owner) + amount <= MOST_HELD_PER_FREE * (this.limit - this.total - amount);
  }

  /** For a limit that may be passed: once it is reached, only those that hold less than an equal part may go on. */
  isWithinShare(owner: string): boolean {
    return this.total < this.limit || this.heldBy(owner) * this.held.size < this.limit;
  }

  /** A negative amount is given back. */
  add(owner: string, amount: number): void {
    if (amount === 0) return;
    const held = this.heldBy(owner) + amount;
    this.total += amount;
    if (held === 0) this.held.delete(owner);
    else this.held.set(owner, held);
  }
}
