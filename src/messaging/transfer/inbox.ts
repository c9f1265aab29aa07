import { readEnvelope } from "../../message/index.ts";
import type { TransferBatch, TransferRefusal } from "../../model/commands.ts";
import { type Refusal, RefusalError } from "../../model/errors.ts";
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
  /** The last batch whose refusals are no longer kept, if any had some. */
  readonly forgottenUpTo?: number;
  /** When the stream's last batch came. */
  readonly endedAtMs?: number;
}

/** A repeat of an earlier request may still be on its way, from an owner that was deposed. It gives up far sooner. */
const KEEP_ENDED_MS = 86_400_000;

const ANSWER_FORGOTTEN: Refusal = {
  kind: "internal",
  message: "Its store went back in time, and whether the destination took it then is no longer known.",
};

export function arrivalsOf(batch: TransferBatch, cause?: Cause): Arrival[] {
  return batch.messages.map((message) => ({ ...message, envelope: readEnvelope(message.bytes), cause }));
}

/** Only a source that went back in time asks about these again. Told that they were taken, it would drop refused ones. */
function refusalsInDoubt(batches: readonly TransferBatch[], { forgottenUpTo = 0 }: Progress): TransferRefusal[] {
  return batches
    .filter(({ number }) => number <= forgottenUpTo)
    .flatMap(({ number, messages }) =>
      messages.map((_, index) => ({ batch: number, index, refusal: ANSWER_FORGOTTEN })),
    );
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
    const before: Progress = this.streams.get(streamId) ?? { applied: 0, refusals: [] };
    const cause = { kind: "arrived", detail: streamId.split(".")[0] ?? "" } as const;
    const fresh = batches
      .filter(({ number }) => number > before.applied)
      .map((batch) => ({ batch, arrivals: arrivalsOf(batch, cause) }));
    const first = batches[0];
    const last = fresh[fresh.length - 1];
    const inDoubt = refusalsInDoubt(batches, before);
    if (first === undefined || last === undefined) return inDoubt.concat(before.refusals);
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
    const forgottenUpTo = before.refusals.findLast(({ batch }) => batch < first.number)?.batch ?? before.forgottenUpTo;
    const progress = {
      applied: last.batch.number,
      refusals,
      ...(forgottenUpTo !== undefined && { forgottenUpTo }),
      ...(last.batch.isLast && { endedAtMs: context.host.nowMs() }),
    };
    this.track(streamId, progress);
    context.journal.put("inbox", streamId, progress);
    return inDoubt.concat(refusals);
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
    // A source whose deletion was lost goes on after its last batch.
    this.forgetAtMs.delete(streamId);
    if (progress.endedAtMs === undefined) return;
    this.forgetAtMs.set(streamId, progress.endedAtMs + KEEP_ENDED_MS);
    this.forgetting.at(progress.endedAtMs + KEEP_ENDED_MS);
  }
}
