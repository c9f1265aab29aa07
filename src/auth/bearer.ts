import { type NamespaceDefinition, nameKey } from "../model/definitions.ts";
import { includesRight } from "../model/keys.ts";
import type { Grant } from "./grants.ts";
import type { VerifiedToken } from "./jwt.ts";
import type { HeldRights } from "./rights.ts";
import { isRole, rightsOfRoles } from "./roles.ts";

const EVERY_NAMESPACE = "*";

/** Whoever has shown a good JWT, and what its roles give in each namespace. */
export class Bearer {
  readonly principal: string;
  readonly expiresAtMs: number;

  constructor(
    private readonly token: VerifiedToken,
    private readonly findNamespace: (nameOrAlias: string) => NamespaceDefinition | null,
  ) {
    this.principal = `jwt:${token.subject}`;
    this.expiresAtMs = token.expiresAtMs;
  }

  get hasRole(): boolean {
    return this.token.roles.some(isRole);
  }

  get viewsEveryNamespace(): boolean {
    return includesRight(this.rightsWhere(() => false).rights, "View");
  }

  /** Making and deleting namespaces needs this. */
  get managesEveryNamespace(): boolean {
    return this.rightsWhere(() => false).rights.includes("Manage");
  }

  /** Only in development mode, where the well-known key gives as much, does a JWT reach the unit's root key. */
  get reachesRootKey(): boolean {
    return this.token.namespace === null && this.managesEveryNamespace;
  }

  /** The namespace need not exist, so that a refusal does not tell whether it does. */
  rightsIn(nameOrAlias: string): HeldRights {
    const id = this.findNamespace(nameOrAlias)?.id;
    return this.rightsWhere((name) =>
      id === undefined ? nameKey(name) === nameKey(nameOrAlias) : this.findNamespace(name)?.id === id,
    );
  }

  /** It has no rights if no role holds there. */
  grantIn({ name, id }: NamespaceDefinition): Grant {
    return {
      namespace: name,
      namespaceId: id,
      principal: this.principal,
      scope: "",
      entity: null,
      ...this.rightsIn(name),
      expiresAtMs: this.expiresAtMs,
      isUnitRoot: false,
      isRevoked: () => this.findNamespace(name)?.id !== id,
    };
  }

  private rightsWhere(isMeant: (name: string) => boolean): HeldRights {
    return rightsOfRoles(this.token.roles, (named) => {
      const name = named ?? this.token.namespace;
      return name === null || named === EVERY_NAMESPACE || isMeant(name);
    });
  }
}
