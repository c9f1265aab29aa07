import assert from "node:assert/strict";
import { fragmentsOf } from "../catalog/owners.ts";
import type { FragmentAddress } from "../model/commands.ts";
import type { MessagingDefinition } from "../model/definitions.ts";
import { type Refusal, RefusalError } from "../model/errors.ts";
import { fragmentForKey, type Located, splitSequence } from "../model/partitioning.ts";
import type { CommandBatcher } from "./command-batcher.ts";

/** The fragments of one queue or topic, and the ways of choosing among them. */
export class Fragments {
  readonly all: readonly FragmentAddress[];
  readonly isPartitioned: boolean;
  private turn: number;

  constructor(
    definition: MessagingDefinition,
    private readonly batcher: CommandBatcher,
  ) {
    this.all = fragmentsOf(definition);
    this.isPartitioned = this.all.length > 1;
    // Clients that send one message a connection would otherwise all fill the first fragment.
    this.turn = this.isPartitioned ? Math.floor(batcher.runtime.random.fraction() * this.all.length) : 0;
  }

  at(fragment: number): FragmentAddress {
    const address = this.all[fragment];
    assert(address !== undefined, "a fragment named by a client is checked first");
    return address;
  }

  forKey(key: string): FragmentAddress {
    return this.at(this.isPartitioned ? fragmentForKey(key, this.all.length) : 0);
  }

  /** The next one that serves, if any does. */
  nextInTurn(): FragmentAddress {
    for (let skipped = 0; ; skipped++) {
      this.turn = (this.turn + 1) % this.all.length;
      const address = this.at(this.turn);
      if (skipped === this.all.length || this.batcher.isServing(address)) return address;
    }
  }

  /** The one whose turn it is, while its command has room. A burst spread over all would take a commit in each. */
  beingJoined(messages: readonly Buffer[]): FragmentAddress | null {
    const address = this.at(this.turn);
    return this.batcher.wouldJoin(address, messages) && this.batcher.isServing(address) ? address : null;
  }

  /** Those that can answer now. If none can, all of them: waiting is better than answering that there is nothing. */
  reachable(): readonly FragmentAddress[] {
    const serving = this.all.filter((address) => this.batcher.isServing(address));
    return serving.length > 0 ? serving : this.all;
  }

  /** Sorts sequence numbers, as clients see them, into each fragment's own. */
  groupSequences(sequenceNumbers: readonly bigint[]): Map<FragmentAddress, number[]> {
    const groups = new Map<FragmentAddress, number[]>();
    for (const sequenceNumber of new Set(sequenceNumbers)) {
      const { fragment, sequence } = splitSequence(sequenceNumber);
      const address = this.all[fragment];
      if (address === undefined) {
        throw new RefusalError("messageNotFound", `There is no message with the sequence number ${sequenceNumber}.`);
      }
      const group = groups.get(address);
      if (group === undefined) groups.set(address, [sequence]);
      else group.push(sequence);
    }
    return groups;
  }
}

export function locate<T>(items: readonly T[], address: FragmentAddress): Located<T>[] {
  return items.map((item) => ({ ...item, fragment: address.fragment }));
}

/** The fragment did not answer, which says nothing about the others. */
export function isOutage(refusal: Refusal): boolean {
  return refusal.kind === "serverBusy" || refusal.kind === "timeout";
}
