import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { OperationsClient } from "../../src/api/client.ts";
import type { Namespace } from "../../src/api/types.ts";
import { storedToken, tokenFrom } from "./credentials.ts";

export interface Session {
  /** Acts on the namespace that is shown. */
  readonly api: OperationsClient;
  /** Acts on the whole unit. Null unless the user holds its root key. */
  readonly unitApi: OperationsClient | null;
  readonly namespace: Namespace;
  /** No token is needed, because the server is in development mode. */
  readonly isOpen: boolean;
  readonly version: string;
  /** By the clock of messages and locks, which need not agree with the browser's. */
  readonly nowMs: () => number;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  return useContext(SessionContext) as Session;
}

export function clientFor(token: string | null, namespace?: string): OperationsClient {
  return new OperationsClient({ baseUrl: location.origin, token: token === null ? undefined : () => token, namespace });
}

/** It reads the token anew each time, since replacing a secret changes it while requests are under way. */
const signedInApi = new OperationsClient({
  baseUrl: location.origin,
  token: () => storedToken.value ?? "",
  renewToken: async () => {},
});

/** Signs with that namespace's root key, which it asks the unit for again if the secret has been replaced. */
function visitingClient(unitApi: OperationsClient, namespace: string, connectionString: string): OperationsClient {
  let token = tokenFrom(connectionString);
  const renewToken = async (): Promise<void> => {
    token = tokenFrom((await unitApi.call("getNamespace", { name: namespace })).connectionString);
  };
  return new OperationsClient({ baseUrl: location.origin, namespace, token: () => token, renewToken });
}

/** Null if the user must sign in. `wanted` is a namespace other than the token's own. */
export async function openSession(wanted: string | null): Promise<Session | null> {
  const { open: isOpen, version, nowMs } = await clientFor(null).call("getServer", {});
  if (!isOpen && storedToken.value === null) return null;
  const offsetMs = nowMs - Date.now();
  const ownApi = isOpen ? clientFor(null) : signedInApi;
  const own = await ownApi.call("getOwnNamespace", {});
  const unitApi = isOpen || own.unitRoot ? ownApi : null;
  const common = { unitApi, isOpen, version, nowMs: () => Date.now() + offsetMs };
  if (wanted === null || wanted === own.name || unitApi === null) return { ...common, api: ownApi, namespace: own };

  const { connectionString, ...namespace } = await unitApi.call("getNamespace", { name: wanted });
  const api = isOpen ? clientFor(null, namespace.name) : visitingClient(unitApi, namespace.name, connectionString);
  return { ...common, namespace, api };
}
