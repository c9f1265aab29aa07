import type { QueueSettings, SubscriptionSettings } from "../../../src/model/setting-table.ts";
import type { Place } from "../checker/history.ts";

export const LOCK_DURATION_MS = 5_000;
const RETRY_DELAY_MS = 800;
const TIME_TO_LIVE_MS = 1_500;

export interface EntityPlan {
  readonly kind: "queue" | "topic";
  readonly name: string;
  readonly settings: Partial<QueueSettings>;
  readonly subscriptions: ReadonlyArray<readonly [name: string, settings: Partial<SubscriptionSettings>]>;
}

export interface ProducerPlan {
  readonly entity: string;
  readonly destinations: readonly string[];
  /** "keyless" messages spread over fragments, and so keep no order. "repeats" sends each message again.
   * "bursts" are batches that expire together. "large" has some messages that are stored over several commits. */
  readonly style: "ordered" | "keyless" | "sessions" | "scheduled" | "repeats" | "imported" | "bursts" | "large";
}

export interface PlacePlan extends Place {
  readonly hasSessions?: boolean;
  /** An operator deletes, dead-letters, resubmits and hurries its messages. */
  readonly isOperated?: boolean;
  readonly isPurged?: boolean;
  /** Some messages are deferred, and then received by their numbers. */
  readonly isDeferring?: boolean;
  /** Each message is completed in a transaction that sends others. */
  readonly feeds?: Omit<ProducerPlan, "style">;
}

export interface Scenario {
  /** Targets before the entities that feed them. */
  readonly entities: readonly EntityPlan[];
  readonly producers: readonly ProducerPlan[];
  readonly places: readonly PlacePlan[];
}

const RECEIVING = { lockDurationMs: LOCK_DURATION_MS, maxDeliveryCount: 4 };

function queue(name: string, settings: Partial<QueueSettings> = {}): EntityPlan {
  return { kind: "queue", name, settings: { ...RECEIVING, ...settings }, subscriptions: [] };
}

function topic(name: string, subscriptions: Record<string, Partial<SubscriptionSettings>>): EntityPlan {
  const entries = Object.entries(subscriptions).map(([key, own]) => [key, { ...RECEIVING, ...own }] as const);
  return { kind: "topic", name, settings: {}, subscriptions: entries };
}

function oneQueue(entity: EntityPlan, styles: ProducerPlan["style"][], place: Partial<PlacePlan> = {}): Scenario {
  return {
    entities: [entity],
    producers: styles.map((style) => ({ entity: entity.name, destinations: [entity.name], style })),
    places: [{ path: entity.name, ...place }],
  };
}

const retryBackoff = { initialDelayMs: RETRY_DELAY_MS, multiplier: 2, maxDelayMs: 2 * RETRY_DELAY_MS };
const NEWS = ["news/Subscriptions/plain", "news/Subscriptions/sessions"] as const;

export const SCENARIOS = {
  queue: oneQueue(queue("plain"), ["ordered", "ordered"]),
  operator: oneQueue(queue("operated", { retryBackoff }), ["ordered", "scheduled", "imported"], {
    isOperated: true,
    retryDelayMs: RETRY_DELAY_MS,
  }),
  purge: oneQueue(queue("purged"), ["ordered"], { isPurged: true }),
  receiveAndDelete: oneQueue(queue("once"), ["ordered"], { atMostOnce: true }),
  duplicates: oneQueue(queue("unique", { requiresDuplicateDetection: true, duplicateDetectionWindowMs: 3_600_000 }), [
    "repeats",
  ]),
  sessions: oneQueue(queue("sessions", { requiresSession: true }), ["sessions"], { hasSessions: true }),
  partitions: oneQueue(queue("spread", { enablePartitioning: true }), ["keyless", "sessions"]),
  topic: {
    entities: [topic("news", { plain: {}, sessions: { requiresSession: true } })],
    producers: [{ entity: "news", destinations: NEWS, style: "sessions" }],
    places: [
      { path: NEWS[0], isOperated: true },
      { path: NEWS[1], hasSessions: true },
    ],
  },
  forwarding: {
    entities: [
      queue("left"),
      queue("right"),
      topic("fork", { left: { forwardTo: "left" }, right: { forwardTo: "right" } }),
      queue("entrance", { forwardTo: "fork" }),
    ],
    producers: [{ entity: "entrance", destinations: ["left", "right"], style: "ordered" }],
    places: [{ path: "left" }, { path: "right" }],
  },
  transactions: {
    entities: [queue("invoices"), queue("orders")],
    producers: [{ entity: "orders", destinations: ["orders"], style: "ordered" }],
    places: [{ path: "orders", feeds: { entity: "invoices", destinations: ["invoices"] } }, { path: "invoices" }],
  },
} satisfies Record<string, Scenario>;

const EXPIRING = { defaultTimeToLiveMs: TIME_TO_LIVE_MS, deadLetterOnExpiration: true };

/** These need the simulation's clock, client or speed. */
export const SIMULATED_SCENARIOS = {
  expiry: oneQueue(queue("expiring", EXPIRING), ["bursts"], { timeToLiveMs: TIME_TO_LIVE_MS }),
  sessionExpiry: oneQueue(queue("expiring-sessions", { ...EXPIRING, requiresSession: true }), ["bursts"], {
    hasSessions: true,
    timeToLiveMs: TIME_TO_LIVE_MS,
  }),
  sessionsDeleting: oneQueue(queue("sessions-once", { requiresSession: true }), ["sessions"], {
    hasSessions: true,
    atMostOnce: true,
  }),
  deferral: oneQueue(queue("deferring"), ["ordered"], { isDeferring: true }),
  large: oneQueue(queue("large", { maxMessageSizeInKilobytes: 4_096 }), ["large"]),
} satisfies Record<string, Scenario>;

export function combine(scenarios: readonly Scenario[]): Scenario {
  return {
    entities: scenarios.flatMap(({ entities }) => entities),
    producers: scenarios.flatMap(({ producers }) => producers),
    places: scenarios.flatMap(({ places }) => places),
  };
}
