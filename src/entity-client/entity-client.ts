import type { Runtime } from "../base/runtime.ts";
import type { Catalog } from "../catalog/index.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import type { SessionWish } from "../model/access.ts";
import type { MessagingDefinition } from "../model/definitions.ts";
import { entityNotFound, RefusalError } from "../model/errors.ts";
import { retentionOf } from "../model/history.ts";
import { excerpt } from "../model/names.ts";
import { type Address, formatAddress } from "../model/paths.ts";
import type { Router } from "../model/router.ts";
import { refusalToReceive, refusalToSend } from "./access.ts";
import { CommandBatcher } from "./command-batcher.ts";
import { Fragments } from "./fragments.ts";
import { type Endpoint, MessageSource } from "./message-source.ts";
import { PendingReceives } from "./pending-receives.ts";
import { Sender } from "./sender.ts";
import { type EntityStats, gatherStats } from "./stats.ts";
import type { Throttle } from "./throttle.ts";
import { Throttles, type ThrottlesOptions } from "./throttles.ts";
import { Transaction } from "./transaction.ts";

type EntityDirectory = Pick<Catalog, "findEntity" | "findSubscription" | "cachedEntity">;

export interface EntityClientOptions {
  readonly router: Router;
  readonly catalog: EntityDirectory & ThrottlesOptions["catalog"];
  readonly runtime: Runtime;
  readonly peers: Peers;
  /** For entities that do not say how long to keep their history. */
  readonly defaultHistoryMs?: number | undefined;
}

type EntityAddress = Pick<Address, "entity" | "subscription" | "subQueue">;

/**
 * One for each gateway, shared by its fronts. It judges no rights. The senders and sources that it gives out hold
 * nothing, need no closing, and stay good until their entity is deleted, whatever happens to its settings.
 */
export class EntityClient {
  private readonly catalog: EntityDirectory;
  private readonly batcher: CommandBatcher;
  private readonly defaultHistoryMs: number;
  private readonly pending = new PendingReceives();

  constructor({ router, catalog, runtime, peers, defaultHistoryMs = 0 }: EntityClientOptions) {
    this.defaultHistoryMs = defaultHistoryMs;
    this.catalog = catalog;
    this.batcher = new CommandBatcher(router, runtime, new Throttles({ catalog, peers, clock: runtime.steadyClock }));
  }

  /** Null unless the namespace's rate is limited. Senders and sources use it by themselves. */
  throttleOf(namespace: string): Throttle | null {
    return this.batcher.throttles.of(namespace);
  }

  keepsHistory({ settings }: MessagingDefinition): boolean {
    return retentionOf(settings, this.defaultHistoryMs) > 0;
  }

  /** By the latest definition, since a sender outlives changes of it. */
  private readonly mayKeepHistory = ({ namespace, name }: MessagingDefinition): boolean => {
    const latest = this.catalog.cachedEntity(namespace, name);
    return latest === null || (latest.kind !== "relay" && this.keepsHistory(latest));
  };

  /** Refuses only what does not exist. */
  resolve(namespace: string, address: EntityAddress): Promise<Endpoint> {
    return this.resolveChecked(namespace, address, () => null);
  }

  /** `via` is the entity that messages pass through on their way to `address`. */
  async openSender(namespace: string, address: EntityAddress, via: EntityAddress | null = null): Promise<Sender> {
    if (via === null) return this.sender((await this.resolveChecked(namespace, address, refusalToSend)).definition);
    const through = await this.openSender(namespace, via);
    // A disabled destination is no reason to refuse: the message goes to the transfer dead-letter queue.
    const { definition } = await this.resolveChecked(namespace, address, (endpoint) => {
      const refusal = refusalToSend(endpoint);
      return refusal?.kind === "entityDisabled" ? null : refusal;
    });
    return new Sender(this.batcher, definition, through, this.mayKeepHistory);
  }

  /** For a receiver, which either accepts a session or does not. */
  async openSource(namespace: string, address: EntityAddress, wantsSession: SessionWish): Promise<MessageSource> {
    return this.source(await this.resolveChecked(namespace, address, (found) => refusalToReceive(found, wantsSession)));
  }

  /** Unchecked, for management requests and operators: the container refuses what is not allowed. */
  sender(definition: MessagingDefinition): Sender {
    return new Sender(this.batcher, definition, null, this.mayKeepHistory);
  }

  /** Unchecked, like `sender`. */
  source(endpoint: Endpoint): MessageSource {
    return new MessageSource(this.batcher, this.pending, endpoint);
  }

  /** `subscriptions` names those to report, or asks for all. */
  stats(definition: MessagingDefinition, subscriptions: readonly string[] | "all" = []): Promise<EntityStats> {
    return gatherStats(this.batcher, new Fragments(definition, this.batcher), subscriptions);
  }

  /** Roll it back if its client goes away or its time runs out. */
  beginTransaction({ crossEntity }: { readonly crossEntity: boolean }): Transaction {
    return new Transaction(this.batcher, crossEntity);
  }

  /** A refusal may rest on a definition that another gateway changed a moment ago, so it is given only on a second look. */
  private async resolveChecked(
    namespace: string,
    address: EntityAddress,
    judge: (endpoint: Endpoint) => RefusalError | null,
  ): Promise<Endpoint> {
    const look = async (revalidate: boolean): Promise<Endpoint | RefusalError> => {
      const endpoint = await this.find(namespace, address, revalidate);
      if (endpoint === null) return entityNotFound(excerpt(formatAddress(address.entity, address)));
      return judge(endpoint) ?? endpoint;
    };
    const first = await look(false);
    const found = first instanceof RefusalError ? await look(true) : first;
    if (found instanceof RefusalError) throw found;
    return found;
  }

  private async find(namespace: string, address: EntityAddress, revalidate: boolean): Promise<Endpoint | null> {
    const definition = await this.catalog.findEntity(namespace, address.entity, { revalidate });
    if (definition === null || definition.kind === "relay") return null;
    const source = { subscription: address.subscription, subQueue: address.subQueue };
    if (source.subscription === null) return { definition, subscription: null, source };
    if (definition.kind !== "topic") return null;
    const subscription = await this.catalog.findSubscription(definition, source.subscription, { revalidate });
    return subscription && { definition, subscription, source };
  }
}
