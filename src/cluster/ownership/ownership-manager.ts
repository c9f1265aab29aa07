import { until } from "../../base/scheduling.ts";
import type { Claim, ContainerHost } from "../../model/broker-port.ts";
import type { FollowedHost } from "../../store/container-moves.ts";
import type { LayoutStore } from "../../store/gateway-store.ts";
import type { MessagingStore } from "../../store/messaging-store.ts";
import { type ClusterContext, nodeIdOf } from "../context.ts";
import type { ContainerReport, NodeReport, StoreWorkReport } from "../peers/messages.ts";
import type { Peers } from "../peers/peers.ts";
import { LoadMeter } from "../placement/load-meter.ts";
import { planEvacuation } from "../placement/plan.ts";
import type { Move, MoveReason } from "../status.ts";
import { StoreWork } from "../stores/store-work.ts";
import { Whereabouts } from "../stores/whereabouts.ts";
import type { UnitView } from "../unit-view.ts";
import { type ClaimerUnit, ContainerClaimer } from "./container-claimer.ts";

/** Asks a container's owner to hand it to another broker. */
export const HAND_OVER_TOPIC = "cluster.handOver";
/** Asks a broker to claim a container that was just released for it. */
const ADOPT_TOPIC = "cluster.adopt";
/** Few enough that each container's pause stays short. */
const MOVES_AT_ONCE = 2;

interface HandOver {
  readonly container: number;
  readonly to: string;
  readonly reason: MoveReason;
}

interface Adoption {
  readonly container: number;
  readonly from: string;
  readonly reason: MoveReason;
  readonly load: number;
  /** The adopter may not have heard yet that it has moved there. Version 1 does not say. */
  readonly store?: string;
}

export interface OwnershipServices extends ClusterContext {
  readonly processId: string;
  readonly peers: Peers;
  readonly view: UnitView;
  readonly layouts: LayoutStore;
  /** This node's report has changed in a way that others should hear at once. */
  announce(): void;
  moved(move: Move): void;
  seemsDead(processId: string): boolean;
}

/** Looks after all the containers of the broker in this process, and moves them when it is asked to or must. */
export class OwnershipManager {
  private claimers: readonly ContainerClaimer[];
  private readonly whereabouts = new Whereabouts();
  private readonly storeWork: StoreWork | null;
  /** How many stores had been removed from the unit when this broker first read its layout. */
  private removalsAtStart: number | null = null;
  private readonly meter: LoadMeter;
  private draining = false;
  private eviction: Promise<void> | null = null;

  constructor(
    private readonly services: OwnershipServices,
    stores: readonly MessagingStore[],
    host: ContainerHost & FollowedHost,
  ) {
    const { processId, peers, view, announce, seemsDead } = services;
    const unit: ClaimerUnit = {
      processId,
      containersIn: (store) =>
        view.layout.containers.flatMap((entry) => (this.whereabouts.homeOf(entry) === store ? entry.id : [])),
      sawRows: (store, rows) => this.whereabouts.note(store, rows),
      movesOf: (container) => view.layout.containers.find(({ id }) => id === container)?.moves ?? 0,
      isHeld: (container) => this.claimers.some((claimer) => claimer.holds(container)),
      candidates: (store) =>
        view.availableBrokers().flatMap((broker) => (broker.stores.includes(store) ? broker.processId : [])),
      tookOver: (claim, previousOwner) => this.recordArrival(claim, nodeIdOf(previousOwner), "failover"),
      storeStateChanged: announce,
      hasEarlierBroker: () => view.hasEarlierBroker(),
      seemsDead,
    };
    this.claimers = stores.map((store) => new ContainerClaimer(services, store, host, unit));
    this.meter = new LoadMeter(services, host);
    const arrived = (claim: Claim, details: Partial<Move>): void =>
      this.recordArrival(claim, peers.self.id, "store", details);
    this.storeWork = stores.some(({ exclusive }) => exclusive)
      ? null
      : new StoreWork({ ...services, host, claimers: () => this.claimers, arrived }, this.whereabouts, peers);
    peers.handle(HAND_OVER_TOPIC, (payload) => this.handOver(payload as HandOver));
    peers.handle(ADOPT_TOPIC, (payload) => this.adopt(payload as Adoption));
  }

  get isStandingBy(): boolean {
    return this.claimers.some(({ state }) => state === "standingBy");
  }

  async start(): Promise<void> {
    await Promise.all(this.claimers.map((claimer) => claimer.connect()));
    await Promise.all(this.claimers.map((claimer) => claimer.start()));
    if (!this.draining) this.storeWork?.start();
  }

  report(): NodeReport {
    const { meter, storeWork } = this;
    const storesThatAre = (state: ContainerClaimer["state"]): string[] =>
      this.claimers.filter((claimer) => claimer.state === state).map((claimer) => claimer.store.name);
    return {
      draining: this.draining,
      storesUp: storesThatAre("up"),
      storesDown: storesThatAre("down"),
      // Counting visits every entity, and most readers want only the stores.
      get containers(): readonly ContainerReport[] {
        return meter.read();
      },
      get storeWork(): StoreWorkReport | undefined {
        return storeWork?.report();
      },
    };
  }

