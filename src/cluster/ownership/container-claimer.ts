import type { Timer } from "../../base/runtime.ts";
import { repeat, within } from "../../base/scheduling.ts";
import type { Claim, ContainerHost } from "../../model/broker-port.ts";
import type { MessagingStore, Ownership } from "../../store/messaging-store.ts";
import type { ClusterContext } from "../context.ts";
import { Lease, type Term } from "./lease.ts";
import { FIRST_RETRY_MS, LoadFailures } from "./load-failures.ts";

/** What a claimer needs to know of the unit, and what it tells it. */
export interface ClaimerUnit {
  readonly processId: string;
  /** Those that may be claimed there. */
  containersIn(store: string): readonly number[];
  /** Null if the store cannot be read. */
  sawRows(store: string, rows: ReadonlyMap<number, Ownership> | null): void;
  /** How often it is known to have moved between stores. */
  movesOf(container: number): number;
  /** In any store. */
  isHeld(container: number): boolean;
  /** The process ids of the brokers that may take containers of a store now, in the same order on every node. */
  candidates(store: string): readonly string[];
  tookOver(claim: Claim, previousOwner: string): void;
  storeStateChanged(): void;
  hasEarlierBroker(): boolean;
  /** Its connections to this node have closed, and it answers no new one. */
  seemsDead(processId: string): boolean;
}

interface Holding {
  readonly term: Term;
  claim: Claim | null;
  state: "loading" | "serving" | "leaving";
}

/** Claims, loads and gives up this broker's containers in one messaging store. It never needs the gateway store. */
export class ContainerClaimer {
  readonly failures: LoadFailures;
  private readonly lease: Lease;
  private readonly holdings = new Map<number, Holding>();
  private readonly freeSince = new Map<number, { readonly epoch: number; readonly atMs: number }>();
  private poll: Timer | null = null;
  private nextLook: Timer | null = null;
  private stopped = false;

  constructor(
    private readonly context: ClusterContext,
    readonly store: MessagingStore,
    private readonly host: ContainerHost,
    private readonly unit: ClaimerUnit,
  ) {
    this.failures = new LoadFailures(context.runtime.steadyClock, store.name);
    this.lease = new Lease(
      context,
      store,
      unit.processId,
      () => this.leaseChanged(),
      () => !unit.hasEarlierBroker(),
    );
  }

  get state(): "up" | "down" | "standingBy" | "connecting" {
    if (this.lease.term !== null) return "up";
    if (this.lease.isStoreDown) return "down";
    return this.lease.isStandingBy ? "standingBy" : "connecting";
  }

  /** Every store is read before any is claimed in, since one may know that another's copy is out of date. */
  async connect(): Promise<void> {
    await this.lease.start();
    if (this.lease.term !== null) await this.readOwnerships();
  }

  async start(): Promise<void> {
    await Promise.all(await this.claimWhatIsFree());
    if (this.store.exclusive || this.stopped) return;
    this.poll = repeat(this.context.runtime.steadyClock, this.context.timing.claimPollMs, async () => {
      await this.claimWhatIsFree();
    });
  }

  /** Looks for free containers once more than polling would. */
  lookAfter(delayMs: number): void {
    if (this.stopped) return;
    this.nextLook ??= this.context.runtime.steadyClock.after(delayMs, async () => {
      this.nextLook = null;
      await this.claimWhatIsFree();
      // An exclusive store is not polled, so that an idle embedded server does nothing at all.
      if (this.store.exclusive && this.unit.containersIn(this.store.name).some((id) => !this.holdings.has(id)))
        this.lookAfter(FIRST_RETRY_MS);
    });
  }

  serving(): number[] {
    return [...this.holdings].filter(([, holding]) => holding.state === "serving").map(([container]) => container);
  }

  holds(container: number): boolean {
    return this.holdings.has(container);
  }

  /** Null unless it is being served. */
  claimOn(container: number): Claim | null {
    const holding = this.holdings.get(container);
    return holding?.state === "serving" ? holding.claim : null;
  }

  /** Whether any container is on its way in or out. */
  isBusy(): boolean {
    return this.serving().length < this.holdings.size;
  }

  /** Claims and loads a container. Null if it could not be had. */
  async take(container: number): Promise<Claim | null> {
    const { term } = this.lease;
    if (term === null || this.unit.isHeld(container)) return null;
    const holding: Holding = { term, claim: null, state: "loading" };
    const isHeld = (): boolean => this.holdings.get(container) === holding;
    this.holdings.set(container, holding);
    try {
      const claim = await this.store.claim(container, this.unit.processId, this.unit.movesOf(container));
      if (claim === null || !this.lease.covers(term)) return null;
      holding.claim = claim;
      await this.host.load({
        claim,
        storeName: this.store.name,
        leaseState: () => this.lease.stateOf(term),
        lost: (why, cause) => {
          if (!isHeld()) return;
          this.holdings.delete(container);
          this.context.logger.warn({ container, store: this.store.name, why, err: cause }, "A container was lost");
          if (why === "failed" || this.store.exclusive) this.noteFailure(container, cause);
        },
      });
      if (!isHeld()) return null;
      if (!this.lease.covers(term)) {
        this.host.drop(container);
        return null;
      }
      holding.state = "serving";
      return claim;
    } catch (error) {
      if (this.stopped) return null;
      this.context.logger.error({ container, store: this.store.name, err: error }, "A container could not be loaded");
      this.noteFailure(container, error);
      return null;
    } finally {
      if (isHeld() && holding.state === "loading") this.holdings.delete(container);
    }
  }

