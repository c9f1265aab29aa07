import type { Key } from "../../../api/types.ts";
import { type Grant, unauthorized } from "../../../auth/grants.ts";
import type { AuthorizationRuleRequest } from "../../../catalog/index.ts";
import type { AuthorizationRule } from "../../../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, nameKey } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import {
  ALL_RIGHTS,
  completeRule,
  findAuthorizationRule,
  generateKey,
  ROOT_KEY_NAME,
  withRule,
} from "../../../model/keys.ts";
import { excerpt } from "../../../model/names.ts";
import { connectionStringFor } from "../connection-strings.ts";
import type { Call, Handlers } from "../services.ts";
import { findEntity } from "./lookup.ts";

type KeyCall = Omit<Call<"listKeys">, "body">;

/** The namespace, or one entity. */
interface KeyHolder {
  readonly entityPath?: string;
  readonly rules: readonly AuthorizationRule[];
  put(request: AuthorizationRuleRequest): Promise<AuthorizationRule>;
  delete(keyName: string): Promise<unknown>;
}

export const keyHandlers = {
  async listKeys(call) {
    const holder = await holderOf(call);
    return { items: holder.rules.map((rule) => describeKey(call, holder, rule)) };
  },

  async putKey(call) {
    const holder = await holderOf(call);
    const rights = call.body.rights.includes("Manage") ? ALL_RIGHTS : [...new Set(call.body.rights)];
    return describeKey(call, holder, await holder.put({ ...call.body, rights, keyName: call.parameters.name }));
  },

  async rotateKey(call) {
    const holder = await holderOf(call);
    const { keyName, rights } = requireKey(holder, call.parameters.name);
    const unless = (kept: string): string | undefined =>
      call.body.secret === kept ? undefined : generateKey(call.services.runtime.random);
    const rule = await holder.put({
      keyName,
      rights,
      primaryKey: unless("secondary"),
      secondaryKey: unless("primary"),
    });
    return describeKey(call, holder, rule);
  },

  async deleteKey(call) {
    const holder = await holderOf(call);
    await holder.delete(requireKey(holder, call.parameters.name).keyName);
  },
} satisfies Partial<Handlers>;

/** The unit's root key opens every namespace, so the right to manage the default one does not reach it. */
function isBeyond(grant: Grant, keyName: string): boolean {
  return !grant.isUnitRoot && grant.namespace === DEFAULT_NAMESPACE && nameKey(keyName) === nameKey(ROOT_KEY_NAME);
}

export function checkMayChangeKey(grant: Grant, keyName: string): void {
  if (isBeyond(grant, keyName)) throw unauthorized(`Only its holder can change the unit's ${ROOT_KEY_NAME}.`);
}

function requireKey({ rules }: KeyHolder, keyName: string): AuthorizationRule {
  const rule = findAuthorizationRule(rules, keyName);
  if (rule === null) throw new RefusalError("entityNotFound", `There is no key '${excerpt(keyName)}'.`);
  return rule;
}

function describeKey({ context, grant }: KeyCall, { entityPath }: KeyHolder, rule: AuthorizationRule): Key {
  const { keyName, rights, primaryKey, secondaryKey } = rule;
  if (entityPath === undefined && isBeyond(grant, keyName)) return { name: keyName, rights, secrets: null };
  const using = (key: string): string => connectionStringFor(context, grant.namespace, { keyName, key, entityPath });
  const strings = { primaryConnectionString: using(primaryKey), secondaryConnectionString: using(secondaryKey) };
  return { name: keyName, rights, secrets: { primaryKey, secondaryKey, ...strings } };
}

async function holderOf(call: KeyCall): Promise<KeyHolder> {
  const { services, grant, parameters } = call;
  const { catalog, runtime } = services;
  if (parameters.path === undefined) {
    return {
      rules: catalog.findNamespace(grant.namespace)?.authorizationRules ?? [],
      put: (request) => {
        checkMayChangeKey(grant, request.keyName);
        return catalog.namespaces.putAuthorizationRule(grant.namespace, request);
      },
      delete: (keyName) => catalog.namespaces.deleteAuthorizationRule(grant.namespace, keyName),
    };
  }
  const { definition } = await findEntity(
    { ...call, parameters: { path: parameters.path } },
    "queue",
    "topic",
    "relay",
  );
  const change = async (
    keyName: string,
    replace: (current: AuthorizationRule | null) => AuthorizationRule | null,
  ): Promise<AuthorizationRule> => {
    const { settings } = await catalog.entities.update(grant.namespace, definition.kind, definition.name, (current) => {
      const rules = current.authorizationRules;
      const next = replace(findAuthorizationRule(rules, keyName));
      return { ...current, authorizationRules: withRule(rules, keyName, next) };
    });
    return findAuthorizationRule(settings.authorizationRules, keyName) as AuthorizationRule;
  };
  return {
    entityPath: definition.name,
    rules: definition.settings.authorizationRules,
    put: (request) => change(request.keyName, (current) => completeRule(request, current, runtime.random)),
    delete: (keyName) => change(keyName, () => null),
  };
}
