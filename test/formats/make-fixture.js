/** Makes the fixture of the present format: `node test/formats/make-fixture.js version-N`. */

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../../scripts/postgres.js";
import { ensureBuilt, ROOT } from "../../scripts/project.js";
import { fill, holdLocks, startTransfers } from "./contents.js";
import {
  compress,
  FIXTURES,
  inspectDatabase,
  inspectDirectory,
  MADE_AT_MS,
  MINUTE_MS,
  moveClockTo,
  ROOT_KEY,
  survey,
} from "./fixture.js";

const CRASH_ATTEMPTS = 8;

const [name = ""] = process.argv.slice(2);
const fixture = join(FIXTURES, name);
if (!/^version-\d+$/.test(name) || existsSync(fixture)) {
  console.error("Name a fixture that does not exist yet, such as version-2.");
  process.exit(2);
}

ensureBuilt();
const { parseConnectionString } = await import("../../dist/auth/connection-string.js");
const { tokenFor } = await import("../../dist/auth/client-token.js");
const { OperationsClient } = await import("../../dist/api/client.js");

function apiFor(connectionString) {
  const connection = parseConnectionString(connectionString);
  return new OperationsClient({ baseUrl: connection.baseUrl, token: () => tokenFor(connection, "", Date.now()) });
}

/** Runs a real server for as long as the work takes, and ends it with the signal. */
async function withServer(storeFlags, atMs, signal, work) {
  const flags = ["serve", "--port", "0", "--dev", "--root-key", ROOT_KEY, ...storeFlags];
  const server = spawn(process.execPath, [join(ROOT, "dist/bundle/busway.js"), ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(server, "exit");
  const kill = () => server.kill("SIGKILL");
  process.once("exit", kill);
  try {
    let output = "";
    const port = await new Promise((resolve, reject) => {
      exited.then(() => reject(new Error(`The server did not start:\n${output}`)));
      server.stdout.on("data", (text) => {
        output += text;
        if (output.includes("is ready.")) resolve(Number(/Ports: +(\d+)/.exec(output)[1]));
      });
    });
    await moveClockTo(port, atMs);
    return await work(port);
  } finally {
    server.kill(signal);
    await exited;
    process.off("exit", kill);
  }
}

/** Gives the survey, and a store that was killed in mid-transfer. The kill is a race, so it is tried on copies. */
async function make(engine) {
  const filled = await engine.create();
  const surveyed = await withServer(engine.flags(filled), MADE_AT_MS, "SIGTERM", async (port) => {
    await fill(apiFor, port);
    return survey(apiFor, port);
  });
  for (let attempt = 0; attempt < CRASH_ATTEMPTS; attempt++) {
    const store = await engine.copy(filled);
    await withServer(engine.flags(store), MADE_AT_MS + 10 * MINUTE_MS, "SIGKILL", async (port) => {
      await holdLocks(apiFor, port);
      await startTransfers(apiFor, port, 50 * (attempt + 1));
    });
    const { lacks } = await engine.inspect(store);
    if (lacks.length === 0) return { surveyed, store };
    console.error(`This store lacks: ${lacks.join(", ")}.`);
  }
  throw new Error("No store held an example of everything in docs/format.md. Add to contents.js.");
}

function embeddedEngine(scratch) {
  const create = () => mkdtempSync(join(scratch, "data-"));
  const copy = (directory) => {
    const copied = create();
    cpSync(directory, copied, { recursive: true });
    // As `busway restore` does. On PostgreSQL a copy is noticed.
    const manifest = join(copied, "manifest.json");
    writeFileSync(manifest, JSON.stringify({ generation: Date.now(), ...JSON.parse(readFileSync(manifest, "utf8")) }));
    return copied;
  };
  return { create, copy, flags: (data) => ["--data", data], inspect: (data) => inspectDirectory(copy(data)) };
}

function postgresEngine(postgres) {
  let copies = 0;
  return {
    create: () => postgres.createDatabase("filled"),
    async copy() {
      await postgres.query(`CREATE DATABASE copy_${++copies} TEMPLATE filled`);
      return postgres.url(`copy_${copies}`);
    },
    flags: (url) => ["--store", url],
    inspect: (url) => inspectDatabase(postgres, url),
  };
}

function dump(postgres, url) {
  // Leases and notices end by the real clock, which on another machine may be behind this one.
  const passing = ["busway_messaging.leases", "busway_gateway.registry"].map(
    (table) => `--exclude-table-data=${table}`,
  );
  const flags = ["--no-owner", "--no-privileges", ...passing, url];
  const sql = execFileSync(join(postgres.binaries, "pg_dump"), flags, { maxBuffer: 2 ** 29, encoding: "utf8" });
  // Older releases of PostgreSQL know neither.
  return sql.replace(/^(\\(un)?restrict|SET transaction_timeout) .*\n/gm, "");
}

const scratch = mkdtempSync(join(tmpdir(), "busway-"));
const postgres = await startPostgres();
try {
  const embedded = await make(embeddedEngine(scratch));
  const unit = await make(postgresEngine(postgres));
  mkdirSync(join(fixture, "embedded"), { recursive: true });
  for (const file of readdirSync(embedded.store).filter((file) => /\.(db|db-wal|json)$/.test(file))) {
    writeFileSync(join(fixture, "embedded", `${file}.br`), compress(readFileSync(join(embedded.store, file))));
  }
  writeFileSync(join(fixture, "postgres.sql.br"), compress(dump(postgres, unit.store)));
  writeFileSync(join(fixture, "embedded.json"), `${JSON.stringify(embedded.surveyed, null, 1)}\n`);
  writeFileSync(join(fixture, "postgres.json"), `${JSON.stringify(unit.surveyed, null, 1)}\n`);
  console.log(`Made ${fixture}.`);
} finally {
  await postgres.destroy();
  rmSync(scratch, { recursive: true, force: true });
}
