import { within } from "../../base/scheduling.ts";
import type { Claim } from "../../model/broker-port.ts";
import type { FollowedHost } from "../../store/container-moves.ts";
import { messageOf } from "../../store/errors.ts";
import type { LayoutStore, StoreLayout } from "../../store/gateway-store.ts";
import { DamagedStoreError } from "../../store/messaging-store.ts";
import type { ClusterContext } from "../context.ts";
import type { ContainerClaimer } from "../ownership/container-claimer.ts";
import type { MoveProgress } from "../peers/messages.ts";
import type { Move } from "../status.ts";
import type { UnitView } from "../unit-view.ts";
import { ContainerMove, MovePutOff } from "./container-move.ts";

const FIRST_RETRY_MS = 1_000;
const LONGEST_RETRY_MS = 30_000;

export interface StoreWorkServices extends ClusterContext {
  readonly view: UnitView;
  readonly layouts: LayoutStore;
  readonly host: FollowedHost;
  claimers(): readonly ContainerClaimer[];
  /** A container is served here again, from another store. */
  arrived(claim: Claim, details: Required<Pick<Move, "fromStore" | "toStore" | "pauseMs">>): void;
}

interface Setback {
  readonly reason: string;
  readonly failures: number;
  readonly retryAtMs: number;
}

/** Moves this broker's containers to the stores that the unit's plan gives them, one at a time. */
export class StoreMover {
  private move: ContainerMove | null = null;
  private isWorking = false;
  private stopped = false;
  private readonly setbacks = new Map<number, Setback>();

  constructor(private readonly services: StoreWorkServices) {}

  isMoving(container: number): boolean {
    return this.move?.terms.claim.container === container;
  }

  progress(): MoveProgress[] {
    return this.waiting().flatMap(({ claim: { container } }) => {
      const copiedBytes = this.isMoving(container) ? (this.move?.copiedBytes ?? null) : null;
      const trouble = this.setbacks.get(container)?.reason ?? null;
      return copiedBytes === null && trouble === null ? [] : { container, copiedBytes, trouble };
    });
  }

  /** Never rejects. */
  async work(): Promise<void> {
    if (this.isWorking) return;
    this.isWorking = true;
    for (const container of this.setbacks.keys())
      if (this.services.view.layout.targets[container] === undefined) this.setbacks.delete(container);
    const isDue = ({ claim }: { readonly claim: Claim }): boolean =>
      (this.setbacks.get(claim.container)?.retryAtMs ?? Number.NEGATIVE_INFINITY) <= this.nowMs();
    for (let next = this.waiting().find(isDue); next && !this.stopped; next = this.waiting().find(isDue)) {
      const { claim, from, target } = next;
      await this.attempt(claim, from, target).catch((error: unknown) => this.noteSetback(claim.container, error));
      this.move = null;
    }
    this.isWorking = false;
  }

  /** A copy is given up at its next step. A switch that has begun is finished. */
  stop(): void {
    this.stopped = true;
  }

  private waiting(): Array<{ readonly claim: Claim; readonly from: ContainerClaimer; readonly target: string }> {
    return Object.entries(this.services.view.layout.targets).flatMap(([container, target]) =>
      this.services.claimers().flatMap((from) => {
        const claim = from.claimOn(Number(container));
        return claim === null || from.store.name === target ? [] : { claim, from, target };
      }),
    );
  }

  private async attempt(claim: Claim, from: ContainerClaimer, toStore: string): Promise<void> {
    const { view, layouts, host, runtime, timing, logger } = this.services;
    const { container } = claim;
    const fromStore = from.store.name;
    const to = this.services.claimers().find(({ store }) => store.name === toStore);
    if (to === undefined) throw new MovePutOff(`The container's broker has not been given the store '${toStore}'.`);
    const check = ({ targets }: StoreLayout = view.layout): void => {
      if (this.stopped) throw new MovePutOff("The container's broker is stopping.");
      if (targets[container] !== toStore) throw new MovePutOff("The plan changed.");
      if (to.state !== "up") throw new MovePutOff(`The store '${toStore}' is down.`);
      if (view.reservations.ofStore(fromStore) !== view.reservations.ofStore(toStore))
        throw new MovePutOff("A premium namespace has reserved one of the two stores.");
    };
    const patiently = <T>(work: Promise<T>): Promise<T> => within(runtime.steadyClock, timing.leaseMs, work);
    const confirm = async (): Promise<void> => check(await patiently(layouts.read()));
    check();
    this.move = new ContainerMove(this.services, host, { claim, from, to, check, confirm });
    const { moves, claim: regained, pauseMs } = await this.move.run();
    this.setbacks.delete(container);
    if (regained !== null) this.services.arrived(regained, { fromStore, toStore, pauseMs });
    await patiently(layouts.recordMove({ id: container, store: toStore }, moves)).catch((error: unknown) =>
      logger.debug({ container, err: error }, "A move could not be recorded yet"),
    );
  }

  private noteSetback(container: number, error: unknown): void {
    const last = this.setbacks.get(container);
    const reason = messageOf(error);
    const isPutOff = error instanceof MovePutOff;
    const failures = (last?.failures ?? 0) + (isPutOff ? 0 : 1);
    const backoffMs = error instanceof DamagedStoreError ? LONGEST_RETRY_MS : FIRST_RETRY_MS * 2 ** (failures - 1);
    const retryAtMs = this.nowMs() + (isPutOff ? FIRST_RETRY_MS : Math.min(LONGEST_RETRY_MS, backoffMs));
    this.setbacks.set(container, { reason, failures, retryAtMs });
    if (!isPutOff) this.services.logger.warn({ container, err: error }, "A move to another store will be tried again");
    else if (reason !== last?.reason) this.services.logger.info({ container, reason }, "A move to another store waits");
  }

  private nowMs(): number {
    return this.services.runtime.steadyClock.nowMs();
  }
}
