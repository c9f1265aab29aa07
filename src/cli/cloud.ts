import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { Argument, type Command } from "commander";
import { parseConnectionString } from "../auth/connection-string.ts";
import { NO_REDIRECTS } from "../base/no-redirects.ts";
import { SUBSCRIPTION_ID, TENANT_ID } from "../model/cloud.ts";
import { DEVELOPMENT_KEY } from "../model/keys.ts";
import { type CloudSettings, TOOL_SETTINGS, type Tool } from "./cloud-settings.ts";
import { addClientFlags, type ClientFlags, printJson } from "./flags.ts";
import { explain } from "./operations/connect.ts";

const ANSWER_TIMEOUT_MS = 10_000;
/** Any would do. Some tools insist on the form of a GUID. */
const DEVELOPMENT_CLIENT_ID = "00000000-0000-0000-0000-000000000003";

const EXAMPLES = `
The tools speak only TLS. If the server has a local authority, its certificate is saved for them.

Examples:
  busway cloud                          the settings of every tool
  eval "$(busway cloud az)"             sign az in, for this shell alone
  busway cloud terraform > provider.tf  for OpenTofu too`;

export function define(command: Command): void {
  addClientFlags(command)
    .addArgument(new Argument("[tool]", "print only its settings").choices(Object.keys(TOOL_SETTINGS)))
    .option("--ca-file <path>", "where to save the local authority's certificate", "busway-ca.pem")
    .addHelpText("after", EXAMPLES)
    .action(async (tool: Tool | undefined, flags: ClientFlags & { readonly caFile: string }) => {
      const settings = await settingsOf(parseConnectionString(flags.connectionString).baseUrl, resolve(flags.caFile));
      if (flags.json) return printJson(settings);
      const printed = tool === undefined ? Object.values(TOOL_SETTINGS) : [TOOL_SETTINGS[tool]];
      process.stdout.write(`${printed.map((linesOf) => linesOf(settings).join("\n")).join("\n\n")}\n`);
    });
}

async function settingsOf(baseUrl: string, caFile: string): Promise<CloudSettings> {
  const metadata = await get(baseUrl, "/metadata/endpoints?api-version=2022-09-01");
  const { tokenSource } = Object(await metadata.json().catch(() => null));
  if (tokenSource === undefined) {
    throw new Error(`${baseUrl} does not serve Resource Manager: it answered ${metadata.status} for its metadata.`);
  }
  if (tokenSource === "none") {
    throw new Error("Tools need a token, and this server takes none. Start it with --oidc-issuer, or with --dev.");
  }
  const authority = await get(baseUrl, "/$ca");
  if (authority.ok) {
    await writeFile(caFile, await authority.text());
    process.stderr.write(`Saved the server's certificate authority as ${caFile}.\n`);
  } else if (authority.status !== 404) throw new Error(`${baseUrl} answered ${authority.status} for its certificate.`);
  // Every port takes TLS too.
  const endpoint = new URL(baseUrl.replace(/^http:/, "https:")).origin;
  return {
    endpoint,
    subscriptionId: SUBSCRIPTION_ID,
    tenantId: TENANT_ID,
    client: tokenSource === "development" ? { id: DEVELOPMENT_CLIENT_ID, secret: DEVELOPMENT_KEY } : null,
    caFile: authority.ok ? caFile : null,
  };
}

function get(baseUrl: string, path: string): Promise<Response> {
  const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  return fetch(baseUrl + path, { signal, ...NO_REDIRECTS }).catch((error: unknown) => {
    throw new Error(explain(error, baseUrl));
  });
}
