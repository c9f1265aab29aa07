import type { Journal } from "../messaging/storage/journal.ts";
import { type FragmentRecord, LoadedRecords } from "../messaging/storage/records.ts";

/** These field names are part of the stored format. */
interface StoredGeneration {
  readonly generation: number;
  /** Its fragments have since been brought up to the gateway store's definitions. */
  readonly isReconciled: boolean;
}

/** The latest generation of any store that a container has been in. It is the container's own, so it moves with it. */
export class ContainerGeneration {
  /** How often in this epoch the gateway store has gone back. What was read from it before the last time does not count. */
  doubts = 0;
  private stored: StoredGeneration = { generation: 0, isReconciled: true };

  constructor(private readonly journal: Journal) {}

  get value(): number {
    return this.stored.generation;
  }

  /** If not, its fragments and the gateway store may disagree, whatever versions commands carry. */
  get isReconciled(): boolean {
    return this.stored.isReconciled;
  }

  load(ownRecords: readonly FragmentRecord[], ofStore: number): void {
    this.stored = new LoadedRecords(ownRecords).value<StoredGeneration>("generation", "") ?? this.stored;
    if (ofStore > this.value) this.store({ generation: ofStore, isReconciled: false });
  }

  doubt(): void {
    this.doubts++;
    this.store({ generation: this.value, isReconciled: false });
  }

  /** By a reading that began at that count of doubts. */
  reconciled(doubts: number): void {
    if (!this.isReconciled && doubts === this.doubts) this.store({ generation: this.value, isReconciled: true });
  }

  private store(stored: StoredGeneration): void {
    this.stored = stored;
    this.journal.put("generation", "", stored);
  }
}
