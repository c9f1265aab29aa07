import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { OperationsClient } from "../../src/api/client.ts";
import { type Operation, ROUTES } from "../../src/api/route-table.ts";
import type { Access, Namespace, ReplyOf } from "../../src/api/types.ts";
import { meetsNeed } from "../../src/auth/rights.ts";
import { ALL_RIGHTS } from "../../src/model/keys.ts";
import { parseAddress, WHOLE_NAMESPACE } from "../../src/model/paths.ts";
import { isRefusal } from "../lib/errors.ts";
import { storedToken, tokenFrom } from "./credentials.ts";
import { type IssuerLogin, issuerLogin } from "./issuer-login.ts";

export interface Session {
  /** Acts on the namespace that is shown. */
  readonly api: OperationsClient;
  /** Acts on the whole unit. Null unless the user holds its root key. */
  readonly unitApi: OperationsClient | null;
  readonly namespace: Namespace;
  readonly access: Access;
  /** Whether the server would allow this, on an entity or else on the namespace. What it would not is not offered. */
  readonly may: (operation: Operation, path?: string) => boolean;
  /** Null unless the user signed in through the issuer. */
  readonly login: IssuerLogin | null;
  /** No token is needed, because the server is in development mode. */
  readonly isOpen: boolean;
  readonly version: string;
  /** By the clock of messages and locks, which need not agree with the browser's. */
  readonly nowMs: () => number;
}

/** The user must sign in. */
export interface NoSession {
  /** Null if only a key will do. */
  readonly offer: IssuerLogin | null;
  /** Why the last token does not work, if there is one. */
  readonly refusal: unknown;
}

/** A gateway of version 1 does not say, but it lets nobody else this far. */
const OF_A_MANAGER: Access = { principal: "", rights: ALL_RIGHTS, limited: [] };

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

function personalClient(login: IssuerLogin): OperationsClient {
  return new OperationsClient({ baseUrl: location.origin, token: async () => (await login.token()) ?? "" });
}

function judgeBy(access: Access, isUnitRoot: boolean): Session["may"] {
  return (operation, path) => {
    const { needs } = ROUTES[operation];
    if (needs === "nothing" || needs === "unit") return needs === "nothing" || isUnitRoot;
    return meetsNeed(access, needs, path === undefined ? WHOLE_NAMESPACE : parseAddress(path));
  };
}

/** `wanted` is a namespace other than the token's own. */
export async function openSession(wanted: string | null): Promise<Session | NoSession> {
  const server = await clientFor(null, wanted ?? undefined).call("getServer", {});
  const offer = server.open || server.signIn === undefined ? null : await issuerLogin(server.signIn);
  const needsLogin = !server.open && storedToken.value === null;
  if (needsLogin && !(await offer?.token())) return { offer, refusal: offer?.problem };
  try {
    return await sessionOf(server, needsLogin ? offer : null, wanted);
  } catch (refusal) {
    if (isRefusal(refusal, "unauthorized")) return { offer, refusal };
    throw refusal;
  }
}

async function sessionOf(
  { open: isOpen, version, nowMs }: ReplyOf<"getServer">,
  login: IssuerLogin | null,
  wanted: string | null,
): Promise<Session> {
  const offsetMs = nowMs - Date.now();
  const keyApi = isOpen ? clientFor(null) : signedInApi;
  const ownApi = login === null ? keyApi : personalClient(login);
  const { access = OF_A_MANAGER, ...own } = await ownApi.call("getOwnNamespace", {});
  const unitApi = isOpen || own.unitRoot ? ownApi : null;
  const may = judgeBy(access, unitApi !== null);
  const common = { unitApi, access, may, login, isOpen, version, nowMs: () => Date.now() + offsetMs };
  if (wanted === null || wanted === own.name || unitApi === null) return { ...common, api: ownApi, namespace: own };

  const { connectionString, ...namespace } = await unitApi.call("getNamespace", { name: wanted });
  const api = isOpen ? clientFor(null, namespace.name) : visitingClient(unitApi, namespace.name, connectionString);
  return { ...common, namespace, api };
}
