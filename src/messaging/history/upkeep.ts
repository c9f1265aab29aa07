import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import { NotReady } from "../not-ready.ts";
import { addSegment, dropSegments, isSegmentDue } from "./key-index.ts";
import { CHUNKS_PER_READ, type HistoryLog, numbersFrom } from "./log.ts";
import type { Reading } from "./reading.ts";

const MEGABYTE = 1024 * 1024;
/**
 * Once it is too large it is cut by a little more, so that a read is not made for each chunk. Were it much more, SQLite
 * would give the space back, only to ask for it again.
 */
const SLACK = { part: 0.02, mostBytes: 3 * MEGABYTE };
const DROPPED_PER_READ = 12;
const LEAST_PAUSE_MS = 250;
/** Nothing tells an idle entity that the disk is filling. All of them look at the same moments. */
const DISK_CHECK_MS = 5_000;
const MOST_CHUNKS_PER_ROUND = 4 * CHUNKS_PER_READ;

/** As much again as the entity may hold. */
export function maxBytesOf({ definition }: Context): number {
  return definition.settings.maxSizeInMegabytes * MEGABYTE;
}

/** Indexes a history's new chunks, and drops its oldest: by age, by size, and when the disk is short of room. */
export class Upkeep {
  private readonly job: Job;
  private round: Reading<void> | null = null;
  /** The first chunk is not due before this, as far as is known. */
  private firstEndsAtMs = 0;
  private indexDroppedTo = 0;

  constructor(private readonly log: HistoryLog) {
    this.job = new Job(log.context.host, () => this.advance());
  }

  /** Must follow each change of the history, or of its bounds. */
  watch(): void {
    const { log, job } = this;
    if (log.context.isDeleted) return;
    if (log.isEmpty) {
      if (log.state.firstSegment < log.state.nextSegment) job.soon();
      return;
    }
    const nowMs = log.context.host.nowMs();
    if (this.mustShrink() || isSegmentDue(log)) job.soon();
    const diskCheckAtMs = nowMs - (nowMs % DISK_CHECK_MS) + DISK_CHECK_MS;
    job.at(Math.min(Math.max(this.dueAtMs, nowMs + LEAST_PAUSE_MS), diskCheckAtMs));
  }

  private get dueAtMs(): number {
    return Math.max(this.firstEndsAtMs, this.log.state.oldestAtMs) + this.log.retentionMs;
  }

  private mustShrink(slackBytes = 0): boolean {
    const { state, retentionMs, context } = this.log;
    return retentionMs === 0 || state.bytes + slackBytes > maxBytesOf(context) || context.host.isStoreShortOfRoom;
  }

  private advance(): boolean {
    if (this.log.context.isDeleted) return false;
    this.round ??= this.doRound();
    const step = this.round.next();
    if (step.value) throw new NotReady(step.value);
    if (!step.done) return true;
    this.round = null;
    this.watch();
    return false;
  }

  private *doRound(): Reading<void> {
    const { log } = this;
    if (!log.isEmpty && (this.mustShrink() || this.dueAtMs <= log.context.host.nowMs())) yield* this.dropOldest();
    yield* this.dropIndex();
    if (isSegmentDue(log)) yield* addSegment(log);
  }

  private *dropOldest(): Reading<void> {
    const { log } = this;
    const { state, context } = log;
    if (state.firstChunk === log.firstOpenChunk) log.close();
    const end = Math.min(log.firstOpenChunk, state.firstChunk + MOST_CHUNKS_PER_ROUND);
    const slackBytes = Math.min(SLACK.part * maxBytesOf(context), SLACK.mostBytes);
    let isDone = false;
    yield* log.settle();
    yield* log.each(
      numbersFrom(state.firstChunk, end),
      (chunk) => {
        this.firstEndsAtMs = chunk.lastAtMs;
        isDone = !this.mustShrink(slackBytes) && this.dueAtMs > context.host.nowMs();
        if (isDone) state.oldestAtMs = chunk.firstAtMs;
        else log.drop(chunk);
        return !isDone;
      },
      DROPPED_PER_READ,
    );
    if (isDone) return;
    // A chunk that the store has lost must not hold up the rest.
    state.firstChunk = end;
    state.firstUnindexed = Math.max(state.firstUnindexed, end);
    this.job.at(context.host.nowMs());
  }

  private *dropIndex(): Reading<void> {
    const { state } = this.log;
    if (state.firstChunk === this.indexDroppedTo) return;
    yield* dropSegments(this.log);
    this.indexDroppedTo = state.firstChunk;
  }
}
