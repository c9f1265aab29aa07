import type { Logger } from "../base/logger.ts";
import type { Clock, Timer } from "../base/runtime.ts";
import { repeat } from "../base/scheduling.ts";
import type { DefinitionStore } from "../store/gateway-store.ts";
import type { DefinitionCache } from "./cache.ts";

/** A quarter of the two seconds in which a change must reach every gateway. */
const POLL_INTERVAL_MS = 500;

/** A gateway store that takes longer than this to answer counts as down. */
export const STORE_PATIENCE_MS = 2000;

/** Keeps the cache abreast of what other nodes store. */
export class Poller {
  readonly goneBackListeners: Array<() => void> = [];
  private revision: number | null = null;
  private running: Promise<void> = Promise.resolve();
  private queued: Promise<void> | null = null;
  private timer: Timer | null = null;
  private stopped = false;
  private failing = false;
  private pollingSinceMs: number | null = null;

  constructor(
    private readonly store: DefinitionStore,
    private readonly cache: DefinitionCache,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Whether the last poll could not reach the gateway store, or the present one is overdue. */
  get isFailing(): boolean {
    const nowMs = this.clock.nowMs();
    return this.failing || nowMs - (this.pollingSinceMs ?? nowMs) > STORE_PATIENCE_MS;
  }

  async start(): Promise<void> {
    this.revision = (await this.store.changedSince(null)).revision;
    await this.cache.loadNamespaces();
    this.timer = repeat(this.clock, POLL_INTERVAL_MS, () => this.poll());
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
  }

  /** Resolves after a poll that began after this call. Never rejects. */
  poll(): Promise<void> {
    this.queued ??= this.running.then(() => {
      this.queued = null;
      this.running = this.pollOnce();
      return this.running;
    });
    return this.queued;
  }

  private async pollOnce(): Promise<void> {
    if (this.stopped) return;
    this.pollingSinceMs = this.clock.nowMs();
    try {
      const { revision, namespacesChanged, entities, isComplete } = await this.store.changedSince(this.revision);
      if (namespacesChanged) await this.cache.loadNamespaces();
      if (isComplete) await this.cache.forgetAllBut(entities);
      for (const entity of entities) await this.cache.notePolled(entity);
      this.revision = revision;
      if (this.failing) this.logger.info({}, "the gateway store answers again");
      this.failing = false;
      if (isComplete) this.tellOfGoingBack();
    } catch (error) {
      if (!this.failing && !this.stopped) {
        this.logger.warn({ err: error }, "the gateway store does not answer; known entities go on working");
      }
      this.failing = true;
    }
    this.pollingSinceMs = null;
  }

  private tellOfGoingBack(): void {
    for (const listener of this.goneBackListeners) listener();
    this.logger.warn({}, "the gateway store was promoted or restored, so all definitions are read afresh");
  }
}
