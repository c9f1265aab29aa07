/** Who may do what, and where. The server judges by this, and the console offers no more than it allows. */

import type { Right } from "../model/authorization-rule.ts";
import { nameKey } from "../model/definitions.ts";
import { includesRight, KNOWN_RIGHTS } from "../model/keys.ts";
import { isWithin, parseAddress, type Resource } from "../model/paths.ts";

/** One right, or several of which any will do. */
export type RequiredRight = Right | readonly Right[];

/** Whoever may receive a message may also look at it. */
export const TO_PEEK: readonly Right[] = ["Listen", "View"];

/** What a role gives in part of a namespace. */
export interface LimitedRights {
  /** In lower case: the path of an entity or subscription, or the beginning of entities' names and a star. */
  readonly on: string;
  readonly rights: readonly Right[];
}

export interface HeldRights {
  /** Those that no role limits. */
  readonly rights: readonly Right[];
  readonly limited: readonly LimitedRights[];
}

function satisfies(held: readonly Right[], required: RequiredRight): boolean {
  return typeof required === "string"
    ? includesRight(held, required)
    : required.some((right) => includesRight(held, right));
}

/** The entity is compared, and not only the path, because the queue `orders/eu` is no part of the queue `orders`. */
function isWithinLimit({ entity, path }: Resource, on: string): boolean {
  if (entity === null) return false;
  if (on.endsWith("*")) return nameKey(entity).startsWith(on.slice(0, -1));
  return isWithin(path, on) && nameKey(entity) === parseAddress(on).entity;
}

export function holdsOn(held: HeldRights, resource: Resource, required: RequiredRight): boolean {
  if (satisfies(held.rights, required)) return true;
  return held.limited.some(({ on, rights }) => satisfies(rights, required) && isWithinLimit(resource, on));
}

/** Enough to ask for a list, which must then leave out what the right does not cover. */
export function holdsAnywhere(held: HeldRights, required: RequiredRight): boolean {
  return [held, ...held.limited].some(({ rights }) => satisfies(rights, required));
}

/** What the routes of the operations API ask for. */
export const RIGHTS_FOR_NEED = {
  Send: "Send",
  Listen: "Listen",
  Manage: "Manage",
  View: "View",
  viewSome: "View",
  peek: TO_PEEK,
  anyRight: KNOWN_RIGHTS,
} as const satisfies Record<string, RequiredRight>;

export function meetsNeed(held: HeldRights, need: keyof typeof RIGHTS_FOR_NEED, resource: Resource): boolean {
  const partWillDo = resource.entity === null && (need === "viewSome" || need === "anyRight");
  return partWillDo ? holdsAnywhere(held, RIGHTS_FOR_NEED[need]) : holdsOn(held, resource, RIGHTS_FOR_NEED[need]);
}
