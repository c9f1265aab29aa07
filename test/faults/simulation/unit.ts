import type { LogFields, Logger } from "../../../src/base/logger.ts";
import { Broker } from "../../../src/broker/broker.ts";
import { Catalog } from "../../../src/catalog/index.ts";
import { ClusterNode } from "../../../src/cluster/node.ts";
import type { NodeRole } from "../../../src/cluster/peers/peers.ts";
import type { ContainerRouter } from "../../../src/cluster/routing/container-router.ts";
import { EntityClient } from "../../../src/entity-client/index.ts";
import { STEP_LIMITS } from "../../../src/messaging/budget.ts";
import { DEFAULT_NAMESPACE } from "../../../src/model/definitions.ts";
import { RefusalError } from "../../../src/model/errors.ts";
import { checkRule, newInRule } from "../../../src/rules/index.ts";
import { followSizeLimits } from "../../../src/server/size-limits.ts";
import type { Dice } from "../workload/dice.ts";
import type { EntityPlan, Scenario } from "../workload/scenarios.ts";
import { EpochWatch } from "./epoch-watch.ts";
import { SimulatedFront } from "./front.ts";
import { MemoryStore } from "./memory-store.ts";
import { InjectedFault, Network } from "./network.ts";
import { type Scheduler, SimulatedProcess } from "./scheduler.ts";
import { StepWatch, TINY_STEPS } from "./step-watch.ts";
import { MoveWatch } from "./store-moves.ts";
import { DatabaseServer, GatewayDatabase, type LeaseConnection, remoteMessagingStore } from "./stores.ts";

/** The lease is the default one. Deadlines are shortened, so that a short run meets them, and polls are thinned. */
const TIMING = {
  claimPollMs: 500,
  membershipPollMs: 2_000,
  ownerWaitMs: 3_500,
  commandDeadlineMs: 5_000,
  callTimeoutMs: 4_000,
  calmAfterOutageMs: 1_000,
  keepOldCopyMs: 500,
};
const GRACE_MS = 10_000;
/** Errors of the product's own that an injected fault explains. */
const EXPECTED_ERRORS =
  /^No answer came within|^It was silent for a lease|given up while it was loading|^The copy was discarded/;

/** A node that has started: the parts that a real server wires together, without its listener. */
export interface Life {
  readonly process: SimulatedProcess;
  readonly catalog: Catalog;
  readonly node: ClusterNode;
  readonly entities: EntityClient;
  readonly front: SimulatedFront;
}

export class SimulatedNode {
  process!: SimulatedProcess;
  /** Null while it is down, starting or stopping. */
  life: Life | null = null;
  private front = new SimulatedFront();
  private leaseConnections: LeaseConnection[] = [];

  constructor(
    private readonly unit: SimulatedUnit,
    readonly name: string,
    readonly role: NodeRole,
  ) {}

  /** Tries until it has started, as a supervisor would. */
  async start() {
    const { scheduler, dice, clockErrorMs } = this.unit;
    const process = new SimulatedProcess(this.name, scheduler, dice, dice.whole(-clockErrorMs, clockErrorMs));
    this.process = process;
    if (this.unit.leadMs > 0) process.namespaceClocks.raiseLead(DEFAULT_NAMESPACE, this.unit.leadMs);
    this.front = new SimulatedFront();
    this.leaseConnections = [];
    try {
      this.life = await this.boot(process);
    } catch (error) {
      this.unit.noteError(this.name, error);
      this.crash(true);
      await this.unit.scheduler.sleep(500);
      await this.start();
    }
  }

  /** A killed process has its connections reset. A lost machine just falls silent. */
  crash(resetsConnections: boolean) {
    this.life = null;
    this.process.hasEnded = true;
    if (resetsConnections) this.resetConnections();
    this.front.endConnections();
  }

  /** To other nodes and to the stores. */
  resetConnections() {
    this.unit.network.cut(this.name);
    for (const connection of this.leaseConnections) connection.reset();
  }

  /** Its connections end with the process. */
  async stop() {
    const { node } = this.life!;
    this.life = null;
    await this.leaveUnit(node);
  }

  /** Sends its clients away first, as a server does. Gives the time at which their connections had ended. */
  async stopPolitely(noticeMs: number) {
    const { node, process, front } = this.life!;
    this.life = null;
    const parts = { clock: process.steadyClock, logger: this.unit.loggerFor(this.name), node };
    await new Promise((resolve) => process.defer(() => resolve(front.leave(parts, { noticeMs, graceMs: GRACE_MS }))));
    const leftAtMs = this.unit.scheduler.tick();
    await this.leaveUnit(node);
    return leftAtMs;
  }

  private async leaveUnit(node: ClusterNode) {
    await new Promise((resolve) => this.process.defer(() => resolve(node.stop())));
    this.crash(false);
  }

  private async boot(process: SimulatedProcess): Promise<Life> {
    const { unit, name: nodeId, role, front } = this;
    const common = { runtime: process, logger: unit.loggerFor(nodeId) };
    const gatewayStore = unit.gatewayDatabase.storeFor(unit.gatewayServer, process);
    const messagingStores =
      role === "gateway"
        ? []
        : unit.stores.map((each) => remoteMessagingStore(...each, process, unit, this.leaseConnections));
    const catalog = await Catalog.open({ ...common, store: gatewayStore, checkRule, newInRule });
    const transport = unit.network.transportFor(process);
    const node = new ClusterNode({ ...common, nodeId, role, gatewayStore, messagingStores, transport, timing: TIMING });
    const { router } = node;
    const stores = new Map(messagingStores.map((store) => [store.name, store]));
    const cacheBytes = unit.dice.pick([0, 4_000, 1_000_000]);
    const steps = {
      defaultHistoryMs: unit.defaultHistoryMs,
      stepLimits: unit.watch.limits,
      onStep: unit.watch.stepEnded.bind(unit.watch),
    };
    catalog.connect(node);
    const broker =
      role === "gateway" ? null : new Broker({ ...common, stores, directory: catalog, router, cacheBytes, ...steps });
    if (broker !== null) followSizeLimits(broker.sizes, catalog, node.peers, process);
    if (broker !== null) unit.epochs.watch(broker);
    await node.start(broker);
    return {
      process,
      catalog,
      node,
      front,
      entities: new EntityClient({ router, catalog, runtime: process, peers: node.peers }),
    };
  }
}

