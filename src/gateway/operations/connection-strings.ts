import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import type { RequestContext } from "../../model/fronts.ts";

export interface Credential {
  readonly keyName: string;
  readonly key: string;
  readonly entityPath?: string;
}

/** For the address that the request came to, since that one is known to work from where the client is. */
export function connectionStringFor(context: RequestContext, namespace: string, credential: Credential): string {
  const { keyName, key, entityPath } = credential;
  const isNamedByHost = context.host.startsWith(`${namespace}.`);
  const parts = [
    `Endpoint=sb://${new URL(context.baseUrl).host}`,
    `SharedAccessKeyName=${namespace === DEFAULT_NAMESPACE || isNamedByHost ? keyName : `${keyName}@${namespace}`}`,
    `SharedAccessKey=${key}`,
  ];
  if (entityPath !== undefined) parts.push(`EntityPath=${entityPath}`);
  if (!context.secure) parts.push("UseDevelopmentEmulator=true");
  return parts.join(";");
}
