/** Signing in through the server's OpenID Connect issuer: the code flow with PKCE. Tokens last as long as the tab. */

import type * as Oidc from "/$console/oidc.js";
import type { SignIn } from "../../src/api/types.ts";
import { describeError } from "../lib/errors.ts";
import { navigate } from "../lib/route.ts";

const TIMEOUT_SECONDS = 10;
const RETRY_MS = 5000;
/** Of the time that a token has left when it is first seen. */
const RENEWAL_POINT = 0.75;

let opened: Promise<IssuerLogin> | undefined;

/** The page's one login. If the issuer has just sent the browser back, this finishes signing in. */
export function issuerLogin(settings: SignIn): Promise<IssuerLogin> {
  opened ??= import("/$console/oidc.js").then((library) => new IssuerLogin(library, settings).resume());
  return opened;
}

export class IssuerLogin {
  readonly issuerHost: string;
  /** Why the last sign-in failed or ended, if it did. */
  problem: Error | undefined;
  private readonly manager: Oidc.UserManager;
  private user: Oidc.User | null = null;
  private renewAtMs = Number.POSITIVE_INFINITY;
  private renewal: Promise<void> | undefined;

  constructor(
    private readonly library: typeof Oidc,
    { issuer, clientId, scope }: SignIn,
  ) {
    const store = new library.WebStorageStateStore({ store: sessionStorage });
    this.issuerHost = new URL(issuer).host;
    this.manager = new library.UserManager({
      authority: issuer,
      client_id: clientId,
      scope,
      redirect_uri: `${location.origin}/`,
      post_logout_redirect_uri: `${location.origin}/`,
      userStore: store,
      stateStore: store,
      // Renewing as a token is needed also works after a laptop's sleep, and needs no frame.
      automaticSilentRenew: false,
      requestTimeoutInSeconds: TIMEOUT_SECONDS,
      silentRequestTimeoutInSeconds: TIMEOUT_SECONDS,
    });
  }

  /** Null while nobody is signed in. */
  get name(): string | null {
    const profile = this.user?.profile;
    return profile ? (profile.name ?? profile.preferred_username ?? profile.email ?? profile.sub) : null;
  }

  async resume(): Promise<this> {
    const { href, search } = location;
    const query = new URLSearchParams(search);
    if (!query.has("state")) {
      this.adopt(await this.manager.getUser());
      return this;
    }
    // The code works once, so it must not stay in the history for a reload to find.
    history.replaceState(null, "", "/");
    try {
      const user = await this.manager.signinRedirectCallback(href);
      this.adopt(user);
      if (typeof user.state === "string" && user.state !== "") navigate(user.state);
    } catch (error) {
      this.problem = new Error(`Signing in failed: ${describeError(error)}`);
    }
    return this;
  }

  /** Leaves for the issuer, and comes back to the page that was asked for. */
  async signIn(): Promise<void> {
    if (!isSecureContext) throw new Error("Browsers allow this kind of sign-in only over HTTPS or on localhost.");
    await this.manager.signinRedirect({ state: location.hash }).catch((error: unknown) => {
      throw new Error(`${this.issuerHost} cannot be reached: ${describeError(error)}`);
    });
  }

  /** Null once the sign-in has ended. */
  async token(): Promise<string | null> {
    if (Date.now() >= this.renewAtMs) {
      // A refresh token may work only once, so requests share one renewal.
      this.renewal ??= this.renew().finally(() => {
        this.renewal = undefined;
      });
      if (this.user?.expired) await this.renewal;
    }
    return this.user && `Bearer ${this.user.access_token}`;
  }

  /** Ends it here whatever the issuer does, and there too if it can. Otherwise the next click would sign in again. */
  async signOut(): Promise<void> {
    this.renewAtMs = Number.POSITIVE_INFINITY;
    await this.renewal;
    const { manager, user } = this;
    await this.forget();
    try {
      if (user?.refresh_token !== undefined) await this.revoke(user.refresh_token);
      if (await manager.metadataService.getEndSessionEndpoint())
        await manager.signoutRedirect({ id_token_hint: user?.id_token });
    } catch {
      this.problem = new Error(
        `You are signed out here, but ${this.issuerHost} did not answer, so it may still know you.`,
      );
    }
  }

  async forget(): Promise<void> {
    this.problem = undefined;
    this.adopt(null);
    await this.manager.removeUser();
  }

  /** The library's own way fails on the plain-text answer that some issuers give. This fails only if there is none. */
  private async revoke(token: string): Promise<void> {
    const endpoint = await this.manager.metadataService.getRevocationEndpoint(true);
    if (endpoint === undefined) return;
    await fetch(endpoint, {
      method: "POST",
      mode: "no-cors",
      referrerPolicy: "origin",
      body: new URLSearchParams({ token, client_id: this.manager.settings.client_id }),
      signal: AbortSignal.timeout(TIMEOUT_SECONDS * 1000),
    });
  }

  private adopt(user: Oidc.User | null): void {
    this.user = user;
    const leftMs = 1000 * (user?.expires_in ?? Number.POSITIVE_INFINITY);
    this.renewAtMs = Date.now() + leftMs * (user?.refresh_token ? RENEWAL_POINT : 1);
  }

  private async renew(): Promise<void> {
    if (this.user?.refresh_token === undefined) return this.end("Your sign-in has expired.");
    try {
      this.adopt(await this.manager.signinSilent());
    } catch (error) {
      const isRefused = error instanceof this.library.ErrorResponse && error.error === "invalid_grant";
      if (isRefused) await this.end(`${this.issuerHost} has ended your sign-in.`);
      else this.renewAtMs = Date.now() + RETRY_MS;
    }
  }

  private async end(reason: string): Promise<void> {
    await this.forget();
    this.problem = new Error(reason);
  }
}
