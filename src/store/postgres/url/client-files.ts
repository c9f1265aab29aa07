/** The files that libpq reads beside a URL: services and passwords. */

import { existsSync, readFileSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, StoreSetupError } from "../../errors.ts";
import { type Environment, InvalidUrlError, type Parameters, readParameter } from "./parameters.ts";

const IS_WINDOWS = process.platform === "win32";
/** Where Debian's and Red Hat's builds look. */
const SYSTEM_FOLDERS = ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc"];
/** Where Debian's and Red Hat's builds put their socket, and where others do. */
export const DEFAULT_SOCKET_FOLDERS = ["/var/run/postgresql", "/tmp"];
const PASSWORD_LINE = new RegExp(`^${String.raw`((?:\\.|[^\\:])*):`.repeat(4)}${String.raw`((?:\\.|[^\\:])*\\?)`}`);

export interface DefaultPaths {
  readonly passwords: string;
  readonly services: string;
  /** Holds root.crt, root.crl, postgresql.crt and postgresql.key. */
  readonly certificates: string;
}

export function defaultPaths(home: string, environment: Environment): DefaultPaths {
  const folder = IS_WINDOWS ? join(environment.APPDATA ?? home, "postgresql") : home;
  return {
    passwords: join(folder, IS_WINDOWS ? "pgpass.conf" : ".pgpass"),
    services: join(folder, ".pg_service.conf"),
    certificates: IS_WINDOWS ? folder : join(folder, ".postgresql"),
  };
}

export function parametersOfService(service: string, paths: DefaultPaths, environment: Environment): Parameters {
  const { PGSERVICEFILE, PGSYSCONFDIR } = environment;
  const systemFiles = (PGSYSCONFDIR ? [PGSYSCONFDIR] : SYSTEM_FOLDERS).map((folder) => join(folder, "pg_service.conf"));
  const files = [PGSERVICEFILE || paths.services, ...systemFiles];
  for (const file of files.filter((path) => existsSync(path))) {
    const lines = readLines(file);
    const start = lines.findIndex((line) => line.startsWith(`[${service}]`));
    if (start < 0) continue;
    const parameters: Parameters = {};
    for (const [index, line] of lines.entries()) {
      if (index <= start || line === "" || line.startsWith("#")) continue;
      if (line.startsWith("[")) break;
      const [, name, value = ""] = /^(\w+)=(.*)$/.exec(line) ?? [];
      if (name === undefined || name === "service") {
        throw new InvalidUrlError(`Line ${index + 1} of ${file} must be NAME=VALUE, and name no other service.`);
      }
      Object.assign(parameters, { ...readParameter(name, value, `'${name}' in ${file}`), ...parameters });
    }
    return parameters;
  }
  throw new InvalidUrlError(`The service that it or PGSERVICE names is in none of ${files.join(", ")}.`);
}

function readLines(file: string): string[] {
  try {
    return readFileSync(file, "utf8")
      .split("\n")
      .map((line) => line.trim());
  } catch (error) {
    throw new InvalidUrlError(`The service file cannot be read: ${messageOf(error)}.`);
  }
}

/** `wanted` is the host, port, database and user. The file is read each time, so a password can change with no restart. */
export async function passwordFromFile(file: string, wanted: readonly string[]): Promise<string | undefined> {
  const status = await stat(file).catch(() => null);
  if (status === null) return undefined;
  if (!status.isFile() || (!IS_WINDOWS && (status.mode & 0o077) !== 0)) {
    throw new StoreSetupError(
      `the password file ${file} must be a plain file that only its owner can read (chmod 600)`,
    );
  }
  const unescaped = (field: string): string => field.replaceAll(/\\(.)/g, "$1");
  // To libpq, the socket in its default folder is localhost.
  const isUsualSocket = DEFAULT_SOCKET_FOLDERS.includes(wanted[0] ?? "");
  const matches = (field: string, index: number): boolean =>
    field === "*" || unescaped(field) === wanted[index] || (index === 0 && isUsualSocket && field === "localhost");
  for (const line of (await readFile(file, "utf8")).split(/\r?\n/)) {
    const fields = line.startsWith("#") ? undefined : PASSWORD_LINE.exec(line)?.slice(1);
    const password = fields?.pop();
    if (fields?.every(matches) && password !== undefined) return unescaped(password);
  }
  return undefined;
}
