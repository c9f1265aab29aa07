import { FORMAT } from "../model/broker-port.ts";
import type { StoreLayout } from "../store/gateway-store.ts";
import { nodeIdOf } from "./context.ts";
import type { LostNodes } from "./lost-nodes.ts";
import type { Membership } from "./membership.ts";
import type { Peer } from "./peers/mesh.ts";
import type { StoreWorkReport } from "./peers/messages.ts";
import { type PlacedBroker, type PlacedContainer, totalLoad } from "./placement/plan.ts";
import type { Reservations } from "./placement/reservations.ts";
import type { ContainerRouter } from "./routing/container-router.ts";
import type { ContainerStatus, CopyFault, Move, NodeStatus, StoreMove, StoreStatus, UnitStatus } from "./status.ts";

const REMEMBERED_MOVES = 100;

export interface AvailableBroker extends PlacedBroker {
  readonly processId: string;
}

/** The unit as one node sees it, put together from heartbeats, routes and the gateway store's last word. */
export class UnitView {
  moves: readonly Move[] = [];

  constructor(
    private readonly membership: Membership,
    private readonly router: ContainerRouter,
    private readonly lostNodes: LostNodes,
    /** This node and all others. */
    private readonly nodes: () => readonly Peer[],
  ) {}

  get reservations(): Reservations {
    return this.membership.reservations;
  }

  get layout(): StoreLayout {
    return this.membership.layout;
  }

  storeOf(container: number): string | null {
    return this.membership.containers.find(({ id }) => id === container)?.store ?? null;
  }

  learnMoves(moves: readonly Move[]): void {
    const byKey = new Map([...this.moves, ...moves].map((move) => [`${move.container}.${move.epoch}`, move]));
    this.moves = [...byKey.values()].sort((a, b) => a.atMs - b.atMs).slice(-REMEMBERED_MOVES);
  }

  /** The brokers that can take containers now, in the same order on every node. */
  availableBrokers(): AvailableBroker[] {
    return this.nodes()
      .flatMap(({ member: { processId, role }, report }) => {
        if (role === "gateway" || report === null || report.draining) return [];
        const id = nodeIdOf(processId);
        return [{ id, processId, stores: report.storesUp.filter((store) => this.reservations.allows(id, store)) }];
      })
      .sort((a, b) => (a.processId < b.processId ? -1 : 1));
  }

  /** The ids of the brokers that have a lease on a store, whether or not they may serve it, in the same order everywhere. */
  brokersWith(store: string): string[] {
    return this.nodes()
      .filter(({ report }) => report?.draining === false && report.storesUp.includes(store))
      .map(({ member }) => nodeIdOf(member.processId))
      .sort();
  }

  /** The ids of the brokers that find a fault with a container's copies. */
  brokersThatFind(container: number): string[] {
    return this.nodes()
      .filter(({ report }) => report?.storeWork?.faults.some((fault) => fault.container === container))
      .map(({ member }) => nodeIdOf(member.processId));
  }

  storeMoves({ containers, targets }: StoreLayout = this.layout): StoreMove[] {
    const progress = this.storeWork().flatMap(({ moves }) => moves);
    return containers.flatMap(({ id: container, store: from }) => {
      const { copiedBytes = null, trouble = null } = progress.find((move) => move.container === container) ?? {};
      const to = targets[container] ?? from;
      return to === from ? [] : { container, from, to, copiedBytes, trouble };
    });
  }

  copyFaults(): CopyFault[] {
    const faults = this.storeWork().flatMap((work) => work.faults);
    return [...new Map(faults.map((fault) => [`${fault.container}.${fault.store}`, fault])).values()];
  }

  /** Whether the unit has no other node, not even one that cannot be heard. */
  isAlone(): boolean {
    return this.nodes().length === 1;
  }

  /** Whether a broker that cannot read this release's format is up, and means to go on serving. */
  hasEarlierBroker(): boolean {
    return this.nodes().some(
      ({ member: { role, format = 1 }, report }) => role !== "gateway" && format < FORMAT && report?.draining === false,
    );
  }

  /** The stores that some broker has found down and that none can use. A store with no broker is not one of them. */
  storesDown(): Set<string> {
    const reports = this.nodes().flatMap(({ report }) => report ?? []);
    const up = new Set(reports.flatMap((report) => report.storesUp));
    return new Set(reports.flatMap((report) => report.storesDown).filter((store) => !up.has(store)));
  }

  containers(): ContainerStatus[] {
    const reports = new Map(
      this.nodes()
        .flatMap(({ report }) => report?.containers ?? [])
        .map((report) => [report.id, report]),
    );
    return this.membership.containers.map(({ id, store }) => {
      const { load = 0, entities = 0, waitingMessages = 0, setAside = [] } = reports.get(id) ?? {};
      return { id, store, ...this.router.ownership(id), load, entities, waitingMessages, setAside };
    });
  }

  placedContainers(): PlacedContainer[] {
    return this.containers().flatMap(({ id, store, owner, load }) =>
      owner === null ? [] : { id, store, owner, load },
    );
  }

  status(): UnitStatus {
    const containers = this.containers();
    const nodes = this.nodeStatuses(containers);
    const heard = new Set(nodes.flatMap(({ id, state }) => (state === "unreachable" ? [] : id)));
    return {
      nodes,
      lostNodes: this.lostNodes.except(heard),
      gatewayStore: this.membership.isStoreDown ? "down" : "up",
      stores: this.storeStatuses(containers),
      containers,
      moves: this.moves,
      storeMoves: this.storeMoves(),
      copyFaults: this.copyFaults(),
    };
  }

  private storeWork(): StoreWorkReport[] {
    return this.nodes().flatMap(({ report }) => report?.storeWork ?? []);
  }

  private nodeStatuses(containers: readonly ContainerStatus[]): NodeStatus[] {
    const statuses = new Map<string, NodeStatus>();
    for (const { member, report } of this.nodes()) {
      const id = nodeIdOf(member.processId);
      // A node that has started again is registered twice for a few seconds.
      if (report === null && statuses.has(id)) continue;
      const owned = containers.filter(({ owner }) => owner === id);
      const liveState = report?.draining ? "draining" : "up";
      statuses.set(id, {
        id,
        role: member.role,
        state: report === null ? "unreachable" : liveState,
        address: member.address === "" ? null : member.address,
        startedAtMs: member.startedAtMs,
        format: member.format ?? 1,
        containers: owned.length,
        load: totalLoad(owned),
        reservedFor: this.reservations.ofBroker(id),
      });
    }
    return [...statuses.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  private storeStatuses(containers: readonly ContainerStatus[]): StoreStatus[] {
    const up = new Set(this.nodes().flatMap(({ report }) => report?.storesUp ?? []));
    const down = this.storesDown();
    const work = this.storeWork();
    return this.layout.stores.map((name) => {
      const held = containers.filter(({ store }) => store === name);
      const unusedState = down.has(name) ? "down" : "unknown";
      return {
        name,
        state: up.has(name) ? "up" : unusedState,
        containers: held.length,
        load: totalLoad(held),
        reservedFor: this.reservations.ofStore(name),
        draining: this.layout.draining.includes(name),
        oldCopies: Math.max(0, ...work.map(({ oldCopies }) => oldCopies.filter((store) => store === name).length)),
      };
    });
  }
}
