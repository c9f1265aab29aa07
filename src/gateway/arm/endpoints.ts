/** How a client reaches a namespace, starting from the address that it is known to reach: the one that it called. */

import { isIP } from "node:net";
import { bracketed, isLoopback } from "../../base/hosts.ts";
import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import { type Credential, connectionStringFor } from "../operations/connection-strings.ts";
import type { ArmCall } from "./call.ts";
import type { NamespaceScope } from "./namespace-scope.ts";

function namespaceOfHost({ catalog, context }: ArmCall): string | null {
  return catalog.findNamespace(context.host.split(".", 1)[0] ?? "")?.name ?? null;
}

/** A client with a JWT chooses its namespace by the first label of the host's name. */
function hostOf(call: ArmCall, { definition, name }: NamespaceScope): string {
  const { host } = call.context;
  const reached = namespaceOfHost(call);
  if ((reached ?? DEFAULT_NAMESPACE) === definition.name) return bracketed(host);
  const label = name.toLowerCase();
  if (isIP(host) === 0) return `${label}.${reached === null ? host : host.replace(/^[^.]*\./, "")}`;
  const named = isLoopback(host) ? "localhost" : call.hostnames.find((each) => isIP(each) === 0);
  return named === undefined ? bracketed(host) : `${label}.${named}`;
}

/** With its port, as Azure writes it. */
export function endpointOf(call: ArmCall, scope: NamespaceScope): string {
  const { protocol, port } = new URL(call.context.baseUrl);
  return `${protocol}//${hostOf(call, scope)}:${port || (call.context.secure ? 443 : 80)}/`;
}

/**
 * Tools call over TLS, but most SDKs for messaging then drop a port and must be told of the authority. So a development
 * server on a port of its own gives the plaintext form that it prints at start. Relay's clients have no such form.
 */
function prefersPlaintext({ isDevelopment, context }: ArmCall, { resource }: NamespaceScope): boolean {
  return isDevelopment && resource.provider === "Microsoft.ServiceBus" && new URL(context.baseUrl).port !== "";
}

/** It names the namespace in the key's name, so it needs no more of DNS than the request did. */
export function connectionStringOf(call: ArmCall, scope: NamespaceScope, credential: Credential): string {
  const { name } = scope.definition;
  const isElsewhere = name === DEFAULT_NAMESPACE && (namespaceOfHost(call) ?? name) !== name;
  const keyName = isElsewhere ? `${credential.keyName}@${name}` : credential.keyName;
  const secure = call.context.secure && !prefersPlaintext(call, scope);
  return connectionStringFor({ ...call.context, secure }, name, { ...credential, keyName });
}
