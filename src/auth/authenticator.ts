import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import type { AuthorizationRule, Right } from "../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, type EntityDefinition, type NamespaceDefinition, nameKey } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import type { ClientInfo } from "../model/fronts.ts";
import { ALL_RIGHTS, DEVELOPMENT_KEY, findAuthorizationRule, includesRight, ROOT_KEY_NAME } from "../model/keys.ts";
import { excerpt } from "../model/names.ts";
import { type Resource, WHOLE_NAMESPACE } from "../model/paths.ts";
import { Bearer } from "./bearer.ts";
import { allows, covers, type Grant, isUnauthorized, missingRight, tokenExpired, unauthorized } from "./grants.ts";
import { type IssuerSettings, JwtVerifier } from "./jwt.ts";
import { RefusalBrake } from "./refusal-brake.ts";
import type { RequiredRight } from "./rights.ts";
import { isSignature, isSignedWith, parseSignature, secretsEqual } from "./signature.ts";

/** What is known of a client before it has proved anything. The host may have a port. */
export type Caller = Pick<ClientInfo, "host" | "foreignSite" | "remoteAddress"> & {
  /** Hears how signing in goes, in place of `onFailure`. */
  readonly observer?: SignInObserver;
};

export interface SignInFailure {
  readonly namespace: NamespaceDefinition | null;
  /** Only if the namespace has such a key, in case a secret was typed in the name's place. */
  readonly keyName: string | null;
  readonly error: unknown;
}

export interface SignInObserver {
  proved(grant: Grant): void;
  failed(failure: SignInFailure): void;
}

/** Where keys are looked up. The catalog is one. */
export interface KeyDirectory {
  findNamespace(nameOrAlias: string): NamespaceDefinition | null;
  defaultNamespace(): NamespaceDefinition;
  findEntity(
    namespace: string,
    name: string,
    options?: { readonly revalidate?: boolean },
  ): Promise<EntityDefinition | null>;
  /** An entity that `findEntity` has given stays here, kept up to date, until it is deleted. */
  cachedEntity(namespace: string, name: string): EntityDefinition | null;
}

export interface AuthenticatorOptions {
  readonly directory: KeyDirectory;
  readonly runtime: Pick<Runtime, "wallTimeMs" | "steadyClock">;
  readonly logger: Logger;
  /** Whether the well-known key and development tokens work. */
  readonly development: boolean;
  /** Whether any key at all passes for the well-known one. It counts only in development mode. */
  readonly acceptAnyKey?: boolean;
  readonly issuer: IssuerSettings | null;
  onFailure?(caller: Caller, failure: SignInFailure): void;
}

/** A claim to hold the key of a rule, and what it is worth if true. */
interface KeyClaim {
  /** `rule` or `rule@namespace`. */
  readonly keyName: string;
  readonly scope: string;
  readonly expiresAtMs: number;
  isProvedBy(key: string): boolean;
}

const KEYS_ARE_OFF = "LocalAuthDisabled: this namespace has disableLocalAuth set, so it takes a JWT and no key.";

/** Room for a JWT that lists a few hundred groups. */
export const MAX_TOKEN_LENGTH = 32 * 1024;

/**
 * Turns tokens and keys into grants. Every refusal is an `unauthorized` RefusalError that repeats no secret. Repeated
 * failures to prove anything are slowed here, for every front.
 */
export class Authenticator {
  readonly brake: RefusalBrake;
  /** Since the start, on every front. */
  failureCount = 0;
  private readonly directory: KeyDirectory;
  private readonly jwts: JwtVerifier;

  constructor(private readonly options: AuthenticatorOptions) {
    this.directory = options.directory;
    this.brake = new RefusalBrake(options.runtime.steadyClock, options.logger);
    this.jwts = new JwtVerifier(options.issuer, () => options.runtime.wallTimeMs(), options.logger);
  }