/** A scale unit of two messaging stores and a few nodes, in a shape that the seed chooses. */
export class SimulatedUnit {
  readonly network: Network;
  readonly gatewayDatabase: GatewayDatabase;
  readonly gatewayServer: DatabaseServer;
  readonly stores: ReadonlyArray<readonly [MemoryStore, DatabaseServer]>;
  readonly nodes: readonly SimulatedNode[];
  readonly watch: StepWatch;
  readonly epochs = new EpochWatch();
  readonly moves = new MoveWatch(this);
  /** No node's clock is further from the truth. */
  readonly clockErrorMs: number;
  /** The entities that clients send to. */
  entrances: readonly EntityPlan[] = [];
  /** How far the default namespace's clock has skipped ahead. */
  leadMs = 0;
  /** What nodes logged that no injected fault explains. */
  readonly errors: string[] = [];

  constructor(
    readonly scheduler: Scheduler,
    readonly dice: Dice,
    readonly trace: (line: string) => void,
    readonly defaultHistoryMs = 0,
  ) {
    this.watch = new StepWatch(dice.pick([TINY_STEPS, TINY_STEPS, STEP_LIMITS]));
    this.clockErrorMs = dice.pick([0, 0, 300, 2_000]);
    this.network = new Network(scheduler, dice, dice.pick([1, 10, 60]));
    const server = (name: string) => new DatabaseServer(name, scheduler, this.network, dice);
    this.gatewayDatabase = new GatewayDatabase(scheduler);
    this.gatewayServer = server("gateway-store");
    this.stores = ["store-1", "store-2"].map((name) => [new MemoryStore(name, () => scheduler.nowMs), server(name)]);
    const roles = dice.pick<NodeRole[]>([
      ["gateway", "gateway", "broker", "broker"],
      ["gateway", "all", "broker"],
      ["all", "all", "all"],
      ["all", "all"],
    ]);
    this.nodes = roles.map((role, index) => new SimulatedNode(this, `${role}-${index + 1}`, role));
  }

  get gateways() {
    return this.nodes.filter(({ role }) => role !== "broker");
  }

  get brokers() {
    return this.nodes.filter(({ role }) => role !== "gateway");
  }

  async start({ entities, producers }: Scenario) {
    this.entrances = entities.filter(({ name }) => producers.some(({ entity }) => entity === name));
    const installer = new SimulatedProcess("installer", this.scheduler, this.dice);
    const store = this.gatewayDatabase.storeFor(this.gatewayServer, installer);
    const containers = entities.some(({ settings }) => settings.enablePartitioning) ? 8 : this.dice.whole(1, 3);
    for (const [{ name }] of this.stores) await store.addMessagingStore(name, name, containers);
    await Promise.all(this.nodes.map((node) => node.start()));
    const { catalog } = this.nodes[0]!.life!;
    for (const { kind, name, settings, subscriptions } of entities) {
      await catalog.entities.create(DEFAULT_NAMESPACE, kind, name, settings);
      for (const [subscription, own] of subscriptions) {
        await catalog.subscriptions.create({ namespace: DEFAULT_NAMESPACE, topic: name, subscription }, own);
      }
    }
  }

  /** Moves the default namespace's clock on every node, as development mode can. */
  skipAhead(durationMs: number) {
    this.leadMs += durationMs;
    for (const { process } of this.nodes)
      process.defer(() => process.namespaceClocks.raiseLead(DEFAULT_NAMESPACE, this.leadMs));
  }

  /** Once all is consumed or deleted, nothing of it may stay on disk. A deletion that was missed is found within a minute. */
  async checkNothingIsLeft() {
    const leftovers = () => this.stores.flatMap(([store]) => store.leftovers());
    for (let seconds = 0; seconds < 70 && leftovers().length > 0; seconds++) await this.scheduler.sleep(1_000);
    if (leftovers().length > 0) this.errors.push(`These fragments have left data behind: ${leftovers()}`);
  }

  /** That of the epoch which a node now follows. */
  lockEpochOf({ node }: Life, container: number) {
    const { epoch } = (node.router as ContainerRouter).ownership(container);
    return EpochWatch.nameOf({ container, epoch });
  }

  noteError(nodeId: string, error: unknown) {
    if (!(error instanceof Error) || error instanceof InjectedFault || error instanceof RefusalError) return;
    if (!EXPECTED_ERRORS.test(error.message)) this.errors.push(`${nodeId}: ${error.stack}`);
  }

  loggerFor(nodeId: string): Logger {
    const log = ({ err, ...fields }: LogFields, message: string) => {
      this.noteError(nodeId, err);
      if (/set aside|gone back/.test(message)) this.errors.push(`${nodeId}: ${message} ${JSON.stringify(fields)}`);
      this.trace(`${nodeId}: ${message} ${JSON.stringify(fields)}`);
    };
    return { debug: ({ err }) => this.noteError(nodeId, err), info: log, warn: log, error: log };
  }
}
