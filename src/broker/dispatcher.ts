import { dispatch, upcomingPacks } from "../messaging/dispatch.ts";
import type { Outlet } from "../messaging/outlet.ts";
import type { Pack } from "../messaging/packs.ts";
import { DamagedStoreError } from "../store/messaging-store.ts";
import type { Container } from "./container.ts";
import type { Runner } from "./runner.ts";

/** Credit is lent to a partition only briefly. If a read outlasts it, the bytes wait this long for the next loan. */
const KEEP_UNUSED_PACK_MS = 1_000;
const WAKE_MORE_AFTER_MS = 5;

/** Finds the outlets that may have both messages and credit, and fetches the bodies that they lack. */
export class Dispatcher {
  private ready = new Map<Outlet, Runner>();
  private readonly awaitingCommit = new Map<Outlet, Runner>();
  private readonly awaitingPack = new Set<Outlet>();
  private readonly awaitingWoken = new Set<Outlet>();
  private lastOffered: Outlet | null = null;

  constructor(private readonly container: Container) {}

  get hasWork(): boolean {
    return this.ready.size > 0;
  }

  offer(outlet: Outlet, runner: Runner): void {
    if (outlet === this.lastOffered) return;
    this.lastOffered = outlet;
    this.ready.set(outlet, runner);
    this.container.turnSoon();
  }

  committed(): void {
    for (const [outlet, runner] of this.awaitingCommit) this.ready.set(outlet, runner);
    this.awaitingCommit.clear();
  }

  run(): void {
    if (this.ready.size === 0) return;
    const { ready } = this;
    this.ready = new Map();
    this.lastOffered = null;
    for (const [outlet, runner] of ready) if (!this.awaitingPack.has(outlet)) this.serve(outlet, runner);
  }

  private serve(outlet: Outlet, runner: Runner): void {
    if (outlet.receivers.length === 0) return;
    const stall = dispatch(outlet);
    if (stall === "commit") {
      this.awaitingCommit.set(outlet, runner);
      return;
    }
    if (stall === "woken") this.offerLater(outlet, runner);
    else if (stall !== null) this.fetchFor(outlet, runner, stall);
    // A failure here is met again, and reported, when the pack is really wanted.
    for (const pack of upcomingPacks(outlet)) this.container.packs.fetch(runner.scope, pack).catch(() => {});
  }

  private offerLater(outlet: Outlet, runner: Runner): void {
    if (this.awaitingWoken.has(outlet)) return;
    this.awaitingWoken.add(outlet);
    this.container.after(WAKE_MORE_AFTER_MS, () => {
      this.awaitingWoken.delete(outlet);
      this.offer(outlet, runner);
    });
  }

  private fetchFor(outlet: Outlet, runner: Runner, pack: Pack): void {
    const { container } = this;
    const finish = (work: () => void): void => {
      this.awaitingPack.delete(outlet);
      container.act(work);
      pack.pins--;
    };
    this.awaitingPack.add(outlet);
    pack.pins++;
    container.packs.fetch(runner.scope, pack).then(
      () =>
        finish(() => {
          const wanted = outlet.available.first();
          this.serve(outlet, runner);
          if (outlet.available.first() === wanted) this.keepBriefly(pack);
        }),
      (cause: unknown) =>
        finish(() => {
          if (cause instanceof DamagedStoreError) outlet.endReceivers(container.reportDamage(cause));
          else container.fail(cause);
        }),
    );
  }

  private keepBriefly(pack: Pack): void {
    pack.pins++;
    this.container.after(KEEP_UNUSED_PACK_MS, () => pack.pins--);
  }
}
