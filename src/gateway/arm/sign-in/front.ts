import { audiencesOf, discoveryUrl, type IssuerSettings } from "../../../auth/jwt.ts";
import type { Runtime } from "../../../base/runtime.ts";
import { SIGN_IN_PATH, TENANT_ID, type TokenSource } from "../../../model/cloud.ts";
import { type HttpExchange, type HttpFront, sendJson } from "../../../model/fronts.ts";
import type { IssuerEndpoints } from "../../issuer-endpoints.ts";
import { isNotForTools, type Lookups, staysWithEntity } from "../request-shape.ts";
import { issueDevelopmentToken, sendOauthError } from "./development-tokens.ts";
import { cloudMetadata, developmentIssuerMetadata } from "./metadata.ts";

export interface SignInOptions extends Lookups {
  readonly runtime: Pick<Runtime, "wallTimeMs">;
  readonly isDevelopment: boolean;
  readonly issuer: { readonly settings: IssuerSettings; readonly endpoints: IssuerEndpoints } | null;
}

/** Tools that read the metadata add any tenant to its path. SDKs take only a host, and add ours. */
const ROOT = `^(${SIGN_IN_PATH}(/[^/]+)?|/${TENANT_ID})`;
const DISCOVERY = new RegExp(`${ROOT}(/v2\\.0)?/\\.well-known/openid-configuration$`);
const TOKEN = new RegExp(`${ROOT}/oauth2(/v2\\.0)?/token$`);
const FIRST_SEGMENTS = ["metadata", SIGN_IN_PATH.split("/")[1], TENANT_ID];
/** Those of administration clients have no day, so a queue may still have the name `metadata/endpoints`. */
const METADATA_VERSION = /^(\d{4}-\d\d-\d\d|1\.0)$/;

const NO_TOKEN_SOURCE =
  "This server gives no tokens outside development mode. Start it with --oidc-issuer, and sign in there.";

/**
 * What tools ask before they have a token: the cloud's endpoints, and sign-in. Outside development mode they are sent on to
 * the issuer, and their secrets are not read.
 */
export class SignInFront implements HttpFront {
  constructor(private readonly options: SignInOptions) {}

  /** It comes before relays, or whoever made one with such a name would be handed other people's secrets. */
  async serve(exchange: HttpExchange): Promise<boolean> {
    const { request, context } = exchange;
    if (!FIRST_SEGMENTS.includes(context.segments[0]) || (await isNotForTools(exchange, this.options))) return false;
    // No tool that is signing in has a token yet.
    const hasToken = /^(?!Basic )./i.test(request.headers.authorization ?? "");
    if (hasToken && (await staysWithEntity(exchange, this.options))) return false;
    // Tools join an endpoint that ends in a slash to a path that begins with one.
    const path = `/${context.segments.join("/")}`;
    if (request.method === "GET" && path === "/metadata/endpoints") return this.describeCloud(exchange);
    if (request.method === "GET" && DISCOVERY.test(path)) this.describeIssuer(exchange);
    else if (request.method === "POST" && TOKEN.test(path)) await this.grantToken(exchange);
    else return false;
    return true;
  }

  private get tokenSource(): TokenSource {
    if (this.options.isDevelopment) return "development";
    return this.options.issuer === null ? "none" : "issuer";
  }

  private describeCloud({ response, context }: HttpExchange): boolean {
    if (!METADATA_VERSION.test(context.query.get("api-version") ?? "")) return false;
    const [audience = ""] = audiencesOf(this.options.issuer?.settings ?? null);
    sendJson(response, 200, cloudMetadata(context.baseUrl, audience, this.tokenSource));
    return true;
  }

  private describeIssuer(exchange: HttpExchange): void {
    const { isDevelopment, issuer } = this.options;
    if (isDevelopment) sendJson(exchange.response, 200, developmentIssuerMetadata(exchange.context.baseUrl));
    else if (issuer === null) sendOauthError(exchange, 404, "invalid_request", NO_TOKEN_SOURCE);
    else redirect(exchange, discoveryUrl(issuer.settings.url));
  }

  /** The azurerm provider does not discover the token endpoint, but it follows a redirect. */
  private async grantToken(exchange: HttpExchange): Promise<void> {
    const { isDevelopment, issuer, authenticator, runtime } = this.options;
    if (isDevelopment) return issueDevelopmentToken(exchange, authenticator, runtime.wallTimeMs());
    if (issuer === null) return sendOauthError(exchange, 404, "invalid_request", NO_TOKEN_SOURCE);
    const endpoint = await issuer.endpoints.tokenEndpoint();
    if (endpoint !== null) return redirect(exchange, endpoint);
    const description = "The issuer cannot be reached, or names no token endpoint that is as secure as its own URL.";
    sendOauthError(exchange, 503, "temporarily_unavailable", description);
  }
}

function redirect({ response }: HttpExchange, url: string): void {
  response.writeHead(307, { Location: new URL(url).href, "Content-Length": 0, "Cache-Control": "no-store" }).end();
}
