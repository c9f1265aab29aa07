import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";

const MIB = 1024 * 1024;
/** Room for the write-ahead log to be copied into the database, and to fill again. */
const MOST_RESERVE_BYTES = 48 * MIB;
const MOST_PART_OF_DISK = 1 / 4;
/** The file is written a little at a time, between commits. */
const STEP_BYTES = MIB;
const CHECK_INTERVAL_MS = 10;

/**
 * Keeps a way out of a full disk. Even deleting a message has to write, so a file holds some space back from every
 * other user of the disk. When the rest is nearly gone the file is given up, and sends are refused until it fits again.
 */
export class DiskReserve {
  private readonly path: string;
  private readonly reserveBytes: number;
  private checkedAtMs = 0;

  /** `fullFlag` is shared with the main thread. It says whether the disk is full, and whether it soon will be. */
  constructor(
    private readonly directory: string,
    private readonly fullFlag: Int32Array,
  ) {
    const { blocks, bsize } = statfsSync(directory);
    this.path = join(directory, "reserve");
    this.reserveBytes = Math.min(MOST_RESERVE_BYTES, Math.floor(blocks * bsize * MOST_PART_OF_DISK));
    this.check();
  }

  get isFull(): boolean {
    return Atomics.load(this.fullFlag, 0) === 1;
  }

  /** Sends are taken again only when there is more room than they were refused at, so that the state does not flicker. */
  check(): void {
    const neededBytes = this.reserveBytes / (this.isFull ? 2 : 4) + this.reserveBytes - this.heldBytes();
    const freeBytes = this.freeBytes();
    Atomics.store(this.fullFlag, 0, Number(freeBytes < neededBytes));
    Atomics.store(this.fullFlag, 1, Number(freeBytes < neededBytes + this.reserveBytes));
    if (this.isFull) rmSync(this.path, { force: true });
    this.checkedAtMs = performance.now();
  }

  checkIfDue(): void {
    if (performance.now() - this.checkedAtMs >= CHECK_INTERVAL_MS) this.check();
  }

  /** After a failed write. Says whether that has freed anything. */
  giveUpIfShort(): boolean {
    const heldBytes = this.heldBytes();
    this.check();
    return this.heldBytes() < heldBytes;
  }

  /** Says whether there is more to write. */
  fillSome(): boolean {
    const lackingBytes = this.reserveBytes - this.heldBytes();
    if (lackingBytes <= 0 || this.isFull) return false;
    // Zeros would take no room on a file system that compresses.
    appendFileSync(this.path, randomBytes(Math.min(lackingBytes, STEP_BYTES)), { mode: 0o600 });
    return lackingBytes > STEP_BYTES;
  }

  private freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.directory);
    return bavail * bsize;
  }

  private heldBytes(): number {
    return statSync(this.path, { throwIfNoEntry: false })?.size ?? 0;
  }
}
