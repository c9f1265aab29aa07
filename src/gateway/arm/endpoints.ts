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

/** It names the namespace in the key's name, so it needs no more of DNS than the request did. */
export function connectionStringOf(call: ArmCall, { definition }: NamespaceScope, credential: Credential): string {
  const isElsewhere =
    definition.name === DEFAULT_NAMESPACE && (namespaceOfHost(call) ?? DEFAULT_NAMESPACE) !== DEFAULT_NAMESPACE;
  const keyName = isElsewhere ? `${credential.keyName}@${DEFAULT_NAMESPACE}` : credential.keyName;
  return connectionStringFor(call.context, definition.name, { ...credential, keyName });
}
