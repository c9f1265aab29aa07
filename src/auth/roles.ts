import type { Right } from "../model/authorization-rule.ts";
import { nameKey } from "../model/definitions.ts";
import { ALL_RIGHTS, normalizeRights } from "../model/keys.ts";
import { isValidName } from "../model/names.ts";
import { parseAddress } from "../model/paths.ts";
import type { HeldRights } from "./rights.ts";

const RIGHTS_OF_ROLE: ReadonlyMap<string, readonly Right[]> = new Map([
  ["manage", ALL_RIGHTS],
  ["send", ["Send"]],
  ["listen", ["Listen"]],
  ["view", ["View"]],
  ["azureservicebusdataowner", ALL_RIGHTS],
  ["azureservicebusdatasender", ["Send"]],
  ["azureservicebusdatareceiver", ["Listen"]],
  ["azurerelayowner", ALL_RIGHTS],
  ["azurerelaysender", ["Send"]],
  ["azurerelaylistener", ["Listen"]],
]);

export const ROLE_FORM =
  "Send, Listen, View, Manage or the name of one of Azure's data roles, then :entity or :prefix* to limit it, then @namespace or @* for all";

interface Role {
  /** None if it is not one of ours, or if its limit cannot be understood. */
  readonly rights: readonly Right[];
  readonly on: string | null;
  readonly namespace: string | null;
}

/** Entra ID allows no spaces in the value of an application role, so Azure's names come in several spellings. */
function parseRole(role: string): Role {
  const [, name = "", on = null, namespace = null] = /^([^:@]*)(?::([^@]*))?(?:@([^:]*))?$/.exec(nameKey(role)) ?? [];
  const rights = RIGHTS_OF_ROLE.get(name.replace(/[ ._-]/g, "")) ?? [];
  return { rights: on === null || isLimit(on) ? rights : [], on, namespace };
}

function isLimit(on: string): boolean {
  // A prefix is good if some name can begin with it.
  const example = on.replace(/(?<=.)\*$/, "x");
  const { entity, subscription, subQueue, management, path } = parseAddress(example);
  if (path !== example || subQueue !== "main" || management || !isValidName("queue", entity)) return false;
  return subscription === null || (example === on && isValidName("subscription", subscription));
}

export function isRole(role: string): boolean {
  return parseRole(role).rights.length > 0;
}

function member(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Object.getOwnPropertyDescriptor(value, name)?.value : undefined;
}

/** Entra ID lists roles in `roles`. Keycloak lists those of the realm and those of each client, of which ours count. */
export function rolesIn(claims: unknown, audiences: readonly string[]): string[] {
  const clients = audiences.map((audience) => member(member(claims, "resource_access"), audience));
  return [claims, member(claims, "realm_access"), ...clients]
    .flatMap((holder) => member(holder, "roles"))
    .filter((role) => typeof role === "string");
}

/** Azure keeps its role assignments out of tokens, so for those that Entra ID makes for Azure they are kept here. */
export function rolesAssigned(
  claims: unknown,
  assignments: ReadonlyArray<readonly [id: string, role: string]>,
): string[] {
  const ids = ["sub", "oid", "groups"].flatMap((claim) => member(claims, claim));
  return assignments.filter(([id]) => ids.includes(id)).map(([, role]) => role);
}

/** A role holds in the issuer's own namespace, unless it ends in `@namespace`. */
export function rightsOfRoles(roles: readonly string[], isThisNamespace: (name: string | null) => boolean): HeldRights {
  const granted = roles
    .map(parseRole)
    .filter(({ rights, namespace }) => rights.length > 0 && isThisNamespace(namespace));
  return {
    rights: normalizeRights(granted.flatMap(({ on, rights }) => (on === null ? rights : []))),
    limited: granted.flatMap(({ on, rights }) => (on === null ? [] : { on, rights })),
  };
}
