import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import type { Logger } from "../../base/logger.ts";
import type { KeyPair } from "../../gateway/listener/tls-terminator.ts";
import type { GatewayStore } from "../../store/gateway-store.ts";

/** Part of the stored format. */
export interface Identity {
  /** The authority can vouch for these names and those under them, and for nothing else. */
  readonly names: readonly string[];
  readonly authority: KeyPair;
  readonly server: KeyPair;
}

/** Oldest first. */
export type Identities = readonly [Identity, ...Identity[]];

export type SettingStore = Pick<GatewayStore, "readSetting" | "swapSetting">;

const FIRST = "local-authority";
/** A list. It is kept apart because version 1 rewrites the first with only the fields that it knows. */
const ADDED = "added-authorities";
export const MAX_ADDED_AUTHORITIES = 100;
const LOCAL_NAMES = ["localhost", "127.0.0.1", "::1", "host.docker.internal"];
const RENEW_WITHIN_MS = 30 * 86_400_000;

export function vouchesFor({ names }: Identity, name: string): boolean {
  return names.some((own) => name === own || (isIP(own) === 0 && isIP(name) === 0 && name.endsWith(`.${own}`)));
}

/** Whether its server certificate has the name, itself or by a wildcard. */
export function lists({ names }: Identity, name: string): boolean {
  return names.includes(name) || wildcardsOf(names).includes(name.replace(/^[^.]+/, "*"));
}

/** The one for clients that send no server name: those that dial an address, or in Java a name without a dot. */
export function unnamedIdentity(identities: readonly Identity[], hostnames: readonly string[]): Identity | undefined {
  const unsent = hostnames.filter((name) => isIP(name) !== 0 || !name.includes("."));
  return identities.find(({ names }) => unsent.every((name) => names.includes(name)));
}

/**
 * The unit's authorities, renewed where due, with one more if they cannot serve this node's names. To add a name to an
 * authority instead would make every client that trusts it refuse every gateway.
 */
export async function loadIdentities(
  store: SettingStore,
  hostnames: readonly string[],
  logger: Logger,
): Promise<Identities> {
  const names = [...new Set([...LOCAL_NAMES, ...hostnames])];
  const first = await settle<Identity>(store, FIRST, null, (stored) =>
    stored ? renewed(stored, logger) : issue(names, null),
  );
  const serve = (all: readonly Identity[]): boolean =>
    unnamedIdentity(all, hostnames) !== undefined &&
    hostnames.every((name) => all.some((each) => vouchesFor(each, name)));

  let own: Identity | undefined;
  const added = await settle<Identity[]>(store, ADDED, "[]", async (stored) => {
    const all = await Promise.all((stored ?? []).map((each) => renewed(each, logger)));
    if (serve([first, ...all]) || all.length >= MAX_ADDED_AUTHORITIES) return all;
    own = await issue(names, null);
    return [...all, own];
  });
  if (!serve([first, ...added])) {
    const problem = `the unit has its ${MAX_ADDED_AUTHORITIES} added authorities, so a new --hostname has no certificate`;
    logger.error({ hostnames }, `${problem}; use a name under an earlier one, or --tls-cert`);
  } else if (added.some(({ authority }) => authority.cert === own?.authority.cert)) {
    logger.warn(
      { hostnames },
      "added an authority for a new --hostname; its clients must trust what `busway ca` now prints",
    );
  }
  return [first, ...added];
}

/** Stores what `improve` makes of a setting, unless it is `unset`. If another node writes first, builds on that. */
async function settle<Value>(
  store: SettingStore,
  name: string,
  unset: string | null,
  improve: (stored: Value | null) => Promise<Value>,
): Promise<Value> {
  let stored = await store.readSetting(name);
  for (;;) {
    const value = await improve(stored === null ? null : (JSON.parse(stored) as Value));
    const text = JSON.stringify(value);
    if (text === (stored ?? unset)) return value;
    stored = await store.swapSetting(name, text, stored);
  }
}

async function renewed(identity: Identity, logger: Logger): Promise<Identity> {
  const { names, authority, server } = identity;
  if (!expiresSoon(authority)) return expiresSoon(server) ? issue(names, authority) : identity;
  const { issueAuthority } = await import("./issuing.ts");
  logger.warn(
    { names },
    "an authority that was about to expire was issued again; clients must trust what `busway ca` now prints",
  );
  return issue(names, await issueAuthority(names, authority));
}

/** A server certificate, under a new authority unless one is given. */
async function issue(names: readonly string[], given: KeyPair | null): Promise<Identity> {
  const { issueAuthority, issueServerCertificate } = await import("./issuing.ts");
  const authority = given ?? (await issueAuthority(names, null));
  return { names, authority, server: await issueServerCertificate(authority, [...names, ...wildcardsOf(names)]) };
}

/** Clients accept no wildcard as short as `*.localhost`. */
function wildcardsOf(names: readonly string[]): string[] {
  return names.filter((name) => isIP(name) === 0 && name.includes(".")).map((name) => `*.${name}`);
}

function expiresSoon({ cert }: KeyPair): boolean {
  return Date.parse(new X509Certificate(cert).validTo) - Date.now() < RENEW_WITHIN_MS;
}
