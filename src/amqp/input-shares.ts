import { SharedPool } from "../base/shared-pool.ts";
import { CONNECTION_LIMITS } from "./limits.ts";

/** All who have not yet proved who they are. */
const STRANGERS = "";

/** What the connections of one owner are using between them. */
interface OwnerInput {
  readonly name: string;
  connections: number;
  /** Those that have read something in this turn. */
  reading: number;
  /** Those that wait for an answer. */
  waiting: number;
  unansweredBytes: number;
}

/** Shares a process's reading among the owners of its connections, so that opening more of them gains an owner little. */
export class InputShares {
  /** Messages that are partly received, or otherwise kept for a peer. */
  readonly heldBytes: SharedPool;
  private readonly owners = new Map<string, OwnerInput>();

  constructor(mostHeldBytes: number) {
    this.heldBytes = new SharedPool(mostHeldBytes);
  }

  join(name: string): OwnerInput {
    const owner = this.owners.get(name) ?? { name, connections: 0, reading: 0, waiting: 0, unansweredBytes: 0 };
    this.owners.set(name, owner);
    owner.connections++;
    return owner;
  }

  leave(owner: OwnerInput): void {
    if (--owner.connections === 0) this.owners.delete(owner.name);
  }
}

/**
 * One connection's part of its owner's share. It never waits for another connection: it may read something in every
 * turn, and whenever all that it has read is answered.
 */
export class ConnectionShare {
  private owner: OwnerInput;
  private isReading = false;
  private unansweredBytes = 0;
  private heldBytes = 0;

  constructor(private readonly shares: InputShares) {
    this.owner = shares.join(STRANGERS);
  }

  /** How much input it may take in this turn. */
  get turnBytes(): number {
    const { bytesPerTurn, leastBytesPerTurn } = CONNECTION_LIMITS;
    return Math.max(leastBytesPerTurn, bytesPerTurn / Math.max(1, this.owner.reading));
  }

  /** Once its owner has too much unanswered, only connections with less than an equal part of that read on. */
  get mayAskMore(): boolean {
    const { unansweredBytes, waiting } = this.owner;
    const limit = CONNECTION_LIMITS.unansweredBytes;
    return unansweredBytes < limit || this.unansweredBytes * waiting < limit;
  }

  assignTo(name: string): void {
    const { isReading, unansweredBytes, heldBytes } = this;
    this.setReading(false);
    this.setUnanswered(0);
    this.hold(-heldBytes);
    this.close();
    this.owner = this.shares.join(name);
    this.setReading(isReading);
    this.setUnanswered(unansweredBytes);
    this.hold(heldBytes);
  }

  setReading(isReading: boolean): void {
    this.owner.reading += Number(isReading) - Number(this.isReading);
    this.isReading = isReading;
  }

  setUnanswered(bytes: number): void {
    const { owner, unansweredBytes: before } = this;
    owner.unansweredBytes += bytes - before;
    owner.waiting += Number(bytes > 0) - Number(before > 0);
    this.unansweredBytes = bytes;
  }

  /** Sets memory aside for something unfinished, unless the connection or its owner has too much already. */
  tryHold(bytes: number): boolean {
    const fits = this.heldBytes + bytes <= CONNECTION_LIMITS.unfinishedBytes;
    if (bytes > 0 && !(fits && this.shares.heldBytes.admits(this.owner.name, bytes))) return false;
    this.hold(bytes);
    return true;
  }

  release(bytes: number): void {
    this.hold(-bytes);
  }

  /** What is still unanswered or held counts until it is answered or released. */
  close(): void {
    this.setReading(false);
    this.shares.leave(this.owner);
  }

  private hold(bytes: number): void {
    this.heldBytes += bytes;
    this.shares.heldBytes.add(this.owner.name, bytes);
  }
}
