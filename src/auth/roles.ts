import { nameKey, type Right } from "../model/definitions.ts";
import { ALL_RIGHTS } from "../model/keys.ts";

const RIGHTS_OF_ROLE: ReadonlyMap<string, readonly Right[]> = new Map([
  ["manage", ALL_RIGHTS],
  ["send", ["Send"]],
  ["listen", ["Listen"]],
  ["azureservicebusdataowner", ALL_RIGHTS],
  ["azureservicebusdatasender", ["Send"]],
  ["azureservicebusdatareceiver", ["Listen"]],
  ["azurerelayowner", ALL_RIGHTS],
  ["azurerelaysender", ["Send"]],
  ["azurerelaylistener", ["Listen"]],
]);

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

/** A role is `name`, which holds in the issuer's own namespace, or `name@namespace`. */
export function rightsOfRoles(roles: readonly string[], isThisNamespace: (name: string | null) => boolean): Right[] {
  const granted = roles.flatMap((role) => {
    const [name = "", ...qualifier] = nameKey(role).split("@");
    if (!isThisNamespace(qualifier.length === 0 ? null : qualifier.join("@"))) return [];
    // Entra ID allows no spaces in the value of an application role, so Azure's names come in several spellings.
    return RIGHTS_OF_ROLE.get(name.replace(/[ ._-]/g, "")) ?? [];
  });
  return ALL_RIGHTS.filter((right) => granted.includes(right));
}
