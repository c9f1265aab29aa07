import { type FragmentAddress, fragmentKey, type SubQueue, type TransferRefusal } from "../../model/commands.ts";
import type { Refusal } from "../../model/errors.ts";
import { Job, type JobRunner } from "../job.ts";

/** Messages bound for one target, for good. These field names are part of the stored format. */
export interface Batch {
  readonly number: number;
  /** Forwarded messages stay where they were stored, in this queue. Null: sent via us, and kept in the outbox. */
  readonly queueId: string | null;
  readonly subQueue: SubQueue;
  readonly sequences: readonly number[];
  readonly reservedSequences: readonly number[] | null;
  readonly cancelledSequences: readonly number[];
  readonly isLast?: boolean;
}

export type StreamState =
  | { readonly kind: "idle" | "sending" }
  /** The first so many batches have been answered. */
  | { readonly kind: "answered"; readonly batchCount: number; readonly refusals: readonly TransferRefusal[] }
  | { readonly kind: "targetGone"; readonly refusal: Refusal };

/** The batches for one fragment of one target, in order. */
export class Stream {
  readonly pending: Array<Batch & { readonly commit: number }> = [];
  pendingMessages = 0;
  state: StreamState = { kind: "idle" };
  /** A request tells the target that earlier batches are done with, so it must wait until that is durable here. */
  resolvedInCommit = 0;
  readonly pump: Job;

  constructor(
    /** With the latest version that was seen of it. */
    public target: FragmentAddress,
    public nextNumber: number,
    runner: JobRunner,
    pump: (stream: Stream) => boolean,
  ) {
    this.pump = new Job(runner, () => pump(this));
  }

  get key(): string {
    return fragmentKey(this.target);
  }
}