  /** The namespace that a request is for: by `rule@namespace` in its token, else by its host. It proves nothing. */
  namespaceFor(caller: Caller, token: string | null = null): NamespaceDefinition {
    const keyName = token === null ? undefined : parseSignature(token)?.keyName;
    return this.chooseNamespace(caller, keyName ?? "");
  }

  /** Checks a signature or JWT, with or without `Bearer`, and that it covers the resource. Rights are not judged. */
  async authenticate(token: string | null | undefined, caller: Caller, resource: Resource): Promise<Grant> {
    const grant = await this.byToken(token, caller, resource).catch((error: unknown) =>
      this.refuse(caller, error, claimedKeyName(token)),
    );
    caller.observer?.proved(grant);
    if (!covers(grant, resource)) throw unauthorized(`The token is not valid for '/${excerpt(resource.path)}'.`);
    return grant;
  }

  /** All that a single request needs. The grant says which namespace it is for. */
  async authorize(
    token: string | null | undefined,
    caller: Caller,
    resource: Resource,
    required: RequiredRight,
  ): Promise<Grant> {
    const grant = await this.authenticate(token, caller, resource);
    if (!allows(grant, resource, required)) throw missingRight(resource, required);
    return grant;
  }

  /** For a token that may be meant for a relayed service, so that it is no failure if it proves nothing here. */
  async wouldAuthorize(token: string | undefined, caller: Caller, resource: Resource, right: Right): Promise<boolean> {
    try {
      return allows(await this.byToken(token, caller, resource), resource, right);
    } catch (error) {
      if (error instanceof RefusalError) return false;
      throw error;
    }
  }

  /** For operations on the whole unit. */
  async authorizeUnit(token: string | null | undefined, caller: Caller, resource = WHOLE_NAMESPACE): Promise<Grant> {
    const grant = await this.authorize(token, caller, resource, "Manage");
    if (!grant.isUnitRoot) throw unauthorized(`This operation needs the default namespace's ${ROOT_KEY_NAME}.`);
    return grant;
  }

  /** For Resource Manager, where the path says which namespace is meant. It takes only a JWT. */
  async identify(header: string | undefined, caller: Caller): Promise<Bearer> {
    try {
      const token = /^Bearer +(.+)$/i.exec(header ?? "")?.[1];
      if (token === undefined || isSignature(token)) throw unauthorized("The request has no bearer token.");
      checkLength(token);
      const bearer = await this.bearerOf(token, caller);
      if (this.options.runtime.wallTimeMs() >= bearer.expiresAtMs) throw tokenExpired(bearer.expiresAtMs);
      return bearer;
    } catch (error) {
      return this.refuse(caller, error, undefined);
    }
  }

  /** Only to choose the front that judges a request. Null if the header holds no JWT that is meant for this server. */
  claimedRoles(header: string | undefined): Promise<readonly string[] | null> {
    return this.jwts.claimedRoles((header ?? "").replace(/^Bearer +/i, ""));
  }

  /** SASL PLAIN. It names no entity, so the rule is one of the namespace. */
  async authenticateKey(keyName: string, key: string, caller: Caller): Promise<Grant> {
    const isProvedBy = (known: string): boolean => secretsEqual(known, key);
    const claim = { keyName, scope: "", expiresAtMs: Number.POSITIVE_INFINITY, isProvedBy };
    const grant = await this.byKey(claim, caller, null).catch((error: unknown) => this.refuse(caller, error, keyName));
    caller.observer?.proved(grant);
    return grant;
  }

  /** For a key or token that proved nothing. Resolves when the client may be told. */
  noteFailure(caller: Caller, error: unknown, claimed = ""): Promise<void> {
    this.failureCount++;
    const [ruleName = "", named] = claimed.split("@");
    const namespace = named === undefined ? this.namespaceFor(caller) : this.directory.findNamespace(named);
    const keyName = findAuthorizationRule(namespace?.authorizationRules ?? [], ruleName)?.keyName ?? null;
    if (caller.observer) caller.observer.failed({ namespace, keyName, error });
    else this.options.onFailure?.(caller, { namespace, keyName, error });
    return this.brake.hold(caller.remoteAddress);
  }

