import { isDeepStrictEqual } from "node:util";
import { randomId } from "../base/runtime.ts";
import type { AuthorizationRule, Right } from "../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, type NamespaceDefinition, type NamespaceResource, nameKey } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import {
  ALL_RIGHTS,
  checkAuthorizationRules,
  completeRule,
  findAuthorizationRule,
  generateKey,
  ROOT_KEY_NAME,
  withRule,
} from "../model/keys.ts";
import { LIMITS } from "../model/limits.ts";
import { checkName } from "../model/names.ts";
import { type CatalogContext, reading, requireNamespace, writing } from "./context.ts";
import { checkPremium } from "./premium.ts";
import { checkQuotas, type QuotaPatch, withQuotas } from "./quotas.ts";
import { CONFLICT } from "./serial.ts";
import { admitKeys, admitQuotas, admitResource } from "./upgrade-gate.ts";

export interface NamespacePatch extends QuotaPatch {
  readonly aliases?: readonly string[];
}

export interface NewNamespace extends NamespacePatch {
  readonly premium?: NamespaceDefinition["premium"];
  /** The primary key of its root rule. Random if left out. */
  readonly rootKey?: string;
  readonly resourceManager?: NamespaceResource;
}

export interface AuthorizationRuleRequest {
  readonly keyName: string;
  readonly rights: readonly Right[];
  /** A key that is left out stays as it is, or for a new rule is random. */
  readonly primaryKey?: string;
  readonly secondaryKey?: string;
}

const MAX_NAMESPACES = 1000;
const MAX_ALIASES = 20;
const TURN = "$namespaces";

/** Namespaces and their keys. Each change resolves once the gateways that can be reached have heard of it. */
export class Namespaces {
  constructor(private readonly context: CatalogContext) {}

  list(): readonly NamespaceDefinition[] {
    return this.context.cache.namespaces();
  }

  /** It starts with a `RootManageSharedAccessKey` of its own. Only one that was lost is given its `id`. */
  async create(name: string, asked: NewNamespace = {}, id?: string): Promise<NamespaceDefinition> {
    checkName("namespace", name);
    await admitQuotas(this.context, name, asked);
    const root = this.rule({ keyName: ROOT_KEY_NAME, rights: ALL_RIGHTS, primaryKey: asked.rootKey }, null);
    const { premium = null, resourceManager } = asked;
    await admitResource(this.context, name, resourceManager);
    const definition = {
      ...patched(this.blank(nameKey(name)), asked),
      ...(id !== undefined && { id }),
      premium,
      ...(resourceManager && { resourceManager }),
    };
    return this.put(async () => {
      if (this.list().length >= MAX_NAMESPACES) {
        throw new RefusalError("quotaExceeded", `A scale unit may have at most ${MAX_NAMESPACES} namespaces.`);
      }
      // With the same id it would pass the check of names.
      if (this.list().some((each) => each.id === id))
        throw new RefusalError("entityExists", `The namespace '${name}' already exists.`);
      const next = { ...definition, authorizationRules: [root] };
      this.check(next);
      await checkPremium(this.context, next);
      return [next, null];
    });
  }

  /** The default namespace has no root key until it is given one. */
  async ensureDefault(): Promise<void> {
    if (this.context.cache.findNamespace(DEFAULT_NAMESPACE) !== null) return;
    // False means that another node was first, which is as good.
    await this.context.store.definitions.putNamespace(this.blank(DEFAULT_NAMESPACE), null);
    await this.context.cache.loadNamespaces();
  }

  async update(name: string, patch: NamespacePatch): Promise<NamespaceDefinition> {
    await admitQuotas(this.context, name, patch);
    return this.change(name, (current) => patched(current, patch));
  }

  /** `change` sees the very namespace that it replaces, and is called again if another node writes first. */
  changeResource(
    name: string,
    change: (current: NamespaceDefinition) => NamespaceResource,
  ): Promise<NamespaceDefinition> {
    return this.change(name, (current) => ({ ...current, resourceManager: change(current) }));
  }

  /** Deletes the namespace with its entities and their messages, in one write. Progress is that of telling brokers. */
  async delete(name: string, onProgress?: (finished: number, total: number) => void): Promise<void> {
    const { store, cache, owners, changes, logger } = this.context;
    const entities = await changes.run(TURN, async () => {
      await reading(logger, cache.loadNamespaces());
      const namespace = requireNamespace(this.context, name).name;
      if (namespace === DEFAULT_NAMESPACE)
        throw new RefusalError("notAllowed", "The default namespace cannot be deleted.");
      const deleted = await writing(logger, store.definitions.deleteNamespace(namespace, this.context.recorder));
      for (const entity of deleted) cache.noteWrite(entity, true);
      await writing(logger, cache.loadNamespaces());
      return deleted;
    });
    await owners.announce();
    const batchSize = 100;
    for (let start = 0; start < entities.length; start += batchSize) {
      onProgress?.(start, entities.length);
      await Promise.all(entities.slice(start, start + batchSize).map((entity) => owners.syncDeletion(entity)));
    }
  }

