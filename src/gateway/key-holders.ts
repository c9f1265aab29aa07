import type { Catalog } from "../catalog/index.ts";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import type { EntityDefinition } from "../model/definitions.ts";
import { findAuthorizationRule, withRule } from "../model/keys.ts";

type Change<Next> = (current: AuthorizationRule | null) => Next;

/** A namespace, or one entity. */
export interface KeyHolder {
  readonly entityPath?: string;
  readonly rules: readonly AuthorizationRule[];
  /** `change` sees the very key that is replaced, and runs again if another node writes first. Null deletes. */
  change<Next extends AuthorizationRule | null>(keyName: string, change: Change<Next>): Promise<Next>;
}

export function namespaceKeys(catalog: Catalog, namespace: string): KeyHolder {
  return {
    rules: catalog.findNamespace(namespace)?.authorizationRules ?? [],
    change: (keyName, change) => catalog.namespaces.changeRule(namespace, keyName, change),
  };
}

export function entityKeys(catalog: Catalog, definition: EntityDefinition): KeyHolder {
  const { namespace, kind, name } = definition;
  return {
    entityPath: name,
    rules: definition.settings.authorizationRules,
    async change<Next extends AuthorizationRule | null>(keyName: string, change: Change<Next>): Promise<Next> {
      const { settings } = await catalog.entities.update(namespace, kind, name, (current) => {
        const rules = current.authorizationRules;
        const next = change(findAuthorizationRule(rules, keyName));
        return { ...current, authorizationRules: withRule(rules, keyName, next) };
      });
      return findAuthorizationRule(settings.authorizationRules, keyName) as Next;
    },
  };
}
