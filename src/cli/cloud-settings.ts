/** What each of Azure's tools needs to be told, in its own language. */

import { CLOUD_NAME } from "../model/cloud.ts";

export interface CloudSettings {
  /** Of Resource Manager, and of sign-in. */
  readonly endpoint: string;
  readonly subscriptionId: string;
  readonly tenantId: string;
  /** Null outside development mode, where the client is one of the issuer's. */
  readonly client: { readonly id: string; readonly secret: string } | null;
  /** Null if the server has a certificate of its own. */
  readonly caFile: string | null;
}

export const TOOL_SETTINGS = { az, terraform, javascript, dotnet };
export type Tool = keyof typeof TOOL_SETTINGS;

function shellWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** For a comment, which a line break in the path would end. */
function trustAdvice(variable: string, caFile: string | null, comment: string): string[] {
  return caFile === null ? [] : [`${comment} Run it with ${variable}=${shellWord(caFile).replace(/\p{Cc}/gu, "?")}`];
}

function az({ endpoint, tenantId, client, caFile }: CloudSettings): string[] {
  const { hostname, port } = new URL(endpoint);
  const login = client
    ? `${client.id} --password ${client.secret}`
    : '"$AZURE_CLIENT_ID" --password="$AZURE_CLIENT_SECRET"';
  return [
    "# az, in a POSIX shell. A directory of its own leaves your sign-in to Azure as it is.",
    `export AZURE_CONFIG_DIR="$HOME"/${shellWord(`.azure-busway/${hostname}-${port || 443}`)}`,
    "export AZURE_CORE_COLLECT_TELEMETRY=false AZURE_CORE_ERROR_RECOMMENDATION=off",
    ...(caFile === null ? [] : [`export REQUESTS_CA_BUNDLE=${shellWord(caFile)}`]),
    `grep -qsxF '[${CLOUD_NAME}]' "$AZURE_CONFIG_DIR/clouds.config" ||`,
    `  az cloud register --name ${CLOUD_NAME} --endpoint-resource-manager ${shellWord(endpoint)} &&`,
    // If a step fails, the sign-in must not go to Azure instead.
    `  az cloud set --name ${CLOUD_NAME} &&`,
    `  az login --service-principal --tenant ${tenantId} --username ${login} --output none`,
  ];
}

function terraform({ endpoint, subscriptionId, tenantId, client, caFile }: CloudSettings): string[] {
  const values = {
    metadata_host: new URL(endpoint).host,
    subscription_id: subscriptionId,
    tenant_id: tenantId,
    ...(client && { client_id: client.id, client_secret: client.secret }),
    use_cli: false,
    resource_provider_registrations: "none",
  };
  const width = Math.max(...Object.keys(values).map((name) => name.length));
  return [
    "# Terraform and OpenTofu, with version 4 of the provider.",
    ...trustAdvice("SSL_CERT_FILE", caFile, "#"),
    ...(client ? [] : ["# Set ARM_CLIENT_ID and ARM_CLIENT_SECRET to those of a client of the issuer."]),
    'provider "azurerm" {',
    "  features {}",
    ...Object.entries(values).map(([name, value]) => `  ${name.padEnd(width)} = ${JSON.stringify(value)}`),
    "}",
  ];
}

function clientArguments({ tenantId, client }: CloudSettings): string {
  return `"${tenantId}", ${client ? `"${client.id}", "${client.secret}"` : "clientId, clientSecret"}`;
}

function javascript(settings: CloudSettings): string[] {
  const { endpoint, subscriptionId, caFile } = settings;
  return [
    "// JavaScript, with @azure/identity and @azure/arm-servicebus.",
    ...trustAdvice("NODE_EXTRA_CA_CERTS", caFile, "//"),
    `const credential = new ClientSecretCredential(${clientArguments(settings)}, {`,
    `  authorityHost: "${endpoint}",`,
    "  disableInstanceDiscovery: true,",
    "});",
    `const client = new ServiceBusManagementClient(credential, "${subscriptionId}", { endpoint: "${endpoint}" });`,
  ];
}

function dotnet(settings: CloudSettings): string[] {
  const { endpoint, subscriptionId, caFile } = settings;
  return [
    "// C#, with Azure.Identity and Azure.ResourceManager.ServiceBus.",
    ...trustAdvice("SSL_CERT_FILE", caFile, "//"),
    `var credential = new ClientSecretCredential(${clientArguments(settings)},`,
    `    new ClientSecretCredentialOptions { AuthorityHost = new Uri("${endpoint}"), DisableInstanceDiscovery = true });`,
    `var client = new ArmClient(credential, "${subscriptionId}",`,
    `    new ArmClientOptions { Environment = new ArmEnvironment(new Uri("${endpoint}"), "${endpoint}") });`,
  ];
}
