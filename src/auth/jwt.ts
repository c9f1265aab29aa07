import type { JWTPayload, JWTVerifyGetKey } from "jose";
import type { Logger } from "../base/logger.ts";
import { NO_REDIRECTS } from "../base/no-redirects.ts";
import { TENANT_ID } from "../model/cloud.ts";
import { DEFAULT_NAMESPACE } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { DEVELOPMENT_KEY } from "../model/keys.ts";
import { tokenExpired, unauthorized } from "./grants.ts";
import { rolesAssigned, rolesIn } from "./roles.ts";

/** The OpenID Connect issuer whose tokens are trusted. */
export interface IssuerSettings {
  /** Exactly as in the `iss` claim. Its keys are found through `/.well-known/openid-configuration` under it. */
  readonly url: string;
  /** A token must be meant for one of these. By default, those that Azure's SDKs ask for. */
  readonly audiences?: readonly string[];
  /** Where a role holds when it does not name a namespace. By default, in the default one. */
  readonly namespace?: string;
  /** Roles for the tokens whose `sub`, `oid` or `groups` claim has an id, beside the roles that they list. */
  readonly assignments?: ReadonlyArray<readonly [id: string, role: string]>;
  /** The public client as which the console signs people in. Without it, the console takes only keys. */
  readonly consoleClient?: { readonly id: string; readonly scope: string };
}

export interface VerifiedToken {
  readonly subject: string;
  readonly roles: readonly string[];
  readonly expiresAtMs: number;
  /** Where its plain roles hold. Null for a development token, which anyone can make, and which holds everywhere. */
  readonly namespace: string | null;
}

const AZURE_AUDIENCES = ["https://servicebus.azure.net", "https://relay.azure.net"].flatMap((url) => [url, `${url}/`]);
const DEVELOPMENT_ISSUER = "busway-development";
const DEVELOPMENT_SECRET = Buffer.from(DEVELOPMENT_KEY);
const PUBLIC_KEY_ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
];
const ISSUER_TIMEOUT_MS = 5000;
const KEYS_MAX_AGE_MS = 10 * 60_000;
/** So that tokens with made-up key ids cannot turn the server against the issuer. */
const FETCH_COOLDOWN_MS = 5000;
/** An issuer whose clock is ahead must not make fresh tokens fail. Expiry gets no such grace. */
const NOT_BEFORE_TOLERANCE_SECONDS = 60;

export interface DevelopmentTokenRequest {
  readonly subject: string;
  readonly roles: readonly string[];
  readonly expiresAtMs: number;
}

export async function createDevelopmentToken(request: DevelopmentTokenRequest): Promise<string> {
  const { SignJWT } = await import("jose");
  // Without `oid`, the azurerm provider would ask Microsoft Graph who it is.
  return new SignJWT({ roles: request.roles, oid: request.subject, tid: TENANT_ID })
    .setProtectedHeader({ alg: "HS256", typ: "JWT" })
    .setIssuer(DEVELOPMENT_ISSUER)
    .setSubject(request.subject)
    .setExpirationTime(Math.floor(request.expiresAtMs / 1000))
    .sign(DEVELOPMENT_SECRET);
}

async function fetchJson(url: string): Promise<unknown> {
  const response = await fetch(url, { signal: AbortSignal.timeout(ISSUER_TIMEOUT_MS), ...NO_REDIRECTS });
  if (!response.ok) throw new Error(`${url} answered with status ${response.status}`);
  return response.json();
}

export function audiencesOf(issuer: IssuerSettings | null): readonly string[] {
  return issuer?.audiences ?? AZURE_AUDIENCES;
}

export function discoveryUrl(issuerUrl: string): string {
  return `${issuerUrl.replace(/\/$/, "")}/.well-known/openid-configuration`;
}

/** What the issuer says of itself, such as where its endpoints are. */
export async function discover(issuerUrl: string): Promise<Readonly<Record<string, unknown>>> {
  return Object(await fetchJson(discoveryUrl(issuerUrl)));
}

async function fetchKeys(issuerUrl: string): Promise<JWTVerifyGetKey> {
  const { createLocalJWKSet } = await import("jose");
  const keysUrl = (await discover(issuerUrl)).jwks_uri;
  if (typeof keysUrl !== "string") throw new Error("the issuer's configuration has no jwks_uri");
  if (issuerUrl.startsWith("https:") && !keysUrl.startsWith("https:")) throw new Error("jwks_uri is not an https URL");
  return createLocalJWKSet((await fetchJson(keysUrl)) as Parameters<typeof createLocalJWKSet>[0]);
}