  /** Whether the store has ever been given a root key, which cannot be removed again. */
  hasRootKey(): boolean {
    const { authorizationRules } = requireNamespace(this.context, DEFAULT_NAMESPACE);
    return findAuthorizationRule(authorizationRules, ROOT_KEY_NAME) !== null;
  }

  /** Creates the rule or changes it. */
  putAuthorizationRule(name: string, request: AuthorizationRuleRequest): Promise<AuthorizationRule> {
    return this.changeRule(name, request.keyName, (current) => this.rule(request, current));
  }

  /** False, with nothing changed, unless the rule is still `previous` (null: there is none). */
  async swapAuthorizationRule(
    name: string,
    previous: AuthorizationRule | null,
    next: AuthorizationRule,
  ): Promise<boolean> {
    const stored = await this.changeRule(name, next.keyName, (current) =>
      isDeepStrictEqual(current, previous) ? next : current,
    );
    return isDeepStrictEqual(stored, next);
  }

  /** Replaces one of a rule's two keys, which voids the tokens that it signed. The new key is random by default. */
  regenerateKey(
    name: string,
    keyName: string,
    which: "primaryKey" | "secondaryKey",
    key: string = generateKey(this.context.runtime.random),
  ): Promise<AuthorizationRule> {
    return this.changeRule(name, keyName, (current) => {
      if (current === null) throw ruleNotFound(keyName);
      return this.rule({ keyName, rights: current.rights, [which]: key }, current);
    });
  }

  /** `change` sees the very rule that it replaces, and is called again if another node writes first. */
  async changeRule<Next extends AuthorizationRule | null>(
    name: string,
    keyName: string,
    change: (current: AuthorizationRule | null) => Next,
  ): Promise<Next> {
    const { authorizationRules } = await this.change(name, (namespace) => {
      const rules = namespace.authorizationRules;
      const current = findAuthorizationRule(rules, keyName);
      const next = change(current);
      if (nameKey(keyName) === nameKey(ROOT_KEY_NAME) && !next?.rights.includes("Manage")) {
        throw new RefusalError(
          "notAllowed",
          `${ROOT_KEY_NAME} keeps all rights and cannot be deleted. Replace its keys.`,
        );
      }
      return { ...namespace, authorizationRules: withRule(rules, keyName, next) };
    });
    return findAuthorizationRule(authorizationRules, keyName) as Next;
  }

  private change(
    name: string,
    change: (current: NamespaceDefinition) => NamespaceDefinition,
  ): Promise<NamespaceDefinition> {
    return this.put(async () => {
      const current = requireNamespace(this.context, name);
      const next = change(current);
      if (isDeepStrictEqual(next, current)) return [current, current];
      this.check(next);
      await admitKeys(this.context, name, next.authorizationRules);
      await admitResource(this.context, name, next.resourceManager);
      return [{ ...next, updatedAtMs: this.context.runtime.namespaceClocks.nowMs(current.name) }, current];
    });
  }

  private async put(
    decide: () => Promise<[next: NamespaceDefinition, previous: NamespaceDefinition | null]>,
  ): Promise<NamespaceDefinition> {
    const { store, cache, owners, changes, logger } = this.context;
    const stored = await changes.run(TURN, async () => {
      await reading(logger, cache.loadNamespaces());
      const [next, previous] = await decide();
      if (next === previous) return next;
      if (!(await writing(logger, store.definitions.putNamespace(next, previous, this.context.recorder))))
        return CONFLICT;
      await writing(logger, cache.loadNamespaces());
      return next;
    });
    await owners.announce();
    return stored;
  }

  private check(namespace: NamespaceDefinition): void {
    checkAuthorizationRules(namespace.authorizationRules, "namespace");
    if (namespace.aliases.length > MAX_ALIASES) {
      throw new RefusalError("quotaExceeded", `A namespace may have at most ${MAX_ALIASES} aliases.`);
    }
    for (const name of [namespace.name, ...namespace.aliases]) {
      checkName("namespace", name);
      const holder = this.context.cache.findNamespace(name);
      if (holder !== null && holder.id !== namespace.id) {
        throw new RefusalError("entityExists", `The name '${name}' already belongs to the namespace '${holder.name}'.`);
      }
    }
    checkQuotas(namespace);
  }

  private rule(request: AuthorizationRuleRequest, current: AuthorizationRule | null): AuthorizationRule {
    return completeRule(request, current, this.context.runtime.random);
  }

  private blank(name: string): NamespaceDefinition {
    const { messageClock, random } = this.context.runtime;
    const nowMs = messageClock.nowMs();
    return {
      name,
      id: randomId(random),
      aliases: [],
      premium: null,
      authorizationRules: [],
      maxEntities: LIMITS.entitiesPerNamespace,
      maxConnections: LIMITS.connectionsPerNamespace,
      createdAtMs: nowMs,
      updatedAtMs: nowMs,
    };
  }
}

function patched(namespace: NamespaceDefinition, patch: NamespacePatch): NamespaceDefinition {
  const aliases = new Set((patch.aliases ?? namespace.aliases).map(nameKey));
  aliases.delete(namespace.name);
  return { ...withQuotas(namespace, patch), aliases: [...aliases] };
}

function ruleNotFound(keyName: string): RefusalError {
  return new RefusalError("entityNotFound", `There is no authorization rule '${keyName}'.`);
}
