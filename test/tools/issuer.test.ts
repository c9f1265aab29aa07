import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { expect, onTestFinished, test } from "vitest";
import { makeCertificates } from "../store/connecting/support.ts";
import { ROOT_KEY } from "../support/secured-server.ts";
import { ServerProcess, temporaryDirectory } from "../support/server.ts";
import { Workstation } from "./workstation.ts";

const AUDIENCE = "https://busway.test";
const SECRET = "the secret that the issuer knows";
const ROLES: Record<string, string[]> = { platform: ["Manage@*"], team: ["Manage@contoso-shop"] };

const CONFIGURATION = `
terraform {
  required_providers {
    azurerm = { source = "registry.terraform.io/hashicorp/azurerm" }
  }
}
data "azurerm_resource_group" "shop" {
  name = "shop-group"
}
resource "azurerm_servicebus_queue" "orders" {
  name         = "orders"
  namespace_id = "\${data.azurerm_resource_group.shop.id}/providers/Microsoft.ServiceBus/namespaces/contoso-shop"
}`;

/** A real OpenID Connect provider with TLS, which `az` insists on. */
async function startIssuer(tls: { cert: Buffer; key: Buffer }) {
  const server = createServer(tls).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const url = `https://localhost:${(server.address() as AddressInfo).port}`;
  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  const provider = new Provider(url, {
    jwks: { keys: [await exportJWK(privateKey)] },
    clients: Object.keys(ROLES).map((id) => ({
      client_id: id,
      client_secret: SECRET,
      token_endpoint_auth_method: "client_secret_post",
      grant_types: ["client_credentials"],
      response_types: [],
    })),
    ttl: { ClientCredentials: 3600 },
    extraTokenClaims: (_, { clientId = "" }) => ({ roles: ROLES[clientId], oid: clientId }),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        defaultResource: () => AUDIENCE,
        getResourceServerInfo: () => ({ scope: "", audience: AUDIENCE, accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  return url;
}

test("in production az and OpenTofu sign in at the issuer, and can do what their roles allow", async () => {
  const directory = temporaryDirectory();
  makeCertificates(directory);
  const [ca, cert, key] = ["ca.crt", "server.crt", "server.key"].map((name) => join(directory, name));
  const issuer = await startIssuer({ cert: readFileSync(cert!), key: readFileSync(key!) });
  const flags = `--root-key ${ROOT_KEY} --oidc-issuer ${issuer} --oidc-audience ${AUDIENCE} --tls-cert ${cert} --tls-key ${key}`;
  const server = await ServerProcess.start(flags.split(" "), { env: { NODE_EXTRA_CA_CERTS: ca! } });
  const connectionString = `Endpoint=sb://localhost:${server.port}`;
  const trust = { REQUESTS_CA_BUNDLE: ca, SSL_CERT_FILE: ca, NODE_EXTRA_CA_CERTS: ca };

  const platform = new Workstation(connectionString);
  Object.assign(platform.env, trust, { AZURE_CLIENT_ID: "platform", AZURE_CLIENT_SECRET: "SAS_KEY_VALUE" });
  await expect(platform.signInAz()).rejects.toThrow("client authentication failed");
  platform.env.AZURE_CLIENT_SECRET = SECRET;
  await platform.signInAz();
  await platform.az("group create --name shop-group --location northeurope");
  await platform.az("servicebus namespace create -g shop-group -n contoso-shop");

  const team = new Workstation(connectionString);
  Object.assign(team.env, trust, { ARM_CLIENT_ID: "team", ARM_CLIENT_SECRET: SECRET });
  await team.initTofu(CONFIGURATION);
  expect(await team.tofu("apply -auto-approve")).toContain("1 added");
  team.write("other.tf", 'data "azurerm_resource_group" "other" { name = "bank-group" }');
  await expect(team.tofu("plan")).rejects.toThrow("AuthorizationFailed");
});
