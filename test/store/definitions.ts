/** A store keeps definitions as JSON and looks at few of their fields, so these fill in only those. */

import { randomUUID } from "node:crypto";
import type { EntityDefinition, NamespaceDefinition, TopicChange } from "../../src/model/definitions.ts";
import { FOREVER_MS } from "../../src/model/limits.ts";
import { defaultSettings, subscriptionSettings } from "../../src/model/settings.ts";

export const ROOMY = { maxEntities: 1000, alone: false };

export function namespaceNamed(name: string): NamespaceDefinition {
  return { name, id: randomUUID(), maxEntities: 10, authorizationRules: [] } as never;
}

export function entityIn(namespace: string, name: string, fields: object = {}): EntityDefinition {
  const { kind = "queue", settings: given } = fields as Partial<EntityDefinition>;
  const settings = { ...defaultSettings(kind), ...given };
  return { namespace, name, id: randomUUID(), kind, version: 1, containers: [], ...fields, settings } as never;
}

export function subscription(id: string, name: string | null, autoDeleteOnIdleMs = FOREVER_MS): TopicChange {
  const definition =
    name === null ? null : ({ id, name, settings: subscriptionSettings({ autoDeleteOnIdleMs }) } as never);
  return { part: "subscription", subscriptionId: id, definition };
}

export function rule(subscriptionId: string, name: string, kind: string | null): TopicChange {
  const definition = kind === null ? null : ({ name, filter: { kind } } as never);
  return { part: "rule", subscriptionId, ruleKey: name.toLowerCase(), definition };
}
