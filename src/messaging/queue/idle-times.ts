import { deletesItselfOnIdle } from "../../model/settings.ts";
import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import type { Queue } from "./queue.ts";

/** A crash forgets no more idleness than this, and a planned move none. */
const STORE_EVERY_MS = 60_000;

/** Stores how long those of a fragment's queues have been idle that auto-delete asks about. */
export class IdleTimes {
  private readonly job: Job;
  private due: Queue[] = [];

  constructor(
    private readonly context: Context,
    private readonly queues: () => Iterable<Queue>,
  ) {
    this.job = new Job(context.host, () => this.storeSome());
  }

  /** The settings may have changed. */
  watch(): void {
    if (this.watched().length > 0) this.job.at(this.context.host.nowMs() + STORE_EVERY_MS);
  }

  storeAll(): void {
    for (const { activity } of this.watched()) activity.storeIdleTime();
  }

  private storeSome(): boolean {
    if (this.due.length === 0) this.due = this.watched();
    for (const { activity } of this.due.splice(-this.context.budget.batch)) activity.storeIdleTime();
    if (this.due.length === 0) this.watch();
    return this.due.length > 0;
  }

  /** A topic is idle only while all its subscriptions are. */
  private watched(): Queue[] {
    const { host, definition, isDeleted } = this.context;
    if (!host.canMove || isDeleted) return [];
    const isEntityWatched = deletesItselfOnIdle(definition.settings);
    return [...this.queues()].filter(({ settings }) => isEntityWatched || deletesItselfOnIdle(settings));
  }
}
