/** A real OpenID Connect provider on loopback. Only its pages are ours, since its own load fonts from elsewhere. */

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

export const CLIENT_ID = "busway-console";
export const AUDIENCE = "https://servicebus.azure.net";
export const TOKEN_SECONDS = 600;

export async function startIdentityProvider() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://localhost:${(server.address() as AddressInfo).port}`;
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const key = await exportJWK(privateKey);
  const state = {
    url,
    isUp: true,
    /** By user's name. Whoever is taken out can no longer renew. */
    roles: new Map<string, string[]>(),
    /** Such as "authorization_code", "refresh_token" and "revoked". */
    events: [] as string[],
    stop: () => void server.close().closeAllConnections(),

    /** Registers the console of a server that has started since. */
    serve(consoleUrl: string) {
      const provider = new Provider(url, {
        jwks: { keys: [key] },
        cookies: { keys: ["a key for the tests' cookies"] },
        clients: [
          {
            client_id: CLIENT_ID,
            token_endpoint_auth_method: "none",
            grant_types: ["authorization_code", "refresh_token"],
            redirect_uris: [consoleUrl],
            post_logout_redirect_uris: [consoleUrl],
          },
        ],
        pkce: { required: () => true },
        claims: { openid: ["sub"], profile: ["name"] },
        ttl: {
          AccessToken: TOKEN_SECONDS,
          Grant: 3600,
          IdToken: 3600,
          Interaction: 600,
          RefreshToken: 3600,
          Session: 3600,
        },
        clientBasedCORS: (_, origin) => origin === new URL(consoleUrl).origin,
        issueRefreshToken: () => true,
        rotateRefreshToken: true,
        findAccount: (_, sub) =>
          state.roles.has(sub) ? { accountId: sub, claims: () => ({ sub, name: `${sub} Example` }) } : undefined,
        extraTokenClaims: (_, token) => ({ roles: state.roles.get("accountId" in token ? token.accountId : "") }),
        renderError: (context, out) => {
          context.body = out;
        },
        features: {
          devInteractions: { enabled: false },
          revocation: { enabled: true, allowedPolicy: () => true },
          resourceIndicators: {
            defaultResource: () => AUDIENCE,
            useGrantedResource: () => true,
            getResourceServerInfo: () => ({ scope: "", audience: AUDIENCE, accessTokenFormat: "jwt" }),
          },
          rpInitiatedLogout: {
            logoutSource: (context, form) => {
              context.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">Leave</button>`;
            },
          },
        },
      });
      provider.on("grant.success", (context) => state.events.push(String(context.oidc.params?.grant_type)));
      provider.on("refresh_token.destroyed", () => state.events.push("revoked"));
      const callback = provider.callback();
      server.on("request", (request, response) => {
        if (!state.isUp) request.socket.destroy();
        else if (request.url?.startsWith("/interaction/")) void askForName(provider, request, response);
        else void callback(request, response);
      });
    },
  };
  return state;
}

/** An empty name declines. */
async function askForName(provider: Provider, request: IncomingMessage, response: ServerResponse) {
  if (request.method === "GET") {
    const form = `<form method="post"><input name="user" aria-label="User"><button>Enter</button></form>`;
    response.writeHead(200, { "Content-Type": "text/html" }).end(form);
    return;
  }
  const accountId = new URLSearchParams(await text(request)).get("user");
  if (!accountId) {
    return provider.interactionFinished(request, response, { error: "access_denied", error_description: "Declined" });
  }
  const grant = new provider.Grant({ accountId, clientId: CLIENT_ID });
  grant.addOIDCScope("openid profile");
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}
