import { type Command, InvalidArgumentError } from "commander";
import type { IssuerSettings } from "../auth/jwt.ts";
import { isRole, ROLE_FORM } from "../auth/roles.ts";
import { isLoopback, unbracketed } from "../base/hosts.ts";
import { repeatable } from "./flags.ts";

export interface IssuerFlags {
  readonly oidcIssuer?: string;
  readonly oidcAudience?: readonly string[];
  readonly oidcNamespace?: string;
  readonly oidcAssign?: IssuerSettings["assignments"];
  readonly oidcClientId?: string;
  readonly oidcScope?: string;
}

const DEFAULT_SCOPE = "openid profile";

export function addIssuerFlags(command: Command): Command {
  return command
    .option("--oidc-issuer <url>", "accept JWTs from this OpenID Connect issuer, written as in their iss claim")
    .option(
      "--oidc-audience <audience>",
      "what a JWT must be meant for; repeatable (default: Azure Service Bus and Azure Relay)",
      repeatable(String),
    )
    .option("--oidc-namespace <name>", "where a role holds unless it is written role@namespace (default: default)")
    .option(
      "--oidc-assign <id=role>",
      "give a role to the JWTs whose sub, oid or groups claim has this id; repeatable",
      repeatable(parseAssignment),
    )
    .option("--oidc-client-id <id>", "let people sign in to the console, as this public client of the issuer")
    .option("--oidc-scope <scopes>", `what the console asks the issuer for (default: ${DEFAULT_SCOPE})`);
}

export function parseRole(text: string): string {
  if (isRole(text)) return text;
  throw new InvalidArgumentError(`A role is ${ROLE_FORM}.`);
}

function parseAssignment(text: string): readonly [id: string, role: string] {
  const equals = text.lastIndexOf("=");
  if (equals < 1) throw new InvalidArgumentError("It must be an id, an equals sign and a role.");
  return [text.slice(0, equals), parseRole(text.slice(equals + 1))];
}

export function issuerOf(flags: IssuerFlags & { readonly dev?: boolean }): IssuerSettings | undefined {
  const { oidcIssuer: url, oidcAudience: audiences, oidcNamespace: namespace, oidcAssign: assignments } = flags;
  const { oidcClientId: id, oidcScope: scope = DEFAULT_SCOPE } = flags;
  if (id === undefined && flags.oidcScope !== undefined) throw new Error("--oidc-scope needs --oidc-client-id.");
  if (!scope.split(" ").includes("openid")) throw new Error("--oidc-scope must include openid.");
  if (id === "") throw new Error("--oidc-client-id must not be empty.");
  if (url === undefined) {
    if ((audiences ?? namespace ?? assignments ?? id) !== undefined)
      throw new Error("The --oidc flags need --oidc-issuer.");
    return undefined;
  }
  const parsed = URL.canParse(url) ? new URL(url) : null;
  // Whoever can change the issuer's keys on their way here can give themselves any role.
  const mayBePlain = parsed?.protocol === "http:" && (flags.dev === true || isLoopback(unbracketed(parsed.hostname)));
  if (parsed?.protocol !== "https:" && !mayBePlain) {
    throw new Error("--oidc-issuer must be an https URL. Plain http is allowed only on loopback or with --dev.");
  }
  return { url, audiences, namespace, assignments, consoleClient: id === undefined ? undefined : { id, scope } };
}
