import type { Timer } from "../base/runtime.ts";
import { type Attempt, ownAttempt } from "../model/audit.ts";
import {
  type EntityDefinition,
  type MessagingDefinition,
  nameKey,
  type SubscriptionDefinition,
} from "../model/definitions.ts";
import { LIMITS } from "../model/limits.ts";
import { deletesItselfOnIdle } from "../model/settings.ts";
import type { CatalogContext } from "./context.ts";
import type { Entities } from "./entities.ts";
import type { Subscriptions } from "./subscriptions.ts";

/** After a change or a failure. Well under the five minutes that anything must be idle for. */
const LOOK_AGAIN_MS = 30_000;

const NEVER = Number.POSITIVE_INFINITY;

interface Definitions {
  readonly entities: Entities;
  readonly subscriptions: Subscriptions;
  audited<T>(attempt: Attempt, work: (definitions: Definitions) => Promise<T>): Promise<T>;
}

interface IdleCheck {
  readonly namespace: string;
  readonly version: number;
  /** By its namespace's clock. */
  readonly dueAtMs: number;
}

/**
 * Deletes what has been idle for its AutoDeleteOnIdle. Use only postpones that moment, so an entity is not asked
 * again before the soonest that it could come. While nothing asks for this, there is no timer.
 */
export class AutoDelete {
  /** By entity id. */
  private idleChecks = new Map<string, IdleCheck>();
  private next: { readonly atMs: number; readonly timer: Timer } | null = null;
  private sweeping: Promise<void> = Promise.resolve();
  private stopped = false;

  constructor(
    private readonly context: CatalogContext,
    private readonly catalog: Definitions,
  ) {}

  start(): void {
    this.context.cache.onChange((change) => {
      if (change.kind === "entity" && !change.deleted) this.wakeBy(this.nowMs() + LOOK_AGAIN_MS);
    });
    this.wakeBy(this.nowMs() + LOOK_AGAIN_MS);
  }

  stop(): void {
    this.stopped = true;
    this.next?.timer.cancel();
  }

  private nowMs(): number {
    return this.context.runtime.messageClock.nowMs();
  }

  private wakeBy(atMs: number): void {
    if (this.stopped || atMs >= (this.next?.atMs ?? NEVER)) return;
    this.next?.timer.cancel();
    const timer = this.context.runtime.namespaceClocks.sleep(Math.max(atMs - this.nowMs(), 0), () => {
      this.next = null;
      this.sweeping = this.sweeping.then(() => this.sweep());
    });
    this.next = { atMs, timer };
  }

  private async sweep(): Promise<void> {
    const entities = await this.context.store.definitions.listAutoDeleting().catch(() => null);
    if (entities === null) return this.wakeBy(this.nowMs() + LOOK_AGAIN_MS);
    const idleChecks = new Map<string, IdleCheck>();
    const clocks = this.context.runtime.namespaceClocks;
    for (const entity of entities) {
      if (this.stopped) return;
      const known = this.idleChecks.get(entity.id);
      const stands = known?.version === entity.version && known.dueAtMs > clocks.nowMs(entity.namespace);
      const dueAtMs = stands ? known.dueAtMs : await this.visit(entity).catch((error) => this.postpone(entity, error));
      idleChecks.set(entity.id, { namespace: entity.namespace, version: entity.version, dueAtMs });
    }
    this.idleChecks = idleChecks;
    let soonestMs = NEVER;
    for (const { namespace, dueAtMs } of idleChecks.values())
      soonestMs = Math.min(soonestMs, dueAtMs - clocks.leadOf(namespace));
    this.wakeBy(soonestMs);
  }

  private postpone(entity: EntityDefinition, error: unknown): number {
    this.context.logger.debug({ entity: entity.name, err: error }, "cannot tell whether an entity is idle");
    return this.context.runtime.namespaceClocks.nowMs(entity.namespace) + LOOK_AGAIN_MS;
  }

  /** Deletes what is due, and says when the rest may be. A change meanwhile saves the entity and brings a new sweep. */
  private async visit(entity: EntityDefinition): Promise<number> {
    if (entity.kind === "relay") return NEVER;
    const { owners, cache, logger } = this.context;
    const { namespace, name } = entity;
    const attempt = ownAttempt("auto-delete", "deleteEntity", cache.findNamespace(namespace), name);
    const everyPage = { skip: 0, top: LIMITS.subscriptionsPerTopic };
    const subscriptions = (
      entity.kind === "topic" ? await this.catalog.subscriptions.list(entity, everyPage) : []
    ).filter(({ settings }) => deletesItselfOnIdle(settings));
    // Read before the figures are, so that nothing is judged by a time at which it may have been in use.
    const nowMs = this.context.runtime.namespaceClocks.nowMs(namespace);
    const fragments = await owners.stats(
      entity,
      subscriptions.map((subscription) => subscription.name),
    );

    const entityDueAtMs = dueAt(
      entity,
      fragments.map((fragment) => fragment.idleSinceMs),
    );
    if (entityDueAtMs <= nowMs) {
      if (await this.catalog.audited(attempt, ({ entities }) => entities.deleteIfUnchanged(entity)))
        logger.info({ namespace, name }, "deleted an idle entity");
      return NEVER;
    }
    if (entity.kind === "queue") return entityDueAtMs;

    const statsByName = fragments.map((fragment) => new Map(fragment.subscriptions));
    const dueAtMs = (subscription: SubscriptionDefinition): number =>
      dueAt(
        subscription,
        statsByName.map((stats) => stats.get(nameKey(subscription.name))?.idleSinceMs ?? nowMs),
      );
    const idle = subscriptions.filter((subscription) => dueAtMs(subscription) <= nowMs);
    if (idle.length === 0) return Math.min(entityDueAtMs, ...subscriptions.map(dueAtMs));
    if (await this.catalog.audited(attempt, (catalog) => catalog.subscriptions.deleteIfUnchanged(entity, idle))) {
      logger.info({ namespace, name, subscriptions: idle.map((each) => each.name) }, "deleted idle subscriptions");
    }
    return nowMs + LOOK_AGAIN_MS;
  }
}

function dueAt(
  { settings, updatedAtMs }: MessagingDefinition | SubscriptionDefinition,
  idleSinceMsByFragment: readonly number[],
): number {
  if (!deletesItselfOnIdle(settings)) return NEVER;
  return Math.max(updatedAtMs, ...idleSinceMsByFragment) + settings.autoDeleteOnIdleMs;
}
