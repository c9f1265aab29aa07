import { CLOUD_NAME, SIGN_IN_PATH, TENANT_ID, type TokenSource } from "../../../model/cloud.ts";

/** `az` reads the names of version 2015-01-01 and the azurerm provider those of 2022-09-01, so it has both. */
export function cloudMetadata(baseUrl: string, audience: string, tokenSource: TokenSource): object {
  return {
    name: CLOUD_NAME,
    resourceManager: `${baseUrl}/`,
    portal: baseUrl,
    portalEndpoint: baseUrl,
    // The provider refuses any other tenant or kind of provider, as a sign of Azure Stack.
    authentication: {
      loginEndpoint: `${baseUrl}${SIGN_IN_PATH}`,
      audiences: [audience],
      tenant: "common",
      identityProvider: "AAD",
    },
    // Tools insist on these. None is served, and none may lead a tool to another host.
    graph: `${baseUrl}/`,
    graphEndpoint: `${baseUrl}/`,
    graphAudience: `${baseUrl}/`,
    microsoftGraphResourceId: `${baseUrl}/`,
    galleryEndpoint: `${baseUrl}/`,
    suffixes: { keyVaultDns: "vault.invalid", storage: "storage.invalid" },
    tokenSource,
  };
}

export function developmentIssuerMetadata(baseUrl: string): object {
  // The JavaScript library takes the first segment for the tenant, and overwrites it with its own.
  const root = `${baseUrl}/${TENANT_ID}`;
  return {
    issuer: root,
    token_endpoint: `${root}/oauth2/token`,
    // Libraries require these, and do not call them for client credentials.
    authorization_endpoint: `${root}/oauth2/authorize`,
    jwks_uri: `${root}/discovery/keys`,
    grant_types_supported: ["client_credentials"],
    token_endpoint_auth_methods_supported: ["client_secret_post", "client_secret_basic"],
  };
}
