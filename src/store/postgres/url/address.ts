import { isIP } from "node:net";
import { homedir, userInfo } from "node:os";
import { bracketed } from "../../../base/hosts.ts";
import { StoreSetupError } from "../../errors.ts";
import { DEFAULT_SOCKET_FOLDERS, type DefaultPaths, defaultPaths, parametersOfService } from "./client-files.ts";
import { type Environment, InvalidUrlError, type Parameters, withVariables } from "./parameters.ts";
import { parametersOfUrl } from "./url-syntax.ts";

const DEFAULT_PORT = "5432";
const AUTHENTICATION_METHODS = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"];

export interface Host {
  /** What a certificate must show and the password file lists: a name, an IP address or a socket's folder. */
  readonly name: string;
  /** What is dialled, in turn. A path is a socket's folder. */
  readonly routes: readonly string[];
  readonly port: number;
}

export type SslMode = "disable" | "allow" | "prefer" | "no-verify" | "require" | "verify-ca" | "verify-full";

/** All that a URL, its service and the environment say of how to connect. It holds passwords, so it is never logged. */
export interface Address {
  /** Names the store and says where it is. */
  readonly label: string;
  readonly hosts: readonly Host[];
  readonly user: string;
  readonly database: string;
  readonly sslMode: SslMode;
  /** Those by which the server may authenticate us. */
  readonly authenticationMethods: readonly string[];
  readonly parameters: Parameters;
  /** The names in the URL that are no parameters of PostgreSQL's. */
  readonly passedOver: readonly string[];
  readonly paths: DefaultPaths;
  readonly environment: Environment;
}

/** Reads a URL as libpq does. It touches no network. */
export function readAddress(role: string, url: string, environment: Environment = process.env): Address {
  try {
    const paths = defaultPaths(environment.HOME || (orNothing(homedir) ?? "/"), environment);
    const passedOver: string[] = [];
    const ofUrl = withSslMode(parametersOfUrl(url, (name) => passedOver.push(name)));
    const service = ofUrl.service ?? environment.PGSERVICE;
    const ofService = service ? withSslMode(parametersOfService(service, paths, environment)) : {};
    const parameters = withSslMode(withVariables({ ...ofService, ...ofUrl }, environment));
    const user = parameters.user ?? (environment.USER || orNothing(() => userInfo().username));
    if (user === undefined) throw new InvalidUrlError("It names no user, and this process's account has no name.");
    const database = parameters.dbname ?? user;
    const hosts = hostsOf(parameters);
    return {
      label: `${role} at ${hosts.map(labelOfHost).join()}/${database}`,
      hosts,
      user,
      database,
      sslMode: sslModeOf(parameters, ofUrl),
      authenticationMethods: authenticationMethodsOf(parameters),
      parameters,
      passedOver,
      paths,
      environment,
    };
  } catch (error) {
    if (!(error instanceof InvalidUrlError)) throw error;
    throw new StoreSetupError(`The URL of the ${role} is not valid. ${error.message}`);
  }
}

export function labelOfHost({ name, port }: Pick<Host, "name" | "port">): string {
  return `${bracketed(name)}:${port}`;
}

/** A container's account often has neither a name nor a home. */
function orNothing(look: () => string): string | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Puts older spellings in terms of `sslmode`, so that a URL's outranks a variable. */
function withSslMode({ ssl, requiressl, ...parameters }: Parameters): Parameters {
  const ofSsl = ssl === "no-verify" ? ssl : ssl && (ssl === "true" || ssl === "1" ? "require" : "disable");
  const sslmode = parameters.sslmode ?? ofSsl ?? (requiressl && (requiressl === "1" ? "require" : "prefer"));
  return sslmode ? { ...parameters, sslmode } : parameters;
}

function hostsOf({ host, hostaddr, port = "" }: Parameters): Host[] {
  const [names, addresses, ports] = [host?.split(","), hostaddr?.split(","), port.split(",")];
  const count = (addresses ?? names)?.length ?? 1;
  if (names !== undefined && names.length !== count) {
    throw new InvalidUrlError(`'host' lists ${names.length} and 'hostaddr' ${count}, which must be as many.`);
  }
  if (ports.length !== 1 && ports.length !== count) {
    throw new InvalidUrlError(`'port' must list one port, or one for each of the ${count} hosts.`);
  }
  return Array.from({ length: count }, (_, index) =>
    hostOf(names?.[index] ?? "", addresses?.[index] ?? "", ports[ports.length === 1 ? 0 : index] || DEFAULT_PORT),
  );
}

function hostOf(name: string, address: string, portText: string): Host {
  const port = Number(portText);
  if (!/^\s*\d+\s*$/.test(portText) || port < 1 || port > 65_535) {
    throw new InvalidUrlError(
      "A port must be a number from 1 to 65535. Percent-encode a password's special characters.",
    );
  }
  if (address !== "" && isIP(address) === 0) throw new InvalidUrlError("'hostaddr' must list IP addresses.");
  if (name.startsWith("@")) throw new InvalidUrlError("'host' is an abstract socket, which is not supported.");
  if (address !== "") return { name: name || address, routes: [address], port };
  // Without a host, libpq takes the socket. Version 1 took localhost, so its data is there if the two differ.
  if (name === "") return { name: "localhost", routes: ["localhost", ...DEFAULT_SOCKET_FOLDERS], port };
  return { name, routes: [name], port };
}

function sslModeOf(parameters: Parameters, ofUrl: Parameters): SslMode {
  const { sslmode, sslrootcert, sslnegotiation, uselibpqcompat } = parameters;
  const isDirect = sslnegotiation === "direct";
  if (sslrootcert === "system") {
    if (sslmode === undefined || sslmode === "verify-full" || sslmode === "require") return "verify-full";
    throw new InvalidUrlError("sslrootcert=system needs sslmode=verify-full, since anyone can get such a certificate.");
  }
  // Version 1 checked the certificate for these, and `prefer` would answer a bad one by going on in plaintext.
  const mode = (sslmode ?? (ofUrl.sslrootcert !== undefined || isDirect ? "require" : "prefer")) as SslMode;
  if (isDirect && ["disable", "allow", "prefer"].includes(mode)) {
    throw new InvalidUrlError("sslnegotiation=direct needs an sslmode that always encrypts.");
  }
  if (mode === "require" && uselibpqcompat === "true") return sslrootcert === undefined ? "no-verify" : "verify-ca";
  return mode;
}

function authenticationMethodsOf({ require_auth }: Parameters): readonly string[] {
  if (require_auth === undefined) return AUTHENTICATION_METHODS;
  const isNegated = require_auth.startsWith("!");
  const items = require_auth.split(",");
  const listed = AUTHENTICATION_METHODS.filter((method) => items.includes(isNegated ? `!${method}` : method));
  if (listed.length !== items.length) {
    throw new InvalidUrlError(
      `'require_auth' must list some of ${AUTHENTICATION_METHODS.join(", ")}, with a ! before all or none.`,
    );
  }
  return isNegated ? AUTHENTICATION_METHODS.filter((method) => !listed.includes(method)) : listed;
}
