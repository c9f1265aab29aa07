import { readEnvelope } from "../../message/index.ts";
import type { TransferBatch, TransferRefusal } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import type { Cause } from "../history/recorder.ts";
import { Job } from "../job.ts";
import type { Arrival } from "../sending/arrival.ts";
import { type Intake, STORE_FULL } from "../sending/intake.ts";
import type { Schedule } from "../sending/schedule.ts";
import type { LoadedRecords } from "../storage/records.ts";

/** These field names are part of the stored format. */
interface Progress {
  readonly applied: number;
  /** Kept until the source moves on, so that a repeat gets the same answer. */
  readonly refusals: readonly TransferRefusal[];
  /** When the stream's last batch came. */
  readonly endedAtMs?: number;
}

/** A repeat of an earlier request may still be on its way, from an owner that was deposed. It gives up far sooner. */
const KEEP_ENDED_MS = 86_400_000;

export function arrivalsOf(batch: TransferBatch, cause?: Cause): Arrival[] {
  return batch.messages.map((message) => ({ ...message, envelope: readEnvelope(message.bytes), cause }));
}

/** The receiving end of other fragments' transfer streams. */
export class Inbox {
  private readonly streams = new Map<string, Progress>();
  private readonly forgetAtMs = new Map<string, number>();
  private readonly forgetting: Job;

  constructor(
    private readonly context: Context,
    private readonly intake: Intake,
    private readonly schedule: Schedule,
  ) {
    this.forgetting = new Job(context.host, () => this.forgetEnded());
  }

  load(records: LoadedRecords): void {
    for (const [streamId, progress] of records.values<Progress>("inbox")) this.track(streamId, progress);
  }

  receive(streamId: string, batches: readonly TransferBatch[]): readonly TransferRefusal[] {
    const { intake, schedule, context } = this;
    const before = this.streams.get(streamId) ?? { applied: 0, refusals: [] };
    const cause = { kind: "arrived", detail: streamId.split(".")[0] ?? "" } as const;
    const fresh = batches
      .filter(({ number }) => number > before.applied)
      .map((batch) => ({ batch, arrivals: arrivalsOf(batch, cause) }));
    const first = batches[0];
    const last = fresh[fresh.length - 1];
    if (first === undefined || last === undefined) return before.refusals;
    const all = fresh.flatMap(({ arrivals }) => arrivals);
    // A refusal of each message would make it a dead letter, where it has only to wait.
    if (all.length > 0 && context.host.isStoreFull) throw new RefusalError("serverBusy", STORE_FULL);
    const acceptEach = intake.prepareEach(all);
    schedule.prepareToCancel(fresh.flatMap(({ batch }) => batch.cancelledSequences));

    const refusals = before.refusals.filter(({ batch }) => batch >= first.number);
    for (const { batch, arrivals } of fresh) {
      for (const [index, refusal] of acceptEach(arrivals)) refusals.push({ batch: batch.number, index, refusal });
      schedule.cancel(batch.cancelledSequences);
    }
    const progress = {
      applied: last.batch.number,
      refusals,
      ...(last.batch.isLast && { endedAtMs: context.host.nowMs() }),
    };
    this.track(streamId, progress);
    context.journal.put("inbox", streamId, progress);
    return refusals;
  }

  private forgetEnded(): boolean {
    const { journal, host, budget } = this.context;
    for (const [streamId, atMs] of this.forgetAtMs) {
      if (budget.exhausted) return true;
      if (atMs > host.nowMs()) {
        this.forgetting.at(atMs);
        continue;
      }
      this.forgetAtMs.delete(streamId);
      this.streams.delete(streamId);
      journal.delete("inbox", streamId);
    }
    return false;
  }

  private track(streamId: string, progress: Progress): void {
    this.streams.set(streamId, progress);
    if (progress.endedAtMs === undefined) return;
    this.forgetAtMs.set(streamId, progress.endedAtMs + KEEP_ENDED_MS);
    this.forgetting.at(progress.endedAtMs + KEEP_ENDED_MS);
  }
}
