import {
  type HeldDefinitions,
  nameKey,
  type RuleDefinition,
  type SubscriptionDefinition,
  type TopicChange,
} from "../../model/definitions.ts";
import { formatAddress } from "../../model/paths.ts";
import { withDefaults } from "../../model/settings.ts";
import { RuleSet } from "../../rules/index.ts";
import type { Context } from "../context.ts";
import { Queue, type QueueOwner } from "../queue/queue.ts";
import { decodeValue, type LoadedRecords, ownedKey } from "../storage/records.ts";

export interface Subscription {
  definition: SubscriptionDefinition;
  readonly queue: Queue;
  /** By lower-case name. */
  readonly rules: Map<string, RuleDefinition>;
}

/** A topic's subscriptions and rules, kept in its own store so that it can serve while the gateway store is down. */
export class Subscriptions {
  readonly rules = new RuleSet();
  readonly byId = new Map<string, Subscription>();
  readonly byName = new Map<string, Subscription>();
  /** Of all messages, since it was loaded. */
  copiesMade = 0;

  private readonly context: Context;

  constructor(
    private readonly home: QueueOwner,
    /** Takes the queue of a subscription that has been deleted. */
    private readonly removed: (queue: Queue) => void,
  ) {
    this.context = home.context;
  }

  load(records: LoadedRecords): void {
    for (const [id, definition] of records.values<SubscriptionDefinition>("subscription")) {
      const subscription = this.add(withDefaults(definition));
      subscription.queue.load(records);
      for (const [ruleKey, bytes] of records.ownedBy("rule", id)) {
        const rule = decodeValue<RuleDefinition>(bytes);
        subscription.rules.set(ruleKey, rule);
        this.rules.put(id, ruleKey, rule);
      }
    }
  }

  apply(change: TopicChange): void {
    const subscription = this.byId.get(change.subscriptionId);
    if (change.part === "rule") {
      if (subscription !== undefined) this.setRule(subscription, change.ruleKey, change.definition);
    } else if (change.definition !== null) {
      this.put(subscription ?? this.add(change.definition), change.definition);
    } else if (subscription !== undefined) {
      this.remove(subscription);
    }
  }

  /** Those that these changes do not mention. */
  missingFrom(changes: readonly TopicChange[]): HeldDefinitions["subscriptions"] {
    const mentioned = new Set(changes.map(({ subscriptionId }) => subscriptionId));
    return [...this.byId.values()]
      .filter(({ definition }) => !mentioned.has(definition.id))
      .map(({ definition, rules }) => ({ definition, rules: [...rules.values()] }));
  }

  /** Removes the rules that these changes do not mention. */
  keepOnlyRules(changes: readonly TopicChange[]): void {
    const kept = new Set(
      changes.flatMap((each) => (each.part === "rule" ? ownedKey(each.subscriptionId, each.ruleKey) : [])),
    );
    for (const [id, subscription] of this.byId)
      for (const key of subscription.rules.keys())
        if (!kept.has(ownedKey(id, key))) this.setRule(subscription, key, null);
  }

  remove(subscription: Subscription): void {
    const { id } = subscription.definition;
    for (const ruleKey of subscription.rules.keys()) this.context.journal.delete("rule", ownedKey(id, ruleKey));
    this.context.journal.delete("subscription", id);
    this.rules.removeSubscription(id);
    this.byId.delete(id);
    this.freeName(subscription);
    this.removed(subscription.queue);
  }

  private freeName(subscription: Subscription): void {
    const key = nameKey(subscription.definition.name);
    // It may already belong to a successor from the same update.
    if (this.byName.get(key) === subscription) this.byName.delete(key);
  }

  private add(definition: SubscriptionDefinition): Subscription {
    const path = formatAddress(this.context.definition.name, { subscription: definition.name, subQueue: "main" });
    const queue = new Queue(definition.id, path, definition.settings, this.home);
    const subscription = { definition, queue, rules: new Map<string, RuleDefinition>() };
    this.byId.set(definition.id, subscription);
    this.byName.set(nameKey(definition.name), subscription);
    return subscription;
  }

  private put(subscription: Subscription, definition: SubscriptionDefinition): void {
    // Only one that was restored beside a namesake changes its name.
    if (definition.name !== subscription.definition.name) {
      this.freeName(subscription);
      this.byName.set(nameKey(definition.name), subscription);
    }
    subscription.definition = definition;
    this.context.journal.put("subscription", definition.id, definition);
    subscription.queue.reconfigure(definition.settings);
  }

  private setRule(subscription: Subscription, ruleKey: string, rule: RuleDefinition | null): void {
    const { id } = subscription.definition;
    const { journal } = this.context;
    subscription.queue.activity.keepAlive();
    if (rule === null) {
      subscription.rules.delete(ruleKey);
      this.rules.remove(id, ruleKey);
      journal.delete("rule", ownedKey(id, ruleKey));
    } else {
      subscription.rules.set(ruleKey, rule);
      this.rules.put(id, ruleKey, rule);
      journal.put("rule", ownedKey(id, ruleKey), rule);
    }
  }
}
