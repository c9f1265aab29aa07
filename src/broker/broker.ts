import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import { STEP_LIMITS, type StepLimits } from "../messaging/budget.ts";
import type {
  BrokerChannel,
  ContainerGrant,
  ContainerHost,
  ContainerUsage,
  Directory,
  FromBroker,
  ToBroker,
} from "../model/broker-port.ts";
import { FORMAT } from "../model/broker-port.ts";
import type { ContainerCounts, CountsRequest } from "../model/container-counts.ts";
import type { Router } from "../model/router.ts";
import type { CommitFollower, FollowedHost } from "../store/container-moves.ts";
import type { MessagingStore } from "../store/messaging-store.ts";
import { CommitShares } from "./commit-shares.ts";
import { Container } from "./container.ts";
import { CrashedCommands } from "./crashed-commands.ts";
import { FailedFragments } from "./failed-fragments.ts";
import { MemoryCache } from "./memory-cache.ts";
import { NamespaceSizes } from "./namespace-sizes.ts";
import type { Outgoing } from "./outgoing.ts";
import { RouterChannel } from "./router-channel.ts";
import type { BrokerServices } from "./services.ts";

const DEFAULT_CACHE_BYTES = 16 * 1024 * 1024;

export interface BrokerOptions {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly stores: ReadonlyMap<string, MessagingStore>;
  readonly directory: Directory;
  /** For transfers to other containers. */
  readonly router: Router;
  readonly onCommit?: (durationMs: number) => void;
  readonly onMishap?: BrokerServices["onMishap"];
  /** Hears how many rows each step of a container has read or written. */
  readonly onStep?: BrokerServices["onStep"];
  /** How much of the messages and their index to keep in memory. */
  readonly cacheBytes?: number | undefined;
  readonly stepLimits?: StepLimits;
  /** For entities that do not say how long to keep their history. */
  readonly defaultHistoryMs?: number | undefined;
}

/** Loads the containers that the cluster wins for this process, and connects routers to them. */
export class Broker implements ContainerHost, FollowedHost {
  readonly sizes = new NamespaceSizes();
  private readonly services: BrokerServices;
  private readonly stores: ReadonlyMap<string, MessagingStore>;
  private readonly containers = new Map<number, Container>();
  /** The load under way for each container. Dropping the container, or loading it again, calls it off. */
  private readonly loading = new Map<number, ContainerGrant>();
  private readonly channels = new Set<RouterChannel>();
  private notices: Outgoing[] = [];

  constructor(options: BrokerOptions) {
    const { runtime, logger, stores, directory, router, onCommit, onMishap, onStep, cacheBytes, stepLimits } = options;
    const cache = new MemoryCache(cacheBytes ?? DEFAULT_CACHE_BYTES);
    this.stores = stores;
    this.services = {
      runtime,
      logger,
      directory,
      router,
      cache,
      sizes: this.sizes,
      commitShares: new Map([...stores.keys()].map((name) => [name, new CommitShares(stepLimits ?? STEP_LIMITS)])),
      crashedCommands: new CrashedCommands(),
      failedFragments: new FailedFragments(),
      stepLimits: stepLimits ?? STEP_LIMITS,
      defaultHistoryMs: options.defaultHistoryMs ?? 0,
      onCommit: onCommit ?? (() => {}),
      onMishap: onMishap ?? (() => {}),
      onStep: onStep ?? (() => {}),
    };
  }

  get cachedBytes(): number {
    return this.services.cache.bytes;
  }

  connect(receive: (message: FromBroker) => void, hasRoomFor: (bytes: number) => boolean = () => true): BrokerChannel {
    const channel = new RouterChannel(receive, hasRoomFor);
    this.channels.add(channel);
    for (const [container, { epoch }] of this.containers)
      this.notify(channel, { kind: "serving", container, epoch: epoch.number, format: FORMAT });
    return {
      send: (message) => this.route(channel, message),
      close: () => {
        channel.open = false;
        this.channels.delete(channel);
        for (const demand of channel.demands.values()) demand.close();
      },
    };
  }

  async load(grant: ContainerGrant): Promise<void> {
    const { container: id, epoch } = grant.claim;
    const store = this.stores.get(grant.storeName);
    if (store === undefined) throw new Error(`This node has no messaging store named '${grant.storeName}'.`);
    this.drop(id);
    this.loading.set(id, grant);
    const scopes = await store.load(id);
    if (this.loading.get(id) !== grant) throw new Error(`Container ${id} was given up while it was loading.`);
    this.loading.delete(id);
    const container: Container = new Container(this.services, store, grant, () => this.unloaded(container));
    try {
      container.restore(scopes);
    } catch (error) {
      container.unload();
      throw error;
    }
    this.containers.set(id, container);
    this.sizes.load(id, () => container.sizes());
    for (const channel of this.channels)
      this.notify(channel, { kind: "serving", container: id, epoch, format: FORMAT });
  }

  async handOver(container: number, keepLocks: boolean): Promise<Buffer | null> {
    return (await this.containers.get(container)?.handOver(keepLocks)) ?? null;
  }

  async follow(container: number, follower: CommitFollower | null): Promise<number | null> {
    return (await this.containers.get(container)?.follow(follower)) ?? null;
  }

  drop(container: number): void {
    this.loading.delete(container);
    this.containers.get(container)?.unload();
  }

  doubtDefinitions(): void {
    for (const container of this.containers.values()) container.doubtDefinitions();
  }

  usage(): readonly ContainerUsage[] {
    return [...this.containers.values()].map((container) => container.usage());
  }

  /** Whether something that has fallen due, in one namespace or in any, is still being done. */
  hasOverdueWork(namespace?: string): boolean {
    return [...this.containers.values()].some((container) => container.hasOverdueWork(namespace));
  }

  /** Null if the container is not here. */
  counts(request: CountsRequest): ContainerCounts | null {
    return this.containers.get(request.container)?.counts(request) ?? null;
  }

  private route(channel: RouterChannel, message: ToBroker): void {
    if (!channel.open) return;
    const container = this.containers.get(message.container);
    if (container !== undefined) container.receive(channel, message);
    else if (message.kind !== "closeDemand") this.notify(channel, { kind: "notServing", container: message.container });
  }

  private unloaded(container: Container): void {
    if (this.containers.get(container.id) !== container) return;
    this.containers.delete(container.id);
    this.sizes.unload(container.id);
    for (const channel of this.channels) {
      for (const demand of channel.demands.values()) if (demand.epoch === container.epoch) demand.close();
      this.notify(channel, { kind: "notServing", container: container.id });
    }
  }

  /** Deferred, as no channel may be called from within its own call, and in order. */
  private notify(channel: RouterChannel, message: FromBroker): void {
    if (this.notices.push({ recipient: channel, message }) > 1) return;
    this.services.runtime.defer(() => {
      const { notices } = this;
      this.notices = [];
      for (const notice of notices) notice.recipient.deliver(notice.message);
    });
  }
}
