import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import { until } from "../base/scheduling.ts";
import { type ContainerHost, FORMAT } from "../model/broker-port.ts";
import type { Router } from "../model/router.ts";
import type { FollowedHost } from "../store/container-moves.ts";
import type { GatewayStore } from "../store/gateway-store.ts";
import type { MessagingStore } from "../store/messaging-store.ts";
import { type ClusterContext, newProcessId } from "./context.ts";
import { FORGET_NODE_TOPIC, LostNodes } from "./lost-nodes.ts";
import { Membership } from "./membership.ts";
import { HAND_OVER_TOPIC, OwnershipManager } from "./ownership/ownership-manager.ts";
import { type DialledPeer, Mesh } from "./peers/mesh.ts";
import type { Member, NodeReport } from "./peers/messages.ts";
import { PeerCalls } from "./peers/peer-calls.ts";
import type { NodeRole, Peers } from "./peers/peers.ts";
import type { PeerTransport } from "./peers/transport.ts";
import { Balancer } from "./placement/balancer.ts";
import { Reach } from "./reach.ts";
import { ContainerRouter } from "./routing/container-router.ts";
import type { ContainerStatus, Move, UnitStatus } from "./status.ts";
import { StoreOperations } from "./stores/store-operations.ts";
import { type ClusterTiming, DEFAULT_TIMING } from "./timing.ts";
import { UnitView } from "./unit-view.ts";

export interface ClusterNodeOptions {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly nodeId: string;
  readonly role: NodeRole;
  readonly gatewayStore: GatewayStore;
  /** Already known to the gateway store. A gateway needs none. */
  readonly messagingStores: readonly MessagingStore[];
  /** Null for an embedded server, which is a unit of one node. */
  readonly transport: PeerTransport | null;
  readonly timing?: Partial<ClusterTiming>;
  /** Called once for each move, on the node that gained the container. */
  readonly onMove?: (move: Move) => void;
}

/** How long a stopping node waits for its last commands, such as the releases of closed links, to be answered. */
const LAST_COMMANDS_WAIT_MS = 1_000;

/** One process's part in a scale unit: it routes to containers, and if it has a broker, owns some of them. */
export class ClusterNode {
  readonly stores: StoreOperations;
  private readonly context: ClusterContext;
  private readonly containerRouter: ContainerRouter;
  private readonly membership: Membership;
  private readonly mesh: Mesh | null;
  private readonly calls: PeerCalls;
  private readonly view: UnitView;
  private readonly reach: Reach;
  private self: Member;
  private takesClients: boolean;
  private ownership: OwnershipManager | null = null;
  private balancer: Balancer | null = null;
  private detachHost: (() => void) | null = null;
  private stopping: Promise<void> | null = null;

  constructor(private readonly options: ClusterNodeOptions) {
    const { runtime, logger, nodeId, role, transport } = options;
    this.context = { runtime, logger, timing: { ...DEFAULT_TIMING, ...options.timing } };
    this.self = {
      processId: newProcessId(nodeId, runtime),
      role,
      address: "",
      startedAtMs: runtime.wallTimeMs(),
      format: FORMAT,
    };
    this.takesClients = role !== "broker";
    this.reach = new Reach(this.context, this.self.processId);
    this.containerRouter = new ContainerRouter(
      this.context,
      (container) => this.outage(container),
      () => this.isCutOff,
    );
    this.membership = new Membership(this.context, options.gatewayStore);
    const lostNodes = new LostNodes(() => runtime.wallTimeMs());
    this.view = new UnitView(this.membership, this.containerRouter, lostNodes, () => [
      { member: this.self, report: this.report() },
      ...(this.mesh?.peers() ?? []),
    ]);
    this.mesh =
      transport &&
      new Mesh({
        ...this.context,
        transport,
        router: this.containerRouter,
        report: () => ({ ...this.report(), reaches: this.takesClients ? this.reach.brokers : [] }),
        reviewPeers: (peers) => this.reviewPeers(peers),
        answer: (topic, payload) => this.calls.answer(topic, payload),
        recentMoves: () => this.view.moves,
        learnMoves: (moves) => this.view.learnMoves(moves),
        reported: (member, report) => lostNodes.note(member, report),
        deathSuspected: () => this.ownership?.lookForFreeContainers(),
      });
    this.calls = new PeerCalls({ id: nodeId, role }, this.mesh, logger);
    this.stores = new StoreOperations(options.gatewayStore, this.membership, this.view, this.calls);
    this.calls.handle(FORGET_NODE_TOPIC, (id) => lostNodes.forget(id as string));
  }

  get router(): Router {
    return this.containerRouter;
  }

  get peers(): Peers {
    return this.calls;
  }

  /** Joins the unit. With a broker, resolves once it serves the containers that were free for it to take. */
  async start(host: (ContainerHost & FollowedHost) | null): Promise<void> {
    if (host !== null) {
      this.ownership = this.createOwnership(host);
      this.detachHost = this.containerRouter.attach(this.options.nodeId, host);
    }
    if (this.mesh === null) await this.membership.readContainers();
    else await this.join(this.mesh, host);
    await this.ownership?.start();
    if (this.mesh !== null && host !== null) this.startBalancing();
    // The router hears of each container a moment after it has loaded.
    await new Promise<void>((resolve) => this.context.runtime.defer(resolve));
  }

