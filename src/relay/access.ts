import type { IncomingMessage } from "node:http";
import type { Authenticator, Caller } from "../auth/authenticator.ts";
import { allows, type Grant, missingRight } from "../auth/grants.ts";
import { parseSignature } from "../auth/signature.ts";
import type { Catalog } from "../catalog/index.ts";
import type { Right } from "../model/authorization-rule.ts";
import type { NamespaceDefinition, RelayDefinition } from "../model/definitions.ts";
import type { RequestContext } from "../model/fronts.ts";
import { entityResource, type Resource } from "../model/paths.ts";
import { PARAMETER } from "./addresses.ts";
import { RelayError } from "./failures.ts";
import { TOKEN_HEADER } from "./headers.ts";
import { readParameter } from "./parameters.ts";

export interface ClientRequest {
  readonly request: IncomingMessage;
  readonly context: RequestContext;
}

/** What let a listener or sender in. Only an anonymous sender has no grant. */
export interface Admission {
  readonly relay: RelayDefinition;
  readonly grant: Grant | null;
}

/** The token from the two places that are the relay's alone. */
export function relayTokenOf({ request, context }: ClientRequest): string | null {
  const header = request.headers[TOKEN_HEADER];
  return typeof header === "string" ? header : readParameter(context.query, PARAMETER.token);
}

/** Who may listen and send, and for how long that holds. */
export class RelayAccess {
  constructor(
    private readonly catalog: Catalog,
    private readonly authenticator: Authenticator,
  ) {}

  /** A token for a namespace that does not exist fails here. One in `Authorization` is left for another front to refuse. */
  async namespaceOf(client: ClientRequest, token: string | null): Promise<NamespaceDefinition> {
    try {
      return this.authenticator.namespaceFor(client.context, token);
    } catch (error) {
      if (relayTokenOf(client) !== null)
        await this.authenticator.noteFailure(client.context, error, parseSignature(token ?? "")?.keyName);
      throw error;
    }
  }

  /** The relay that a path lies at or under. */
  async findRelay(namespace: NamespaceDefinition, segments: readonly string[]): Promise<RelayDefinition | null> {
    const entity = await this.catalog.findEntityAbove(namespace.name, segments);
    return entity?.kind === "relay" ? entity : null;
  }

  async admitSender(
    { context }: ClientRequest,
    token: string | null,
    relay: RelayDefinition,
    segments: readonly string[],
  ): Promise<Admission> {
    if (!relay.settings.requiresClientAuthorization) return { relay, grant: null };
    const resource = entityResource(relay.name, segments.join("/"));
    return { relay, grant: await this.authorize(token, context, resource, "Send") };
  }

  /** The protocol tells a token that is not valid (401) from one that does not reach far enough (403). */
  async authorize(token: string | null, caller: Caller, resource: Resource, right: Right): Promise<Grant> {
    const ownScope = { ...resource, path: parseSignature(token ?? "")?.scope ?? resource.path };
    const grant = await this.authenticator.authenticate(token, caller, ownScope);
    if (!allows(grant, resource, right))
      throw new RelayError(403, missingRight(resource, right).message, "unauthorized");
    return grant;
  }

  /** The relay as it is now, or null if it has been deleted. */
  current(relay: RelayDefinition): RelayDefinition | null {
    const entity = this.catalog.cachedEntity(relay.namespace, relay.name);
    return entity?.id === relay.id && entity.kind === "relay" ? entity : null;
  }

  isRevoked({ relay, grant }: Admission): boolean {
    return grant ? grant.isRevoked() : (this.current(relay)?.settings.requiresClientAuthorization ?? false);
  }
}
