/** How definitions that a fragment holds fit into a gateway store that has gone back to before they were made. */

import {
  type HeldDefinitions,
  type MessagingDefinition,
  nameKey,
  type SubscriptionDefinition,
  type TopicChange,
} from "../../model/definitions.ts";
import { firstNumberOf } from "../../model/generation.ts";
import { FOREVER_MS } from "../../model/limits.ts";
import { withEnding } from "../../model/names.ts";
import type { SqlSession } from "./database.ts";
import { LIVE_ENTITIES } from "./definition-reader.ts";

/** With a version above any that its other fragments may have, as if it had been there when the generation began. */
export async function lostEntity(
  session: SqlSession,
  held: MessagingDefinition,
  generation: number,
): Promise<MessagingDefinition> {
  const namesakes = await session.query(`${LIVE_ENTITIES} AND name_key = $2`, [held.namespace, nameKey(held.name)]);
  return {
    ...(namesakes.length === 0 ? held : renamed(held.kind, held)),
    version: Math.max(firstNumberOf(generation), held.version + 1),
    ...(generation > 0 && { generation }),
  };
}

/** One that loses its name loses its rules too, or it would fill its topic with copies that nobody receives. */
export async function lostSubscriptions(
  session: SqlSession,
  { entity, subscriptions }: HeldDefinitions,
): Promise<TopicChange[]> {
  if (subscriptions.length === 0) return [];
  const rows = await session.query<{ id: string; name_key: string | null }>(
    "SELECT id, name_key FROM subscriptions WHERE namespace = $1 AND topic_id = $2",
    [entity.namespace, entity.id],
  );
  const ids = new Set(rows.map(({ id }) => id));
  const names = new Set(rows.map(({ name_key }) => name_key));
  return subscriptions.flatMap(({ definition, rules }): TopicChange[] => {
    const subscriptionId = definition.id;
    if (ids.has(subscriptionId)) return [];
    if (names.has(nameKey(definition.name)))
      return [{ part: "subscription", subscriptionId, definition: renamed("subscription", definition) }];
    return [
      { part: "subscription", subscriptionId, definition },
      ...rules.map(
        (rule) => ({ part: "rule", subscriptionId, ruleKey: nameKey(rule.name), definition: rule }) as const,
      ),
    ];
  });
}

/** No client knows the new name, so being idle must not delete it. */
function renamed<Held extends MessagingDefinition | SubscriptionDefinition>(
  kind: "queue" | "topic" | "subscription",
  held: Held,
): Held {
  const name = withEnding(kind, held.name, `-restored-${held.id.slice(0, 8)}`);
  return { ...held, name, settings: { ...held.settings, autoDeleteOnIdleMs: FOREVER_MS } };
}
