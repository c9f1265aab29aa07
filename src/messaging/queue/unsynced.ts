import { SequenceSet } from "../../base/sequence-set.ts";
import type { CommitProgress } from "../storage/journal.ts";

/** The messages of a queue whose last change the store may not have yet. */
export class Unsynced {
  /** The open commit and the one under way, at most. */
  private readonly byCommit: Array<{ readonly commit: number; readonly sequences: SequenceSet }> = [];

  constructor(private readonly commits: CommitProgress) {}

  add(sequence: number): void {
    let latest = this.byCommit.at(-1);
    if (latest?.commit !== this.commits.open) {
      this.forgetDurable();
      latest = { commit: this.commits.open, sequences: new SequenceSet() };
      this.byCommit.push(latest);
    }
    latest.sequences.add(sequence);
  }

  has(sequence: number): boolean {
    this.forgetDurable();
    for (const { sequences } of this.byCommit) if (sequences.has(sequence)) return true;
    return false;
  }

  private forgetDurable(): void {
    while ((this.byCommit[0]?.commit ?? Number.POSITIVE_INFINITY) <= this.commits.durable) this.byCommit.shift();
  }
}
