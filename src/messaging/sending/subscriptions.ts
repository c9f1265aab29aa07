import {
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
  readonly ruleKeys: Set<string>;
}

export interface LostSubscription {
  readonly entity: string;
  readonly messages: number;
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
        subscription.ruleKeys.add(ruleKey);
        this.rules.put(id, ruleKey, decodeValue<RuleDefinition>(bytes));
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

  /** Removes the subscriptions and rules that these changes do not mention, and says which subscriptions those were. */
  keepOnly(changes: readonly TopicChange[]): LostSubscription[] {
    const kept = new Set(
      changes.map((each) => (each.part === "rule" ? ownedKey(each.subscriptionId, each.ruleKey) : each.subscriptionId)),
    );
    const lost: LostSubscription[] = [];
    for (const [id, subscription] of this.byId) {
      if (kept.has(id)) {
        for (const key of subscription.ruleKeys)
          if (!kept.has(ownedKey(id, key))) this.setRule(subscription, key, null);
      } else {
        lost.push({ entity: subscription.queue.path, messages: subscription.queue.messages.size });
        this.remove(subscription);
      }
    }
    return lost;
  }

  remove(subscription: Subscription): void {
    const { id, name } = subscription.definition;
    for (const ruleKey of subscription.ruleKeys) this.context.journal.delete("rule", ownedKey(id, ruleKey));
    this.context.journal.delete("subscription", id);
    this.rules.removeSubscription(id);
    this.byId.delete(id);
    // Its name may already belong to a successor from the same update.
    if (this.byName.get(nameKey(name)) === subscription) this.byName.delete(nameKey(name));
    this.removed(subscription.queue);
  }

  private add(definition: SubscriptionDefinition): Subscription {
    const path = formatAddress(this.context.definition.name, { subscription: definition.name, subQueue: "main" });
    const queue = new Queue(definition.id, path, definition.settings, this.home);
    const subscription = { definition, queue, ruleKeys: new Set<string>() };
    this.byId.set(definition.id, subscription);
    this.byName.set(nameKey(definition.name), subscription);
    return subscription;
  }

  private put(subscription: Subscription, definition: SubscriptionDefinition): void {
    subscription.definition = definition;
    this.context.journal.put("subscription", definition.id, definition);
    subscription.queue.reconfigure(definition.settings);
  }

  private setRule(subscription: Subscription, ruleKey: string, rule: RuleDefinition | null): void {
    const { id } = subscription.definition;
    const { journal } = this.context;
    subscription.queue.activity.keepAlive();
    if (rule === null) {
      subscription.ruleKeys.delete(ruleKey);
      this.rules.remove(id, ruleKey);
      journal.delete("rule", ownedKey(id, ruleKey));
    } else {
      subscription.ruleKeys.add(ruleKey);
      this.rules.put(id, ruleKey, rule);
      journal.put("rule", ownedKey(id, ruleKey), rule);
    }
  }
}
