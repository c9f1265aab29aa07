import { createSecureContext, type SecureContext } from "node:tls";
import type { Logger } from "../../base/logger.ts";
import type { Certificates, KeyPair } from "../../gateway/listener/tls-terminator.ts";
import {
  type Identities,
  type Identity,
  lists,
  loadIdentities,
  type SettingStore,
  unnamedIdentity,
  vouchesFor,
} from "./stored-authorities.ts";

const RECHECK_MS = 3_600_000;
const CACHED_NAMES = 1_000;
const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** Certificates from the unit's own authorities, which are made on first use and kept in its store. */
export class LocalAuthority implements Certificates {
  private identities: Promise<Identities> | null = null;
  private checkedAtMs = 0;
  /** Anyone may ask for the certificates, so all who do at once share one read of the store. */
  private reading: Promise<Identities> | null = null;
  private readonly byName = new Map<string, Promise<SecureContext>>();

  constructor(
    private readonly store: SettingStore,
    private readonly hostnames: readonly string[],
    private readonly logger: Logger,
  ) {}

  /** The certificates that clients are to trust, as PEM. Read afresh if possible, since another node may have added one. */
  async certificate(): Promise<string> {
    const known = await this.known();
    this.reading ??= this.load().finally(() => {
      this.reading = null;
    });
    const identities = await this.reading.catch((error: unknown) => {
      this.logger.debug({ err: error }, "could not look for added authorities");
      return known;
    });
    return identities.map(({ authority }) => authority.cert).join("");
  }

  async current(): Promise<KeyPair> {
    return this.defaultOf(await this.known()).server;
  }

  /** A name stays with the oldest authority that can vouch for it, which is the one that its clients trust. */
  async forName(serverName: string): Promise<SecureContext | undefined> {
    const identities = await this.known();
    const identity = identities.find((each) => vouchesFor(each, serverName));
    if (identity === undefined) return undefined;
    const isListed = lists(identity, serverName);
    if (isListed ? identity === this.defaultOf(identities) : !this.isOurs(identities, serverName)) return undefined;

    let context = this.byName.get(serverName);
    if (context === undefined) {
      if (this.byName.size >= CACHED_NAMES) this.byName.clear();
      const keyPair = isListed
        ? Promise.resolve(identity.server)
        : import("./issuing.ts").then((issuing) => issuing.issueServerCertificate(identity.authority, [serverName]));
      context = keyPair.then(createSecureContext);
      this.byName.set(serverName, context);
    }
    return context;
  }

  /** A host's name, or a namespace as a label before one. */
  private isOurs(identities: Identities, serverName: string): boolean {
    const hosts = [...this.hostnames, ...identities.flatMap(({ names }) => names)];
    const [label = "", ...rest] = serverName.split(".");
    return hosts.includes(serverName) || (DNS_LABEL.test(label) && hosts.includes(rest.join(".")));
  }

  private defaultOf(identities: Identities): Identity {
    return unnamedIdentity(identities, this.hostnames) ?? identities[0];
  }

  /** Looks at the store now and then, for renewals. What was known stays in use while the store is down. */
  private known(): Promise<Identities> {
    if (this.identities === null) {
      this.checkedAtMs = Date.now();
      this.identities = this.load();
      this.identities.catch(() => {
        this.identities = null;
      });
    } else if (Date.now() - this.checkedAtMs > RECHECK_MS) {
      this.checkedAtMs = Date.now();
      void this.recheck();
    }
    return this.identities;
  }

  private async recheck(): Promise<void> {
    try {
      this.identities = Promise.resolve(await this.load());
      this.byName.clear();
    } catch (error) {
      this.logger.warn({ err: error }, "could not check whether the local certificate needs renewing");
    }
  }

  private load(): Promise<Identities> {
    return loadIdentities(this.store, this.hostnames, this.logger);
  }
}
