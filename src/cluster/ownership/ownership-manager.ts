import { until } from "../../base/scheduling.ts";
import type { Claim, ContainerHost } from "../../model/broker-port.ts";
import type { MessagingStore } from "../../store/messaging-store.ts";
import { type ClusterContext, nodeIdOf } from "../context.ts";
import type { ContainerReport, NodeReport } from "../peers/messages.ts";
import type { Peers } from "../peers/peers.ts";
import { LoadMeter } from "../placement/load-meter.ts";
import { planEvacuation } from "../placement/plan.ts";
import type { Move, MoveReason } from "../status.ts";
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
}

export interface OwnershipServices extends ClusterContext {
  readonly processId: string;
  readonly peers: Peers;
  readonly view: UnitView;
  /** This node's report has changed in a way that others should hear at once. */
  announce(): void;
  moved(move: Move): void;
  seemsDead(processId: string): boolean;
}

/** Looks after all the containers of the broker in this process, and moves them when it is asked to or must. */
export class OwnershipManager {
  private readonly claimers: readonly ContainerClaimer[];
  private readonly meter: LoadMeter;
  private draining = false;
  private eviction: Promise<void> | null = null;

  constructor(
    private readonly services: OwnershipServices,
    stores: readonly MessagingStore[],
    host: ContainerHost,
  ) {
    const { processId, peers, view, announce, seemsDead } = services;
    const unit: ClaimerUnit = {
      processId,
      containersIn: (store) => view.containersIn(store),
      candidates: (store) =>
        view.availableBrokers().flatMap((broker) => (broker.stores.includes(store) ? broker.processId : [])),
      tookOver: (claim, previousOwner) => this.recordArrival(claim, nodeIdOf(previousOwner), "failover"),
      storeStateChanged: announce,
      hasEarlierBroker: () => view.hasEarlierBroker(),
      seemsDead,
    };
    this.claimers = stores.map((store) => new ContainerClaimer(services, store, host, unit));
    this.meter = new LoadMeter(services, host);
    peers.handle(HAND_OVER_TOPIC, (payload) => this.handOver(payload as HandOver));
    peers.handle(ADOPT_TOPIC, (payload) => this.adopt(payload as Adoption));
  }

  get isStandingBy(): boolean {
    return this.claimers.some(({ state }) => state === "standingBy");
  }

  async start(): Promise<void> {
    await Promise.all(this.claimers.map((claimer) => claimer.start()));
  }

  report(): NodeReport {
    const { meter } = this;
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
    };
  }

  troubleWith(container: number): string | null {
    return this.claimerOf(container)?.troubleWith(container) ?? null;
  }

  /** Without waiting for the next poll. */
  lookForFreeContainers(): void {
    for (const claimer of this.claimers) claimer.lookAfter(0);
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
    const load = this.meter.read().find(({ id }) => id === container)?.load ?? 0;
    if (!(await claimer.release(container, true))) return;
    const adoption: Adoption = { container, from: peers.self.id, reason, load };
    const adopted = await peers.call(to, ADOPT_TOPIC, adoption).catch((error: unknown) => {
      logger.warn({ container, peer: to, err: error }, "A broker did not take the container that was released for it");
      return false;
    });
    if (adopted !== true && this.mayServe(claimer)) await claimer.take(container);
  }

  private async adopt({ container, from, reason, load }: Adoption): Promise<boolean> {
    const claimer = this.claimerOf(container);
    const claim = claimer !== undefined && this.mayServe(claimer) ? await claimer.take(container) : null;
    if (claim === null) return false;
    this.meter.inherit(container, claim.epoch, load);
    this.recordArrival(claim, from, reason);
    return true;
  }

  private recordArrival({ container, epoch }: Claim, from: string, reason: MoveReason): void {
    const { peers, runtime, moved } = this.services;
    moved({ container, epoch, from, to: peers.self.id, reason, atMs: runtime.wallTimeMs() });
  }

  private mayServe({ store }: ContainerClaimer): boolean {
    return !this.draining && this.services.view.reservations.allows(this.services.peers.self.id, store.name);
  }

  private claimerOf(container: number): ContainerClaimer | undefined {
    const name = this.services.view.storeOf(container);
    return this.claimers.find(({ store }) => store.name === name);
  }
}
