import { createPrivateKey, X509Certificate } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { delimiter, join } from "node:path";
import tls from "node:tls";
import { messageOf, StoreSetupError } from "../../errors.ts";
import type { Address, Host } from "../url/address.ts";

/** Of Debian and Alpine, Red Hat, SUSE, and macOS and the BSDs. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
/** The names that `openssl rehash` gives. */
const HASHED = { certificate: /^[\da-f]{8}\.\d+$/, revocationList: /^[\da-f]{8}\.r\d+$/ };
const REVOCATION_LIST = /-----BEGIN X509 CRL-----[^-]+-----END X509 CRL-----/g;

interface Trust {
  /** None for a connection that is encrypted and not checked. */
  readonly authorities: readonly string[];
  readonly checksName: boolean;
}

/** The TLS side of an address. Files are read for each connection, so certificates can be renewed with no restart. */
export class TlsSettings {
  /** Parsing a system's authorities blocks for a tenth of a second. */
  private last: { readonly source: string; readonly context: tls.SecureContext } | null = null;

  constructor(private readonly address: Address) {}

  async optionsFor({ name }: Host): Promise<tls.ConnectionOptions> {
    const { parameters } = this.address;
    const { authorities, checksName } = await this.trust();
    const secureContext = this.contextOf({
      ca: [...authorities],
      crl: authorities.length > 0 ? await this.revocationLists() : [],
      minVersion: (parameters.ssl_min_protocol_version ?? "TLSv1.2") as tls.SecureVersion,
      maxVersion: (parameters.ssl_max_protocol_version ?? "TLSv1.3") as tls.SecureVersion,
      ...(await this.identity()),
    });
    return {
      secureContext,
      rejectUnauthorized: authorities.length > 0,
      checkServerIdentity: (_, certificate) => (checksName ? checkName(name, certificate) : undefined),
      ...(parameters.sslsni !== "0" && isIP(name) === 0 && { servername: name }),
    };
  }

  private async trust(): Promise<Trust> {
    const { sslMode, parameters, environment } = this.address;
    if (sslMode === "no-verify") return { authorities: [], checksName: false };
    const extra = await readAll([environment.NODE_EXTRA_CA_CERTS]);
    if (parameters.sslrootcert === "system") {
      const system = await this.systemAuthorities();
      return { authorities: [...(system.length > 0 ? system : tls.rootCertificates), ...extra], checksName: true };
    }
    const file = await this.read("sslrootcert", "root.crt");
    const own = file === null ? [] : [file.toString()];
    const isNameOptional = sslMode === "allow" || sslMode === "prefer" || (sslMode === "verify-ca" && file !== null);
    if (isNameOptional) return { authorities: own, checksName: false };
    if (parameters.sslrootcert !== undefined) return { authorities: own, checksName: true };
    // Anyone can get a certificate from a public authority, so with those the name always counts.
    const authorities = [...own, ...(await this.systemAuthorities()), ...tls.rootCertificates, ...extra];
    return { authorities, checksName: true };
  }

  private async systemAuthorities(): Promise<string[]> {
    const { SSL_CERT_FILE, SSL_CERT_DIR } = this.address.environment;
    const bundles = await readAll(SSL_CERT_FILE ? [SSL_CERT_FILE] : SYSTEM_BUNDLES);
    const folders = SSL_CERT_DIR ? SSL_CERT_DIR.split(delimiter) : [];
    const hashed = await Promise.all(folders.map((folder) => readHashed(folder, HASHED.certificate).catch(() => [])));
    return [...bundles.slice(0, 1), ...hashed.flat()];
  }

  private async revocationLists(): Promise<string[]> {
    const { sslcrl, sslcrldir } = this.address.parameters;
    const file = sslcrl === undefined && sslcrldir !== undefined ? null : await this.read("sslcrl", "root.crl");
    const hashed =
      sslcrldir === undefined ? [] : await readHashed(sslcrldir, HASHED.revocationList).catch(unreadable("sslcrldir"));
    // Node reads only the first list of a text.
    const lists = [file ?? "", ...hashed].join("\n").match(REVOCATION_LIST) ?? [];
    if (lists.length > 0 || (sslcrl ?? sslcrldir) === undefined) return lists;
    throw new StoreSetupError(`${sslcrl === undefined ? "sslcrldir" : "sslcrl"} holds no revocation list in PEM`);
  }

  private async identity(): Promise<{ cert?: string; key?: string }> {
    const { sslcertmode, sslpassword = "" } = this.address.parameters;
    const certificate = sslcertmode === "disable" ? null : await this.read("sslcert", "postgresql.crt");
    if (certificate === null) return {};
    const key = await this.read("sslkey", "postgresql.key");
    if (key === null) throw new StoreSetupError("there is a client certificate, and no sslkey");
    return { cert: certificate.toString(), key: decryptKey(key, sslpassword) };
  }

  /** A file that was named must exist. The default one need not. */
  private read(parameter: "sslrootcert" | "sslcrl" | "sslcert" | "sslkey", usual: string): Promise<Buffer | null> {
    const named = this.address.parameters[parameter];
    if (named !== undefined) return readFile(named).catch(unreadable(parameter));
    return readFile(join(this.address.paths.certificates, usual)).catch(() => null);
  }

  private contextOf(options: tls.SecureContextOptions): tls.SecureContext {
    const source = JSON.stringify(options);
    try {
      if (this.last?.source !== source) this.last = { source, context: tls.createSecureContext(options) };
      return this.last.context;
    } catch (error) {
      throw new StoreSetupError(`sslcert, sslkey, sslrootcert or sslcrl cannot be used: ${messageOf(error)}`);
    }
  }
}

/** Unlike Node, libpq also finds an IP address among a certificate's names. */
function checkName(name: string, certificate: tls.PeerCertificate): Error | undefined {
  if (isIP(name) !== 0) {
    const parsed = new X509Certificate(certificate.raw);
    const subject = parsed.subjectAltName?.includes("IP Address:") ? "never" : "always";
    if (parsed.checkIP(name) ?? parsed.checkHost(name, { subject, wildcards: false })) return undefined;
  }
  return tls.checkServerIdentity(name, certificate);
}

function decryptKey(key: Buffer, passphrase: string): string {
  for (const form of [{}, ...(["pkcs8", "pkcs1", "sec1"] as const).map((type) => ({ format: "der" as const, type }))]) {
    try {
      return createPrivateKey({ key, passphrase, ...form })
        .export({ type: "pkcs8", format: "pem" })
        .toString();
    } catch {
      // It may be in the next form.
    }
  }
  throw new StoreSetupError("sslkey is no private key, or sslpassword does not open it");
}

function unreadable(parameter: string): (error: unknown) => never {
  return (error) => {
    throw new StoreSetupError(`${parameter} cannot be read: ${messageOf(error)}`);
  };
}

async function readHashed(folder: string, pattern: RegExp): Promise<string[]> {
  return readAll((await readdir(folder)).filter((name) => pattern.test(name)).map((name) => join(folder, name)));
}

/** Leaves out those that do not exist. */
async function readAll(paths: ReadonlyArray<string | undefined>): Promise<string[]> {
  const texts = await Promise.all(paths.map((path) => (path ? readFile(path, "utf8").catch(() => "") : "")));
  return texts.filter((text) => text !== "");
}
