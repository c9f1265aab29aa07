import { nameKey } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { excerpt } from "../model/names.ts";
import { isWithin, parseAddress, type Resource, WHOLE_NAMESPACE } from "../model/paths.ts";
import { type HeldRights, holdsOn, type RequiredRight } from "./rights.ts";

/** What a token or key has proved. It holds no secret, so it is safe to log. */
export interface Grant extends HeldRights {
  readonly namespace: string;
  readonly namespaceId: string;
  /** The rule's name, or the subject of a JWT. */
  readonly principal: string;
  /** The path that it covers, with everything under it. */
  readonly scope: string;
  /** In lower case. An entity's own key opens that entity alone, whatever the scope. */
  readonly entity: string | null;
  /** By `Runtime.wallTimeMs`. A key that was shown itself, as in SASL PLAIN, gives Infinity. */
  readonly expiresAtMs: number;
  /** Whether it came from the default namespace's root key, which operations on the whole unit need. */
  readonly isUnitRoot: boolean;
  /** Whether its namespace, key or rights have since been taken away. Cheap: it looks only at memory. */
  isRevoked(): boolean;
}

export function unauthorized(reason: string): RefusalError {
  return new RefusalError("unauthorized", `Unauthorized access. ${reason}`);
}

export function isUnauthorized(error: unknown): boolean {
  return error instanceof RefusalError && error.kind === "unauthorized";
}

/** In Azure's words, from the first character on, because programs match on them. */
export function tokenExpired(expiresAtMs: number): RefusalError {
  const time = new Date(Math.max(expiresAtMs, 0)).toISOString().replace("T", " ").slice(0, 19);
  return new RefusalError("unauthorized", `ExpiredToken: The token is expired. Expiration time: '${time}Z'.`);
}

export function covers(grant: Grant, resource: Resource): boolean {
  if (grant.entity !== null && (resource.entity === null || nameKey(resource.entity) !== grant.entity)) return false;
  return isWithin(resource.path, grant.scope);
}

/** Judges scope and rights, not expiry. */
export function allows(grant: Grant, resource: Resource, required: RequiredRight): boolean {
  return holdsOn(grant, resource, required) && covers(grant, resource);
}

/** Whether what lies at this path belongs in a list that is made for this grant. */
export function mayView(grant: Grant, path: string): boolean {
  return allows(grant, parseAddress(path), "View");
}

/** Those of a namespace's queues, topics and relays that the grant may view. */
export function viewable<Entity extends { readonly name: string }>(
  grant: Grant,
  entities: readonly Entity[],
): readonly Entity[] {
  return allows(grant, WHOLE_NAMESPACE, "View") ? entities : entities.filter(({ name }) => mayView(grant, name));
}

export function missingRight(resource: Resource, required: RequiredRight): RefusalError {
  const rights = [required].flat().join("' or '");
  return unauthorized(`'${rights}' claim(s) are required to perform this operation on '/${excerpt(resource.path)}'.`);
}

/** Twice the entities of a full namespace, so that no real client meets it. */
const MAX_GRANTS = 20_000;

/** The grants of one connection, all for one namespace. */
export class GrantSet {
  /** By scope, so that a check costs the depth of a path and not the number of grants. */
  private readonly byScope = new Map<string, Grant[]>();
  private count = 0;
  private first: Grant | null = null;

  constructor(private readonly wallTimeMs: () => number) {}

  /** The namespace that the first grant tied the connection to. */
  get namespace(): string | null {
    return this.first?.namespace ?? null;
  }

  get size(): number {
    return this.count;
  }

  principals(): string[] {
    return [...new Set([...this.byScope.values()].flat().map(({ principal }) => principal))];
  }

  /** A renewed token replaces the one before it. */
  add(grant: Grant): void {
    this.first ??= grant;
    if (grant.namespaceId !== this.first.namespaceId) {
      throw unauthorized(`This connection belongs to the namespace '${this.first.namespace}'. Open another one.`);
    }
    const before = this.byScope.get(grant.scope) ?? [];
    const others = before.filter((held) => held.principal !== grant.principal || held.entity !== grant.entity);
    const size = this.count - before.length + others.length + 1;
    if (size > MAX_GRANTS) {
      throw new RefusalError("quotaExceeded", `A connection may hold at most ${MAX_GRANTS} tokens.`);
    }
    this.byScope.set(grant.scope, [...others, grant]);
    this.count = size;
  }

  /** Whether a grant that has neither expired nor been revoked allows it. */
  allows(resource: Resource, required: RequiredRight): boolean {
    return this.find(resource, required) !== undefined;
  }

  /** Who is acting: the holder of a grant that allows it, or else whoever signed in first. */
  actingGrant(resource: Resource, required: RequiredRight): Grant | null {
    return this.find(resource, required) ?? this.first;
  }

  /** The nearest such grant. */
  find(resource: Resource, required: RequiredRight): Grant | undefined {
    const nowMs = this.wallTimeMs();
    const fits = (grant: Grant): boolean => allows(grant, resource, required) && isLive(grant, nowMs);
    for (let scope = resource.path; ; scope = scope.slice(0, Math.max(scope.lastIndexOf("/"), 0))) {
      const found = this.byScope.get(scope)?.find(fits);
      if (found !== undefined || scope === "") return found;
    }
  }

  require(resource: Resource, required: RequiredRight): void {
    if (!this.allows(resource, required)) throw missingRight(resource, required);
  }

  /** Drops expired and revoked grants. If it says that there were any, check every open link again. */
  prune(): boolean {
    const nowMs = this.wallTimeMs();
    const sizeBefore = this.count;
    for (const [scope, grants] of this.byScope) {
      const live = grants.filter((grant) => isLive(grant, nowMs));
      this.count -= grants.length - live.length;
      if (live.length === 0) this.byScope.delete(scope);
      else this.byScope.set(scope, live);
    }
    return this.count < sizeBefore;
  }

  /** When to `prune` next, by the wall clock. Infinity if nothing expires. */
  nextExpiryMs(): number {
    let soonestMs = Number.POSITIVE_INFINITY;
    for (const grants of this.byScope.values()) {
      for (const grant of grants) soonestMs = Math.min(soonestMs, grant.expiresAtMs);
    }
    return soonestMs;
  }
}

function isLive(grant: Grant, nowMs: number): boolean {
  return nowMs < grant.expiresAtMs && !grant.isRevoked();
}
