/** A throwaway PostgreSQL server from this machine's binaries, for tests and for trying a scale unit. */

import { execFile, execFileSync, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import {
  chownSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";

const run = promisify(execFile);
const OLDEST_VERSION = 15;
const START_DEADLINE_MS = 60_000;
// Not under the project: as root we run the server as another user, who may not be able to enter it.
const CACHE_PREFIX = join(tmpdir(), `busway-postgres-${userInfo().uid}`);
const CONDA_PREFIX = `${CACHE_PREFIX}-conda`;

export const HOW_TO_GET_POSTGRES =
  `Install PostgreSQL ${OLDEST_VERSION} or later (apt-get install postgresql, or brew install postgresql@17), ` +
  "or set POSTGRES_BIN to the folder that holds initdb.";

/** The folder and major version of the server's programs, or null. */
export function findPostgres() {
  const inside = (parent, prefix) =>
    (existsSync(parent) ? readdirSync(parent) : [])
      .filter((name) => name.startsWith(prefix))
      .sort()
      .reverse()
      .map((name) => join(parent, name, "bin"));
  const folders = [
    process.env.POSTGRES_BIN,
    ...(process.env.PATH ?? "").split(delimiter),
    ...inside("/usr/lib/postgresql", ""),
    ...inside("/usr", "pgsql-"),
    ...inside("/opt/homebrew/opt", "postgresql"),
    ...inside("/usr/local/opt", "postgresql"),
    join(CONDA_PREFIX, "bin"),
  ];
  for (const candidate of folders) {
    if (!candidate || !existsSync(join(candidate, "initdb"))) continue;
    // A link on the path may stand apart from the other programs.
    const folder = dirname(realpathSync(join(candidate, "initdb")));
    if (!existsSync(join(folder, "postgres"))) continue;
    const version = Number(
      /\d+/.exec(execFileSync(join(folder, "postgres"), ["--version"], { encoding: "utf8" }))?.[0],
    );
    if (version >= OLDEST_VERSION) return { folder, version };
  }
  return null;
}

/** As `findPostgres`, but first installs Debian's or conda-forge's build if there is none and that can be done. */
export function findOrInstallPostgres() {
  const conda = ["create", "-y", "-p", CONDA_PREFIX, "--override-channels", "-c", "conda-forge", "postgresql"];
  const apt = [
    ["apt-get", "update"],
    ["apt-get", "install", "-y", "--no-install-recommends", "postgresql"],
  ];
  const installers = [...(isRoot() ? [apt] : []), [["micromamba", ...conda]], [["conda", ...conda]]];
  let found = findPostgres();
  for (const commands of installers) {
    if (found !== null) break;
    try {
      const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
      for (const [program, ...parameters] of commands) execFileSync(program, parameters, { env, stdio: "ignore" });
    } catch {
      // This installer is absent or cannot reach its packages. The next may do better.
    }
    found = findPostgres();
  }
  return found;
}

/** Starts an empty server on loopback. `settings` are lines of postgresql.conf, such as `{ fsync: "off" }`. */
export async function startPostgres({ settings = {} } = {}) {
  const binaries = findOrInstallPostgres();
  if (binaries === null) throw new Error(`PostgreSQL was not found. ${HOW_TO_GET_POSTGRES}`);
  const server = new PostgresServer(
    binaries.folder,
    makePrivateFolder(`${CACHE_PREFIX}-run-`),
    await freePort(),
    settings,
  );
  try {
    await run("cp", ["-Rp", `${await template(binaries)}/.`, server.directory]);
    await server.start();
    return server;
  } catch (error) {
    await server.destroy();
    throw error;
  }
}

export class PostgresServer {
  #process = null;
  #frozen = [];
  #databaseCount = 0;
  #destroyOnExit = () => this.#process?.kill("SIGQUIT");

  constructor(binaries, directory, port, settings) {
    this.binaries = binaries;
    this.directory = directory;
    this.port = port;
    this.settings = settings;
    process.once("exit", this.#destroyOnExit);
  }

  url(database = "postgres") {
    return `postgres://postgres@127.0.0.1:${this.port}/${database}`;
  }

  /** Gives the new database's URL. */
  async createDatabase(name = `busway_${++this.#databaseCount}`) {
    await this.query(`CREATE DATABASE ${pg.escapeIdentifier(name)}`);
    return this.url(name);
  }

  /** Runs SQL on a connection of its own, and gives the rows. `database` is a name or a URL. */
  async query(sql, database = "postgres") {
    const client = new pg.Client(this.url(nameOf(database)));
    client.on("error", () => {});
    await client.connect();
    try {
      return (await client.query(sql)).rows;
    } finally {
      await client.end();
    }
  }

  /** Ends every connection to one database and refuses new ones. The server's other databases go on. */
  async takeDown(database) {
    const name = nameOf(database);
    await this.query(`ALTER DATABASE ${pg.escapeIdentifier(name)} ALLOW_CONNECTIONS false`);
    const end = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = ${pg.escapeLiteral(name)}`;
    while ((await this.query(end)).length > 0) await sleep(10);
  }

  async bringUp(database) {
    await this.query(`ALTER DATABASE ${pg.escapeIdentifier(nameOf(database))} ALLOW_CONNECTIONS true`);
  }

  /** Also starts it again, on the same port and data, after `stop` or `kill`. */
  async start() {
    const settings = {
      port: this.port,
      listen_addresses: "127.0.0.1",
      unix_socket_directories: "",
      max_connections: 300,
      shared_buffers: "64MB",
      ...this.settings,
    };
    const flags = Object.entries(settings).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    // In a process group of its own, so that Ctrl-C reaches the nodes first and they can drain.
    const child = spawn(join(this.binaries, "postgres"), ["-D", this.directory, ...flags], {
      ...serverUser(),
      detached: true,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#process = child;
    let log = "";
    child.stderr.on("data", (data) => {
      log = (log + data).slice(-4000);
    });
    const deadline = Date.now() + START_DEADLINE_MS;
    while (!(await this.query("SELECT 1").catch(() => false))) {
      if (child.exitCode !== null || Date.now() > deadline) throw new Error(`PostgreSQL did not start:\n${log}`);
      await sleep(20);
    }
  }

  /** A clean shutdown. */
  stop() {
    return this.#end("SIGINT");
  }

  /** A crash: every process ends at once with no checkpoint, and the next start recovers from the log. */
  kill() {
    return this.#end("SIGQUIT");
  }

  /** Stops the server's processes in their tracks. Connections stay open and nothing is answered. */
  async freeze() {
    const backends = await this.query("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
    this.#frozen = [this.#process.pid, ...backends.map((backend) => backend.pid)];
    signalAll(this.#frozen, "SIGSTOP");
  }

  thaw() {
    signalAll(this.#frozen.splice(0), "SIGCONT");
  }

  /** Ends the server and removes its data. */
  async destroy() {
    await this.kill();
    process.off("exit", this.#destroyOnExit);
    rmSync(this.directory, { recursive: true, force: true });
  }

  async #end(signal) {
    this.thaw();
    const child = this.#process;
    this.#process = null;
    if (child === null || child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, "exit");
  }
}

function nameOf(database) {
  return database.includes("://") ? decodeURIComponent(new URL(database).pathname.slice(1)) : database;
}

function signalAll(processIds, signal) {
  for (const processId of processIds) {
    try {
      process.kill(processId, signal);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
}

/** initdb takes seconds, so its result is kept and copied. */
async function template({ folder, version }) {
  const path = `${CACHE_PREFIX}-template-${version}`;
  if (existsSync(path)) return path;
  const draft = makePrivateFolder(`${path}-`);
  const flags = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
  await run(join(folder, "initdb"), ["-D", draft, ...flags], serverUser());
  try {
    renameSync(draft, path);
  } catch (error) {
    // Another process made the template meanwhile.
    rmSync(draft, { recursive: true });
    if (!existsSync(path)) throw error;
  }
  return path;
}

function isRoot() {
  return process.getuid?.() === 0;
}

/** PostgreSQL refuses to run as root. */
function serverUser() {
  if (!isRoot()) return { cwd: tmpdir() };
  const accounts = readFileSync("/etc/passwd", "utf8");
  const [, uid, gid] = /^postgres:[^:]*:(\d+):(\d+)/m.exec(accounts) ?? /^nobody:[^:]*:(-?\d+):(-?\d+)/m.exec(accounts);
  return { cwd: tmpdir(), uid: Number(uid), gid: Number(gid) };
}

function makePrivateFolder(prefix) {
  const folder = mkdtempSync(prefix);
  const { uid, gid } = serverUser();
  if (uid !== undefined) chownSync(folder, uid, gid);
  return folder;
}

/** Below the range that Linux and macOS give to outgoing connections, so it is still free when its server starts again. */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
    } catch (error) {
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    await once(server.close(), "close");
    return port;
  }
}
