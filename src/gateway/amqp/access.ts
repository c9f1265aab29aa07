import type { Link } from "../../amqp/link.ts";
import { type Grant, GrantSet, missingRight, unauthorized } from "../../auth/grants.ts";
import type { RequiredRight } from "../../auth/rights.ts";
import type { Runtime, Timer } from "../../base/runtime.ts";
import type { Resource } from "../../model/paths.ts";
import type { RefusalLog } from "./refusal-log.ts";

interface Need {
  readonly resource: Resource;
  readonly right: RequiredRight;
}

/** What one connection has proved, and the links that stay open only as long as that holds. */
export class Access {
  private readonly grants: GrantSet;
  private readonly guarded = new Map<Link, readonly Need[]>();
  private expiry: { readonly atMs: number; readonly timer: Timer } | null = null;
  private isClosed = false;

  /** `admit` is asked once, with the first grant, and throws if the namespace has no room for the connection. */
  constructor(
    private readonly runtime: Runtime,
    private readonly log: RefusalLog,
    private readonly admit: (namespace: string) => void,
  ) {
    this.grants = new GrantSet(() => runtime.wallTimeMs());
  }

  get namespace(): string | null {
    return this.grants.namespace;
  }

  get principals(): string[] {
    return this.grants.principals();
  }

  add(grant: Grant): void {
    if (this.isClosed) return;
    if (this.grants.namespace === null) this.admit(grant.namespace);
    this.grants.add(grant);
    this.reviewAt(grant.expiresAtMs);
  }

  /** Returns the connection's namespace. */
  require(resource: Resource, right: RequiredRight): string {
    const { namespace } = this.grants;
    if (namespace === null || !this.grants.allows(resource, right)) throw missingRight(resource, right);
    return namespace;
  }

  actingGrant(resource: Resource, right: RequiredRight): Grant | null {
    return this.grants.actingGrant(resource, right);
  }

  /** The name of the key, or the subject of the token, that gives a right. */
  principalFor(resource: Resource, right: RequiredRight): string {
    return this.grants.find(resource, right)?.principal ?? "";
  }

  /** Like `require`, and closes the link when the right is lost. */
  guard(link: Link, resource: Resource, right: RequiredRight): string {
    const namespace = this.require(resource, right);
    this.guarded.set(link, [...(this.guarded.get(link) ?? []), { resource, right }]);
    link.onClose(() => this.guarded.delete(link));
    return namespace;
  }

  keysChanged(): void {
    if (this.grants.prune()) this.closeUnauthorizedLinks();
  }

  close(): void {
    this.isClosed = true;
    this.expiry?.timer.cancel();
  }

  private reviewAt(atMs: number): void {
    if (atMs >= (this.expiry?.atMs ?? Number.POSITIVE_INFINITY)) return;
    this.expiry?.timer.cancel();
    const timer = this.runtime.steadyClock.after(Math.max(1, atMs - this.runtime.wallTimeMs()), () => {
      this.expiry = null;
      this.grants.prune();
      // Even if nothing expired: a token may have been renewed by one with fewer rights.
      this.closeUnauthorizedLinks();
      this.reviewAt(this.grants.nextExpiryMs());
    });
    this.expiry = { atMs, timer };
  }

  private closeUnauthorizedLinks(): void {
    for (const [link, needs] of this.guarded) {
      const unmet = needs.find(({ resource, right }) => !this.grants.allows(resource, right));
      if (unmet === undefined) continue;
      const reason = unauthorized("The link's token has expired, or its key has been revoked.");
      link.close(this.log.refused("keep link", unmet.resource.path, reason));
    }
  }
}
