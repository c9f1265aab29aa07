import type { Timer } from "../../base/runtime.ts";
import { repeat, within } from "../../base/scheduling.ts";
import type { LeaseState } from "../../model/broker-port.ts";
import type { MessagingStore } from "../../store/messaging-store.ts";
import type { ClusterContext } from "../context.ts";
import { heartbeatMs } from "../timing.ts";

/** One unbroken stretch of a lease. A container is served only within the term in which it was claimed. */
export interface Term {
  /** Null for the term that began with the process. */
  readonly regainedAtMs: number | null;
  validUntilMs: number;
}

/** A lease that is in doubt is renewed this often without a pause, and then only with each heartbeat. */
const QUICK_RENEWALS = 3;

/** This process's lease on one messaging store. */
export class Lease {
  /** Null while there is no lease. */
  term: Term | null = null;
  /** The store is not answering, and the lease is gone. */
  isStoreDown = false;
  /** The store is left to brokers of an earlier release, which could not read what this one writes. */
  isStandingBy = false;
  private isUpgraded = false;
  private hasAttempted = false;
  /** How often its connection has closed, and how often it had when the last successful renewal was sent. */
  private disconnections = 0;
  private disconnectionsRenewedAfter = 0;
  private isRenewing = false;
  private quickRenewalsLeft = QUICK_RENEWALS;
  private renewal: Timer | null = null;
  private expiry: Timer | null = null;
  private stopped = false;

  constructor(
    private readonly context: ClusterContext,
    private readonly store: MessagingStore,
    private readonly owner: string,
    /** Called when a term begins or ends, and when the store is found to be down. */
    private readonly changed: () => void,
    private readonly mayUpgrade: () => boolean,
  ) {}

  async start(): Promise<void> {
    if (this.store.exclusive) {
      this.term = { regainedAtMs: null, validUntilMs: Number.POSITIVE_INFINITY };
      return;
    }
    this.store.onLeaseDisconnected(() => {
      this.disconnections++;
      this.renewIfInDoubt();
    });
    await this.renew();
    if (this.stopped) return;
    this.renewal = repeat(this.context.runtime.steadyClock, heartbeatMs(this.context.timing), () => this.renew());
  }

  covers(term: Term): boolean {
    return term === this.term && this.context.runtime.steadyClock.nowMs() < term.validUntilMs;
  }

  stateOf(term: Term): LeaseState {
    if (!this.covers(term)) return "over";
    return this.disconnections > this.disconnectionsRenewedAfter ? "inDoubt" : "valid";
  }

  /** Ends the lease in the store too, so that whatever is left can be claimed at once. */
  async stop(): Promise<void> {
    const wasHeld = this.term !== null && !this.store.exclusive;
    this.stopped = true;
    this.term = null;
    this.renewal?.cancel();
    this.expiry?.cancel();
    const { runtime, timing, logger } = this.context;
    if (!wasHeld) return;
    await within(runtime.steadyClock, timing.leaseMs, this.store.endLease(this.owner)).catch((error: unknown) =>
      logger.warn({ store: this.store.name, err: error }, "The lease could not be ended, and will run out instead"),
    );
  }

  private async renew(): Promise<void> {
    const { runtime, timing, logger } = this.context;
    const clock = runtime.steadyClock;
    const { term, disconnections } = this;
    if (this.isRenewing) return;
    this.isRenewing = true;
    try {
      if (!this.isUpgraded && !(await this.upgrade())) return;
      // The database starts its count later than this, so our lease always ends before the database says it has.
      const validUntilMs = clock.nowMs() + timing.leaseMs;
      if (term === null) {
        await within(clock, timing.leaseMs, this.store.beginLease(this.owner, timing.leaseMs));
        this.begin(validUntilMs);
      } else if (await within(clock, timing.leaseMs, this.store.renewLease(this.owner, timing.leaseMs))) {
        this.extend(term, validUntilMs);
      } else {
        this.end(term);
      }
      this.disconnectionsRenewedAfter = disconnections;
      this.quickRenewalsLeft = QUICK_RENEWALS;
    } catch (error) {
      if (this.term !== null || this.isStoreDown || this.stopped) return;
      logger.error({ store: this.store.name, err: error }, "A messaging store is down");
      this.isStoreDown = true;
      this.changed();
    } finally {
      this.isRenewing = false;
      this.hasAttempted ||= !this.isStandingBy;
      this.renewIfInDoubt();
    }
  }

  private renewIfInDoubt(): void {
    if (this.isRenewing || this.term === null || this.stateOf(this.term) !== "inDoubt") return;
    if (this.quickRenewalsLeft-- > 0) void this.renew();
  }

  private async upgrade(): Promise<boolean> {
    const { runtime, timing, logger } = this.context;
    const wasStandingBy = this.isStandingBy;
    this.isUpgraded = await within(runtime.steadyClock, timing.leaseMs, this.store.upgrade(this.mayUpgrade()));
    this.isStandingBy = !this.isUpgraded;
    if (this.isStandingBy) this.isStoreDown = false;
    if (this.isStandingBy === wasStandingBy) return this.isUpgraded;
    const news = this.isUpgraded
      ? "A messaging store has been upgraded"
      : "Standing by until the last older broker stops";
    logger.info({ store: this.store.name }, news);
    return this.isUpgraded;
  }

  private begin(validUntilMs: number): void {
    if (this.stopped) return;
    if (this.isStoreDown) this.context.logger.info({ store: this.store.name }, "A messaging store is back");
    this.isStoreDown = false;
    this.term = { regainedAtMs: this.hasAttempted ? this.context.runtime.steadyClock.nowMs() : null, validUntilMs };
    this.extend(this.term, validUntilMs);
    this.changed();
  }

  private extend(term: Term, validUntilMs: number): void {
    if (term !== this.term) return;
    const clock = this.context.runtime.steadyClock;
    term.validUntilMs = validUntilMs;
    this.expiry?.cancel();
    this.expiry = clock.after(Math.max(0, validUntilMs - clock.nowMs()), () => this.end(term));
  }

  private end(term: Term): void {
    if (term !== this.term) return;
    this.context.logger.warn({ store: this.store.name }, "The lease on a messaging store ran out");
    this.term = null;
    this.expiry?.cancel();
    this.changed();
  }
}