  troubleWith(container: number): string | null {
    return this.claimerOf(container)?.failures.troubleWith(container) ?? null;
  }

  /** Without waiting for the next poll. */
  lookForFreeContainers(): void {
    for (const claimer of this.claimers) claimer.lookAfter(0);
  }

  /** Lets go of the stores that have been removed from the unit. Another database may take such a one's name. */
  closeRemovedStores(): void {
    const { view, logger } = this.services;
    const { stores, removed } = view.layout;
    this.removalsAtStart ??= removed.length;
    for (const [position, { name }] of removed.entries()) {
      const claimer = this.claimers.find(({ store }) => store.name === name);
      // After an earlier removal, this broker may have been given a new database that is not registered yet.
      const isSuccessor = position < this.removalsAtStart && (stores.includes(name) || claimer?.state !== "up");
      if (claimer === undefined || isSuccessor) continue;
      logger.info({ store: name }, "A messaging store has been removed from the unit");
      this.claimers = this.claimers.filter((other) => other !== claimer);
      this.whereabouts.note(name, null);
      void claimer.stop().then(() => claimer.store.close());
    }
  }

  /** Gives up the containers that a premium namespace's reservation forbids this broker. */
  evictForbidden(): void {
    const { view, peers } = this.services;
    const forbidden = this.claimers.filter(({ store }) => !view.reservations.allows(peers.self.id, store.name));
    if (forbidden.length === 0 || this.draining) return;
    this.eviction ??= this.evacuate(forbidden, "isolation").finally(() => {
      this.eviction = null;
    });
  }

  /** Hands every container to another broker where there is one, and ends the leases. */
  async stop(): Promise<void> {
    const { runtime, timing, announce } = this.services;
    this.draining = true;
    this.storeWork?.stop();
    announce();
    await this.eviction;
    const isSettled = (): boolean => !this.claimers.some((claimer) => claimer.isBusy());
    await until(runtime.steadyClock, timing.leaseMs, isSettled);
    await this.evacuate(this.claimers, "drain");
    await Promise.all(this.claimers.map((claimer) => claimer.stop()));
  }

  private async evacuate(claimers: readonly ContainerClaimer[], reason: MoveReason): Promise<void> {
    const { view, peers } = this.services;
    const serving = new Set(claimers.flatMap((claimer) => claimer.serving()));
    if (serving.size === 0) return;
    const containers = view.placedContainers();
    const others = view.availableBrokers().filter(({ id }) => id !== peers.self.id);
    const leaving = containers.filter(({ id }) => serving.has(id));
    const destinations = planEvacuation(others, containers, leaving);
    // With no other node, every client that holds a lock is about to lose its connection.
    const keepLocks = !view.isAlone();
    const queue = serving.values();
    const work = async (): Promise<void> => {
      for (const container of queue) {
        const to = destinations.get(container);
        if (to === undefined) await this.claimerOf(container)?.release(container, keepLocks);
        else await this.handOver({ container, to, reason });
      }
    };
    await Promise.all(Array.from({ length: MOVES_AT_ONCE }, work));
  }

  private async handOver({ container, to, reason }: HandOver): Promise<void> {
    const { peers, view, logger } = this.services;
    const claimer = this.claimerOf(container);
    const isOptional = reason === "load" || reason === "spread";
    if (claimer === undefined || (isOptional && !view.availableBrokers().some(({ id }) => id === to))) return;
    if (isOptional && this.storeWork?.isMoving(container)) return;
    const load = this.meter.read().find(({ id }) => id === container)?.load ?? 0;
    if (!(await claimer.release(container, true))) return;
    const adoption: Adoption = { container, from: peers.self.id, reason, load, store: claimer.store.name };
    const adopted = await peers.call(to, ADOPT_TOPIC, adoption).catch((error: unknown) => {
      logger.warn({ container, peer: to, err: error }, "A broker did not take the container that was released for it");
      return false;
    });
    if (adopted !== true && this.mayServe(claimer)) await claimer.take(container);
  }

  private async adopt({ container, from, reason, load, store }: Adoption): Promise<boolean> {
    const claimer = this.claimerOf(container, store);
    const claim = claimer !== undefined && this.mayServe(claimer) ? await claimer.take(container) : null;
    if (claim === null) return false;
    this.meter.inherit(container, claim.epoch, load);
    this.recordArrival(claim, from, reason);
    return true;
  }

  private recordArrival(
    { container, epoch }: Claim,
    from: string,
    reason: MoveReason,
    details: Partial<Move> = {},
  ): void {
    const { peers, runtime, moved } = this.services;
    moved({ container, epoch, from, to: peers.self.id, reason, atMs: runtime.wallTimeMs(), ...details });
  }

  private mayServe({ store }: ContainerClaimer): boolean {
    return !this.draining && this.services.view.reservations.allows(this.services.peers.self.id, store.name);
  }

  private claimerOf(container: number, name = this.services.view.storeOf(container)): ContainerClaimer | undefined {
    const holder = this.claimers.find((claimer) => claimer.holds(container));
    return holder ?? this.claimers.find(({ store }) => store.name === name);
  }
}