/** Checks JWTs. The issuer's last known keys stand while it cannot be reached. */
export class JwtVerifier {
  private keys: JWTVerifyGetKey | null = null;
  private fetching: Promise<void> = Promise.resolve();
  private fetchedAtMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly issuer: IssuerSettings | null,
    private readonly wallTimeMs: () => number,
    private readonly logger: Logger,
  ) {}

  /** What a token says that it gives here, unproved and whatever its age. Null if it is meant for another service. */
  async claimedRoles(token: string): Promise<readonly string[] | null> {
    const { decodeJwt } = await import("jose");
    const { issuer } = this;
    let claims: JWTPayload;
    try {
      claims = decodeJwt(token);
    } catch {
      return null;
    }
    if (claims.iss === DEVELOPMENT_ISSUER) return verified(claims, null).roles;
    if (issuer === null || claims.iss !== issuer.url) return null;
    const isForUs = audiencesOf(issuer).some((audience) => [claims.aud].flat().includes(audience));
    return isForUs ? verified(claims, issuer).roles : null;
  }

  async verify(token: string): Promise<VerifiedToken> {
    const { decodeJwt, jwtVerify, errors } = await import("jose");
    const common = {
      requiredClaims: ["exp"],
      currentDate: new Date(this.wallTimeMs()),
      clockTolerance: NOT_BEFORE_TOLERANCE_SECONDS,
    };
    try {
      const claimedIssuer = decodeJwt(token).iss;
      if (claimedIssuer === DEVELOPMENT_ISSUER) {
        return verified(
          (await jwtVerify(token, DEVELOPMENT_SECRET, { ...common, algorithms: ["HS256"] })).payload,
          null,
        );
      }
      const { issuer } = this;
      if (issuer === null || claimedIssuer !== issuer.url) {
        throw unauthorized("The token is not from an issuer that this server trusts.");
      }
      const options = {
        ...common,
        algorithms: PUBLIC_KEY_ALGORITHMS,
        audience: [...audiencesOf(issuer)],
      };
      return verified((await jwtVerify(token, this.keyFinder(issuer), options)).payload, issuer);
    } catch (error) {
      if (error instanceof RefusalError) throw error;
      if (error instanceof errors.JWTExpired) throw tokenExpired((error.payload.exp ?? 0) * 1000);
      if (error instanceof errors.JWTClaimValidationFailed) {
        throw unauthorized(`The token's '${error.claim}' claim is missing or is not accepted here.`);
      }
      throw unauthorized("The token is neither a shared access signature nor a correctly signed JWT.");
    }
  }

  private keyFinder(issuer: IssuerSettings): JWTVerifyGetKey {
    return async (header, token) => {
      const known = this.keys;
      if (known !== null) {
        void this.refresh(issuer, KEYS_MAX_AGE_MS);
        // A key that is not known may be the issuer's newest.
        const key = await Promise.resolve(known(header, token)).catch(() => null);
        if (key !== null) return key;
      }
      await this.refresh(issuer, FETCH_COOLDOWN_MS);
      if (this.keys === null) throw new RefusalError("serverBusy", "The issuer of the token cannot be reached.");
      return this.keys(header, token);
    };
  }

  private refresh(issuer: IssuerSettings, ifOlderThanMs: number): Promise<void> {
    if (this.wallTimeMs() - this.fetchedAtMs >= ifOlderThanMs) {
      this.fetchedAtMs = this.wallTimeMs();
      this.fetching = fetchKeys(issuer.url).then(
        (keys) => {
          this.keys = keys;
        },
        (error: unknown) => this.logger.warn({ issuer: issuer.url, err: error }, "cannot fetch the issuer's keys"),
      );
    }
    return this.fetching;
  }
}

function verified(claims: JWTPayload, issuer: IssuerSettings | null): VerifiedToken {
  return {
    subject: typeof claims.sub === "string" ? claims.sub : "",
    roles: [...rolesIn(claims, audiencesOf(issuer)), ...rolesAssigned(claims, issuer?.assignments ?? [])],
    expiresAtMs: (claims.exp ?? 0) * 1000,
    namespace: issuer && (issuer.namespace ?? DEFAULT_NAMESPACE),
  };
}