  private async refuse(caller: Caller, error: unknown, claimed: string | undefined): Promise<never> {
    if (isUnauthorized(error)) await this.noteFailure(caller, error, claimed);
    throw error;
  }

  private async byToken(token: string | null | undefined, caller: Caller, resource: Resource): Promise<Grant> {
    if (!token) throw unauthorized("The request has no token.");
    checkLength(token);
    const bare = token.replace(/^Bearer +/i, "");
    const grant = await (isSignature(bare) ? this.bySignature(bare, caller, resource) : this.byJwt(bare, caller));
    if (this.options.runtime.wallTimeMs() >= grant.expiresAtMs) throw tokenExpired(grant.expiresAtMs);
    return grant;
  }

  private chooseNamespace(caller: Caller, keyName: string): NamespaceDefinition {
    const at = keyName.indexOf("@");
    if (at === -1) {
      const label = caller.host?.split(/[.:]/, 1)[0] ?? "";
      return this.directory.findNamespace(label) ?? this.directory.defaultNamespace();
    }
    const named = this.directory.findNamespace(keyName.slice(at + 1));
    if (named !== null) return named;
    throw this.isDeveloper(caller)
      ? unauthorized("The key's name ends in a namespace that does not exist. `busway namespace list` shows them.")
      : this.wrongKey(caller);
  }

  private bySignature(token: string, caller: Caller, resource: Resource): Promise<Grant> {
    const signature = parseSignature(token);
    if (signature === null) throw unauthorized("The token is malformed: it needs sr, sig, se and skn, once each.");
    return this.byKey({ ...signature, isProvedBy: (key) => isSignedWith(signature, key) }, caller, resource.entity);
  }

  private async byKey(claim: KeyClaim, caller: Caller, entityName: string | null): Promise<Grant> {
    const namespace = this.chooseNamespace(caller, claim.keyName);
    const ruleName = claim.keyName.split("@", 1)[0] ?? "";
    const isRoot = nameKey(ruleName) === nameKey(ROOT_KEY_NAME);
    const common = {
      namespace: namespace.name,
      namespaceId: namespace.id,
      principal: ruleName,
      scope: claim.scope,
      expiresAtMs: claim.expiresAtMs,
      entity: null,
      limited: [],
      isUnitRoot: isRoot && namespace.name === DEFAULT_NAMESPACE,
    };

    const takingKeys = (): NamespaceDefinition | null => {
      const current = this.current(namespace);
      return current?.resourceManager?.disableLocalAuth && !common.isUnitRoot ? null : current;
    };
    const ofNamespace = proveRule(claim, ruleName, () => takingKeys()?.authorizationRules);
    if (ofNamespace !== null) return { ...common, ...ofNamespace };

    const anyKeyWillDo = this.options.acceptAnyKey === true && this.isDeveloper(caller);
    if (isRoot && (anyKeyWillDo || claim.isProvedBy(DEVELOPMENT_KEY))) {
      this.checkDevelopmentCaller(caller, `The well-known key ${DEVELOPMENT_KEY}`);
      return { ...common, rights: ALL_RIGHTS, isRevoked: () => this.current(namespace) === null };
    }

    if (namespace.resourceManager?.disableLocalAuth) throw unauthorized(KEYS_ARE_OFF);
    if (entityName === null) throw this.wrongKey(caller);
    // The second look is for a key that was set through another gateway a moment ago.
    for (const revalidate of [false, true]) {
      const entity = await this.directory.findEntity(namespace.name, entityName, { revalidate });
      if (entity === null) break;
      const ofEntity = proveRule(claim, ruleName, () => {
        const current = takingKeys() && this.directory.cachedEntity(namespace.name, entityName);
        return current?.id === entity.id ? current.settings.authorizationRules : undefined;
      });
      if (ofEntity !== null) return { ...common, ...ofEntity, entity: nameKey(entity.name), isUnitRoot: false };
    }
    throw this.wrongKey(caller);
  }

