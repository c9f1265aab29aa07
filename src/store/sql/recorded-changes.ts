/** Finds what a write of definitions changes, for the audit records that are stored with it. */

import type { DefinitionChange } from "../../model/audit.ts";
import type { EntityDefinition, RuleDefinition, SubscriptionDefinition, TopicChange } from "../../model/definitions.ts";
import { subscriptionPath } from "../../model/paths.ts";
import type { SqlValue } from "./database.ts";

type Find = <Definition>(sql: string, values: SqlValue[]) => Promise<Definition | null>;

const OF_TOPIC = "WHERE namespace = $1 AND topic_id = $2 AND definition IS NOT NULL";

export function entityChange(before: EntityDefinition | null, after: EntityDefinition | null): DefinitionChange {
  return { part: "entity", path: (after ?? before)?.name ?? "", before, after };
}

/** To be called before they are written. */
export async function topicChanges(
  find: Find,
  topic: EntityDefinition,
  changes: readonly TopicChange[],
): Promise<DefinitionChange[]> {
  const paths = new Map<string, string>();
  const created = new Set<string>();
  const found: DefinitionChange[] = [];
  for (const change of changes) {
    const { subscriptionId: id } = change;
    const key = [topic.namespace, topic.id, id];
    if (change.part === "subscription" || !paths.has(id)) {
      const before = await find<SubscriptionDefinition>(
        `SELECT definition FROM subscriptions ${OF_TOPIC} AND id = $3`,
        key,
      );
      const after = change.part === "subscription" ? change.definition : before;
      const path = subscriptionPath(topic.name, (after ?? before)?.name ?? id);
      paths.set(id, path);
      if (before === null) created.add(id);
      if (change.part === "subscription") found.push({ part: "subscription", path, before, after });
    }
    if (change.part !== "rule") continue;
    const sql = `SELECT definition FROM rules ${OF_TOPIC} AND subscription_id = $3 AND name_key = $4`;
    const before = created.has(id) ? null : await find<RuleDefinition>(sql, [...key, change.ruleKey]);
    found.push({ part: "rule", path: paths.get(id) ?? "", before, after: change.definition });
  }
  return found;
}
