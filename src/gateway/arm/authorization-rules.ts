/** The authorization rules of namespaces and entities, and their keys. */

import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, type EntityKind, nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import {
  ALL_RIGHTS,
  completeRule,
  DEVELOPMENT_KEY,
  findAuthorizationRule,
  generateKey,
  ROOT_KEY_NAME,
} from "../../model/keys.ts";
import { excerpt } from "../../model/names.ts";
import { oneOf } from "../../model/readers.ts";
import { Members, TEXT } from "../../topology/arm/members.ts";
import { readRights } from "../../topology/arm/resource-properties.ts";
import { entityKeys, type KeyHolder, namespaceKeys } from "../key-holders.ts";
import type { ArmCall, ArmReply, ArmRoute } from "./call.ts";
import { connectionStringOf } from "./endpoints.ts";
import { authorizeEntity, deleted, entityIdPath, entityPath, requireEntity } from "./entity-scope.ts";
import { forbidden } from "./errors.ts";
import {
  describeChild,
  type NamespaceScope,
  namespacePath,
  type Provider,
  requireNamespace,
  requireRight,
} from "./namespace-scope.ts";
import { PAGE_QUERY, pageOf } from "./paging.ts";
import { readProperties } from "./request-body.ts";

interface Holder extends KeyHolder {
  readonly scope: NamespaceScope;
  readonly idPath: readonly string[];
}

/** Stands in for the one root key that need not be stored: the default namespace's, on a development server. */
const WELL_KNOWN_ROOT: AuthorizationRule = {
  keyName: ROOT_KEY_NAME,
  rights: ALL_RIGHTS,
  primaryKey: DEVELOPMENT_KEY,
  secondaryKey: DEVELOPMENT_KEY,
};

function requireRule(call: ArmCall, rule: AuthorizationRule | null): AuthorizationRule {
  if (rule !== null) return rule;
  throw new RefusalError("entityNotFound", `There is no authorization rule '${excerpt(call.parameter("key"))}'.`);
}

function namedRule(call: ArmCall, { rules }: Holder): AuthorizationRule {
  return requireRule(call, findAuthorizationRule(rules, call.parameter("key")));
}

function isUnitRoot(call: ArmCall, { scope, entityPath: entity }: Holder): boolean {
  const isRoot = entity === undefined && nameKey(call.parameter("key")) === nameKey(ROOT_KEY_NAME);
  return isRoot && scope.definition.name === DEFAULT_NAMESPACE;
}

/** That key opens every namespace, so the right to manage the default one does not reach it. */
function guardUnitRoot(call: ArmCall, holder: Holder): void {
  if (!isUnitRoot(call, holder) || call.bearer.reachesRootKey) return;
  throw forbidden(call.bearer, `the unit's ${ROOT_KEY_NAME} itself, which no role reaches. Use another rule`);
}

/** The .NET SDK cannot read a right that Azure lacks. */
function describeRule({ scope, idPath }: Holder, { keyName, rights }: AuthorizationRule): object {
  const known = rights.filter((right) => right !== "View");
  return describeChild(scope, [...idPath, "authorizationRules", keyName], { rights: known });
}

function describeKeys(call: ArmCall, holder: Holder, { keyName, primaryKey, secondaryKey }: AuthorizationRule): object {
  const using = (key: string): string =>
    connectionStringOf(call, holder.scope, { keyName, key, entityPath: holder.entityPath });
  return {
    keyName,
    primaryKey,
    secondaryKey,
    primaryConnectionString: using(primaryKey),
    secondaryConnectionString: using(secondaryKey),
  };
}

async function put(call: ArmCall, holder: Holder): Promise<ArmReply> {
  const request = { keyName: call.parameter("key"), rights: readRights(await readProperties(call)) };
  // Exported templates declare the root rule as it always is.
  if (isUnitRoot(call, holder) && request.rights.includes("Manage")) {
    return { body: describeRule(holder, namedRule(call, holder)) };
  }
  guardUnitRoot(call, holder);
  const rule = await holder.change(request.keyName, (current) => completeRule(request, current, call.runtime.random));
  return { body: describeRule(holder, rule) };
}

async function remove(call: ArmCall, holder: Holder): Promise<ArmReply> {
  guardUnitRoot(call, holder);
  return deleted(() =>
    holder.change(call.parameter("key"), (current) => {
      requireRule(call, current);
      return null;
    }),
  );
}

async function listKeys(call: ArmCall, holder: Holder): Promise<ArmReply> {
  call.entry?.note({ isRepeatable: true });
  guardUnitRoot(call, holder);
  return { body: describeKeys(call, holder, namedRule(call, holder)) };
}

async function regenerateKeys(call: ArmCall, holder: Holder): Promise<ArmReply> {
  guardUnitRoot(call, holder);
  const { random } = call.runtime;
  const body = new Members(await call.body(), "").allowOnly(["keyType", "key"]);
  const which =
    body.require("keyType", oneOf(["PrimaryKey", "SecondaryKey"])) === "PrimaryKey" ? "primaryKey" : "secondaryKey";
  const key = body.read("key", TEXT) ?? generateKey(random);
  const rule = await holder.change(call.parameter("key"), (current) => {
    const { keyName, rights } = requireRule(call, current);
    return completeRule({ keyName, rights, [which]: key }, current, random);
  });
  return { body: describeKeys(call, holder, rule) };
}

function routesUnder(parent: string, authorize: (call: ArmCall) => Promise<Holder>): ArmRoute[] {
  const list = `${parent}/authorizationRules`;
  const path = `${list}/{key}`;
  const using =
    (work: (call: ArmCall, holder: Holder) => Promise<ArmReply>): ArmRoute["handle"] =>
    async (call) => {
      call.entry?.note({ details: { name: call.parameter("key") } });
      return work(call, await authorize(call));
    };
  const listRules = using((call, holder) =>
    pageOf(call, holder.rules, (rules) => rules.map((rule) => describeRule(holder, rule))),
  );
  const get = using(async (call, holder) => ({ body: describeRule(holder, namedRule(call, holder)) }));
  return [
    { method: "GET", path: list, query: PAGE_QUERY, handle: listRules },
    { method: "GET", path, handle: get },
    { method: "PUT", path, action: "putKey", handle: using(put) },
    { method: "DELETE", path, action: "deleteKey", handle: using(remove) },
    { method: "POST", path: `${path}/listKeys`, action: "listKeys", handle: using(listKeys) },
    { method: "POST", path: `${path}/regenerateKeys`, action: "rotateKey", handle: using(regenerateKeys) },
  ];
}

export function namespaceKeyRoutes(provider: Provider): ArmRoute[] {
  return routesUnder(namespacePath(provider), async (call) => {
    requireRight(call, "Manage");
    const scope = requireNamespace(call, provider);
    const keys = namespaceKeys(call.catalog, scope.definition.name);
    const hasRoot = findAuthorizationRule(keys.rules, ROOT_KEY_NAME) !== null;
    return { ...keys, rules: hasRoot ? keys.rules : [WELL_KNOWN_ROOT, ...keys.rules], scope, idPath: [] };
  });
}

export function entityKeyRoutes(kind: EntityKind): ArmRoute[] {
  return routesUnder(entityPath(kind), async (call) => {
    const named = await authorizeEntity(call, kind, "Manage");
    const entity = await requireEntity(call, named, kind);
    return { ...entityKeys(call.catalog, entity), scope: named.scope, idPath: entityIdPath(entity) };
  });
}