  private async bearerOf(token: string, caller: Caller): Promise<Bearer> {
    const verified = await this.jwts.verify(token);
    if (verified.namespace === null) this.checkDevelopmentCaller(caller, "A development token");
    return new Bearer(verified, (name) => this.directory.findNamespace(name));
  }

  private async byJwt(token: string, caller: Caller): Promise<Grant> {
    const bearer = await this.bearerOf(token, caller);
    const namespace = this.namespaceFor(caller);
    const grant = bearer.grantIn(namespace);
    if (grant.rights.length + grant.limited.length > 0) return grant;
    throw unauthorized(`The token has no role in the namespace '${namespace.name}'.`);
  }

  /** Whether the well-known key would let this caller in. */
  private isDeveloper(caller: Caller): boolean {
    return this.options.development && !caller.foreignSite;
  }

  /**
   * One answer for a wrong rule or key. The name is not repeated, in case a key was typed in its place. The only key
   * that it ever names is the well-known one: a key that the operator chose may be in use elsewhere.
   */
  private wrongKey(caller: Caller): Error {
    const reason = "The token has an invalid signature: the key or its name is wrong.";
    if (!this.isDeveloper(caller)) return unauthorized(reason);
    const remedy = this.options.acceptAnyKey
      ? `the key name ${ROOT_KEY_NAME} with any key`
      : `the key name ${ROOT_KEY_NAME} with the key ${DEVELOPMENT_KEY}, or start it with --accept-any-key`;
    return unauthorized(
      `${reason} This server is in development mode: use ${remedy}. \`busway key show NAME\` shows the keys of other rules.`,
    );
  }

  private checkDevelopmentCaller(caller: Caller, credential: string): void {
    if (!this.options.development) throw unauthorized(`${credential} works only in development mode.`);
    if (caller.foreignSite) {
      throw unauthorized(
        `${credential} does not work from another site's page, or under a host name that is not ours.`,
      );
    }
  }

  /** Null once the namespace is deleted, even if another has taken its name. */
  private current(namespace: NamespaceDefinition): NamespaceDefinition | null {
    const current = this.directory.findNamespace(namespace.name);
    return current?.id === namespace.id ? current : null;
  }
}

function checkLength(token: string): void {
  if (token.length > MAX_TOKEN_LENGTH) throw unauthorized(`A token may be at most ${MAX_TOKEN_LENGTH} characters.`);
}

function claimedKeyName(token: string | null | undefined): string | undefined {
  return token && token.length <= MAX_TOKEN_LENGTH
    ? parseSignature(token.replace(/^Bearer +/i, ""))?.keyName
    : undefined;
}

/** Tries a claim against the rules as they are now, and gives a way to notice when that no longer holds. */
function proveRule(
  claim: KeyClaim,
  ruleName: string,
  currentRules: () => readonly AuthorizationRule[] | undefined,
): Pick<Grant, "rights" | "isRevoked"> | null {
  const rule = findAuthorizationRule(currentRules() ?? [], ruleName);
  if (rule === null) return null;
  const [key] = [rule.primaryKey, rule.secondaryKey].filter((candidate) => claim.isProvedBy(candidate));
  if (key === undefined) return null;
  const isRevoked = (): boolean => {
    const now = findAuthorizationRule(currentRules() ?? [], ruleName);
    if (now === null || (now.primaryKey !== key && now.secondaryKey !== key)) return true;
    return !rule.rights.every((right) => includesRight(now.rights, right));
  };
  return { rights: rule.rights, isRevoked };
}
