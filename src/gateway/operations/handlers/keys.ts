import type { Key } from "../../../api/types.ts";
import { type Grant, unauthorized } from "../../../auth/grants.ts";
import type { AuthorizationRule } from "../../../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, nameKey } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { ALL_RIGHTS, completeRule, generateKey, ROOT_KEY_NAME } from "../../../model/keys.ts";
import { excerpt } from "../../../model/names.ts";
import { entityKeys, type KeyHolder, namespaceKeys } from "../../key-holders.ts";
import { revisionCheck, revisionOf } from "../../revisions.ts";
import { connectionStringFor } from "../connection-strings.ts";
import type { Call, Handlers } from "../services.ts";
import { findEntity } from "./lookup.ts";

type KeyCall = Omit<Call<"listKeys">, "body">;
type NamedKeyCall = Pick<Call<"deleteKey">, "parameters">;

export const keyHandlers = {
  async listKeys(call) {
    const holder = await holderOf(call);
    return { items: holder.rules.map((rule) => describeKey(call, holder, rule)) };
  },

  async putKey(call) {
    const holder = await holderOf(call);
    const rights = call.body.rights.includes("Manage") ? ALL_RIGHTS : [...new Set(call.body.rights)];
    const request = { ...call.body, rights, keyName: call.parameters.name };
    const rule = await holder.change(request.keyName, (current) => {
      checkRevision(call, current);
      return completeRule(request, current, call.services.runtime.random);
    });
    return describeKey(call, holder, rule);
  },

  async rotateKey(call) {
    const holder = await holderOf(call);
    const { random } = call.services.runtime;
    const unless = (kept: string): string | undefined => (call.body.secret === kept ? undefined : generateKey(random));
    const rule = await holder.change(call.parameters.name, (current) => {
      const { keyName, rights } = requireKey(call, current);
      const secrets = { primaryKey: unless("secondary"), secondaryKey: unless("primary") };
      return completeRule({ keyName, rights, ...secrets }, current, random);
    });
    return describeKey(call, holder, rule);
  },

  async deleteKey(call) {
    const holder = await holderOf(call);
    await holder.change(call.parameters.name, (current) => {
      requireKey(call, current);
      return null;
    });
  },
} satisfies Partial<Handlers>;

/** The unit's root key opens every namespace, so the right to manage the default one does not reach it. */
function isBeyond(grant: Grant, keyName: string): boolean {
  return !grant.isUnitRoot && grant.namespace === DEFAULT_NAMESPACE && nameKey(keyName) === nameKey(ROOT_KEY_NAME);
}

export function checkMayChangeKey(grant: Grant, keyName: string): void {
  if (isBeyond(grant, keyName)) throw unauthorized(`Only its holder can change the unit's ${ROOT_KEY_NAME}.`);
}

function checkRevision({ parameters }: NamedKeyCall, current: AuthorizationRule | null): void {
  revisionCheck(parameters.ifRevision, `The key '${excerpt(parameters.name)}'`)(current);
}

function requireKey(call: NamedKeyCall, current: AuthorizationRule | null): AuthorizationRule {
  if (current === null) throw new RefusalError("entityNotFound", `There is no key '${excerpt(call.parameters.name)}'.`);
  checkRevision(call, current);
  return current;
}

function describeKey({ context, grant }: KeyCall, { entityPath }: KeyHolder, rule: AuthorizationRule): Key {
  const { keyName, rights, primaryKey, secondaryKey } = rule;
  if (entityPath === undefined && isBeyond(grant, keyName)) return { name: keyName, rights, secrets: null };
  const using = (key: string): string => connectionStringFor(context, grant.namespace, { keyName, key, entityPath });
  const strings = { primaryConnectionString: using(primaryKey), secondaryConnectionString: using(secondaryKey) };
  return { name: keyName, rights, revision: revisionOf(rule), secrets: { primaryKey, secondaryKey, ...strings } };
}

async function holderOf(call: KeyCall): Promise<KeyHolder> {
  const { services, grant, parameters } = call;
  const { catalog } = services;
  if (parameters.path === undefined) {
    const keys = namespaceKeys(catalog, grant.namespace);
    return {
      ...keys,
      change(keyName, change) {
        checkMayChangeKey(grant, keyName);
        return keys.change(keyName, change);
      },
    };
  }
  const { definition } = await findEntity(
    { ...call, parameters: { path: parameters.path } },
    "queue",
    "topic",
    "relay",
  );
  return entityKeys(catalog, definition);
}