  /** Moves this broker's containers to others, with their locks, and then leaves the unit. */
  stop(): Promise<void> {
    this.stopTakingClients();
    this.stopping ??= this.leave();
    return this.stopping;
  }

  /** Other gateways no longer count on this one to take their clients. */
  stopTakingClients(): void {
    this.takesClients = false;
  }

  /** Whether another gateway would serve this one's clients better. */
  get isCutOff(): boolean {
    return this.reach.isCutOff;
  }

  onCutOffChange(listener: () => void): void {
    this.reach.onChange(listener);
  }

  /**
   * Embedded: every container is served. A broker: it can use a messaging store, or waits to upgrade one. A gateway: it
   * reaches some container, and is not cut off.
   */
  isHealthy(): boolean {
    if (this.stopping !== null) return false;
    if (this.options.role === "broker")
      return this.report().storesUp.length > 0 || this.ownership?.isStandingBy === true;
    const served = this.membership.containers.map(({ id }) => this.containerRouter.isServing(id));
    if (this.mesh === null) return served.includes(true) && !served.includes(false);
    return served.includes(true) && !this.isCutOff;
  }

  /** Needs no database, so it answers during any outage. */
  status(): UnitStatus {
    const detours = this.mesh?.detours() ?? [];
    return { ...this.view.status(), ...(detours.length > 0 && { detours }) };
  }

  /** A node of version 1 refuses, and remembers none anyway. */
  async forgetNode(id: string): Promise<void> {
    await Promise.allSettled(this.calls.nodes().map((node) => this.calls.call(node.id, FORGET_NODE_TOPIC, id)));
  }

  containerOwners(): ReadonlyArray<Pick<ContainerStatus, "id" | "owner">> {
    return this.membership.containers.map(({ id }) => ({ id, owner: this.containerRouter.ownership(id).owner }));
  }

  containerLoads(): readonly ContainerStatus[] {
    return this.view.containers();
  }

  private createOwnership(host: ContainerHost & FollowedHost): OwnershipManager {
    const announce = (): void => this.mesh?.announce();
    const moved = (move: Move): void => {
      this.context.logger.info({ ...move }, "A container moved here");
      this.view.learnMoves([move]);
      this.mesh?.broadcast({ kind: "moves", moves: [move] });
      // A report counts every entity, and a failover brings many containers at once. The next heartbeat tells of them.
      if (move.reason !== "failover") announce();
      this.options.onMove?.(move);
    };
    const { context, self, calls, view } = this;
    const seemsDead = (processId: string): boolean => this.mesh?.seemsDead(processId) ?? false;
    const layouts = this.options.gatewayStore.layout;
    const services = { ...context, processId: self.processId, peers: calls, view, layouts, announce, moved, seemsDead };
    return new OwnershipManager(services, this.options.messagingStores, host);
  }

  private async join(mesh: Mesh, host: ContainerHost | null): Promise<void> {
    this.self = await mesh.listen(await this.membership.peerKey(), this.self, host);
    await this.membership.join(this.self, (members) => {
      mesh.setRegistered(members);
      this.ownership?.closeRemovedStores();
      this.ownership?.evictForbidden();
    });
    await mesh.firstContact();
  }

  private startBalancing(): void {
    if (this.stopping !== null) return;
    const { registry } = this.options.gatewayStore;
    this.balancer = new Balancer(this.context, registry, this.self.processId, this.view, (move) =>
      this.peers.call(move.from, HAND_OVER_TOPIC, move),
    );
    this.balancer.start();
  }

  private async leave(): Promise<void> {
    const { steadyClock } = this.context.runtime;
    await until(steadyClock, LAST_COMMANDS_WAIT_MS, () => this.containerRouter.pendingCommands === 0);
    await Promise.all([this.balancer?.stop(), this.ownership?.stop()]);
    this.mesh?.announce();
    this.containerRouter.stop();
    this.detachHost?.();
    await this.membership.leave();
    await this.mesh?.stop();
  }

  private reviewPeers(peers: readonly DialledPeer[]): void {
    if (this.options.role === "broker" || this.stopping !== null) return;
    this.reach.review(peers, this.report().containers.length > 0);
  }

  private report(): NodeReport {
    return (
      this.ownership?.report() ?? { draining: this.stopping !== null, storesUp: [], storesDown: [], containers: [] }
    );
  }

  private outage(container: number): string | null {
    const store = this.view.storeOf(container);
    if (store !== null && this.view.storesDown().has(store)) {
      return `The messaging store '${store}', which holds this entity, is down. Try again shortly.`;
    }
    if (this.view.copyFaults().some((fault) => fault.container === container && fault.kind === "missing"))
      return `The messaging store '${store}' has gone back to before this entity moved there. See busway status.`;
    return this.mesh === null ? (this.ownership?.troubleWith(container) ?? null) : null;
  }
}