  /**
   * Unloads a container and frees it for the next owner, unless `depart` then says that it has left the store. False if it
   * was not ours to give, or was lost on the way.
   */
  async release(
    container: number,
    keepLocks: boolean,
    depart?: (handover: Buffer) => Promise<boolean>,
  ): Promise<boolean> {
    const holding = this.holdings.get(container);
    if (holding?.state !== "serving" || holding.claim === null) return false;
    const { runtime, timing, logger } = this.context;
    holding.state = "leaving";
    try {
      const handover = await within(
        runtime.steadyClock,
        timing.callTimeoutMs,
        this.host.handOver(container, keepLocks),
      );
      if (handover === null) return false;
      if (this.store.exclusive || (await depart?.(handover))) return true;
      await within(runtime.steadyClock, timing.leaseMs, this.store.release(holding.claim, handover));
      return true;
    } catch (error) {
      logger.warn({ container, store: this.store.name, err: error }, "A container could not be handed over");
      if (this.holdings.get(container) === holding) this.host.drop(container);
      return false;
    } finally {
      if (this.holdings.get(container) === holding) this.holdings.delete(container);
    }
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.poll?.cancel();
    this.nextLook?.cancel();
    for (const container of this.holdings.keys()) this.host.drop(container);
    this.holdings.clear();
    await this.lease.stop();
  }

  private leaseChanged(): void {
    this.dropIf((_, { term }) => term !== this.lease.term);
    if (this.lease.term === null) this.unit.sawRows(this.store.name, null);
    this.unit.storeStateChanged();
  }

  private dropIf(isVoid: (container: number, holding: Holding) => boolean): void {
    for (const [container, holding] of this.holdings) {
      if (holding.state !== "serving" || !isVoid(container, holding)) continue;
      this.holdings.delete(container);
      this.host.drop(container);
    }
  }

  /** Gives the loads that it began, so that a slow one need not hold up the next look. */
  private async claimWhatIsFree(): Promise<Promise<void>[]> {
    const { term } = this.lease;
    if (term === null) return [];
    // The row of a container that is handed over during the reading may still name us.
    const heldBefore = new Set(this.holdings.keys());
    const rows = await this.readOwnerships();
    const candidates = this.unit.candidates(this.store.name);
    if (rows === null || !candidates.includes(this.unit.processId)) return [];
    void this.shortenLeasesOfTheDead(rows.values());
    const wanted = this.unit
      .containersIn(this.store.name)
      .filter((container) => !heldBefore.has(container) && !this.holdings.has(container))
      .filter((container) => this.failures.mayRetry(container))
      .filter((container) => this.isOurTurn(container, rows.get(container), candidates, term));
    return wanted.map(async (container) => {
      const previousOwner = rows.get(container)?.owner ?? this.unit.processId;
      const claim = await this.take(container);
      if (claim !== null && previousOwner !== this.unit.processId) this.unit.tookOver(claim, previousOwner);
    });
  }

  /** A process that has lost its connections to both this node and the store need not be given a whole lease. */
  private async shortenLeasesOfTheDead(rows: Iterable<Ownership>): Promise<void> {
    const { timing, logger } = this.context;
    for (const owner of new Set([...rows].flatMap((row) => (row.leaseExpired ? [] : (row.owner ?? []))))) {
      if (!this.unit.seemsDead(owner)) continue;
      try {
        if (await this.store.shortenLeaseIfDisconnected(owner, timing.reconnectGraceMs))
          this.lookAfter(timing.reconnectGraceMs);
      } catch (error) {
        logger.debug({ store: this.store.name, err: error }, "A dead broker's lease could not be shortened");
      }
    }
  }

  private async readOwnerships(): Promise<ReadonlyMap<number, Ownership> | null> {
    if (this.store.exclusive) return new Map();
    const { runtime, timing, logger } = this.context;
    const rows = await within(runtime.steadyClock, timing.leaseMs, this.store.ownerships()).then(
      (all) => new Map(all.map((row) => [row.container, row])),
      (error: unknown) => {
        logger.debug({ store: this.store.name, err: error }, "The owners of containers could not be read");
        return null;
      },
    );
    this.unit.sawRows(this.store.name, this.lease.term === null ? null : rows);
    // An idle container would never meet the fence.
    this.dropIf((container) => rows?.get(container)?.residence?.state === "superseded");
    return rows;
  }

  /** Any candidate may claim a free container. Taking turns only spreads the containers and spares lost races. */
  private isOurTurn(container: number, row: Ownership | undefined, candidates: readonly string[], term: Term): boolean {
    const { processId } = this.unit;
    const { claimGraceMs, leaseMs } = this.context.timing;
    if (row?.owner === processId) return true;
    if (row !== undefined && row.owner !== null && !row.leaseExpired) {
      this.freeSince.delete(container);
      return false;
    }
    // After an outage of the store every lease has run out, and the other brokers need a moment to renew theirs.
    if (term.regainedAtMs !== null && this.nowMs() - term.regainedAtMs < leaseMs / 2) return false;

    const epoch = row?.epoch ?? 0;
    let free = this.freeSince.get(container);
    if (free?.epoch !== epoch) {
      free = { epoch, atMs: this.nowMs() };
      this.freeSince.set(container, free);
    }
    const heirs = candidates.filter((candidate) => candidate !== row?.owner);
    // A released container is on its way to a broker that was told to take it.
    const turnsToWait = (row?.owner === null ? 1 : 0) + (heirs[container % heirs.length] === processId ? 0 : 1);
    return heirs.length === 1 || this.nowMs() - free.atMs >= turnsToWait * claimGraceMs;
  }

  private noteFailure(container: number, cause: unknown): void {
    this.failures.note(container, cause);
    if (this.store.exclusive) this.lookAfter(FIRST_RETRY_MS);
  }

  private nowMs(): number {
    return this.context.runtime.steadyClock.nowMs();
  }
}
