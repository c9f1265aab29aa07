/** What the script that makes a fixture and the tests that open one must agree on. */

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";

export const FIXTURES = fileURLToPath(new URL("fixtures", import.meta.url));

/** An embedded server stores none of these. */
const KINDS_OF_UNITS = ["idle", "sessionLocks", "messageLocks"];
const TABLES = ["main/messages", "main/sessions", "main/waiting", "outbox/messages", "/packs", "/ids"];

export const MINUTE_MS = 60_000;
export const DAY_MS = 86_400_000;

/**
 * Fixtures are made with the message clock moved to this time, and opened with it moved to just after. So nothing in
 * them expires, falls due or leaves the duplicate window, in whichever year the tests run.
 */
export const MADE_AT_MS = Date.UTC(2100, 0, 1);

/** These open nothing but copies of the fixtures. */
export const ROOT_KEY = Buffer.alloc(32, "root").toString("base64");
export const SENDER_KEY = Buffer.alloc(32, "sender").toString("base64");

export function connectionStringFor(port, keyName = "RootManageSharedAccessKey", key = ROOT_KEY) {
  return `Endpoint=sb://localhost:${port};SharedAccessKeyName=${keyName};SharedAccessKey=${key};UseDevelopmentEmulator=true`;
}

export async function moveClockTo(port, atMs) {
  const url = `http://localhost:${port}/$dev/clock`;
  const advanceMs = atMs - Date.parse((await (await fetch(url)).json()).now);
  const response = await fetch(url, { method: "POST", body: JSON.stringify({ advanceMs }) });
  if (!response.ok) throw new Error(await response.text());
}

/** It compresses to almost nothing, yet no two of its chunks are alike. */
export function largeBody(mebibytes) {
  return Buffer.concat(Array.from({ length: mebibytes * 4 }, (_, part) => Buffer.alloc(256 * 1024, `${part} `)));
}

export function compress(bytes) {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 6, [constants.BROTLI_PARAM_LGWIN]: 24 };
  return brotliCompressSync(bytes, { params });
}

export function unpackDirectory(fixture, directory) {
  mkdirSync(directory, { recursive: true });
  for (const name of readdirSync(join(fixture, "embedded"))) {
    const bytes = brotliDecompressSync(readFileSync(join(fixture, "embedded", name)));
    writeFileSync(join(directory, name.replace(/\.br$/, "")), bytes);
  }
  return directory;
}

/** Gives the URL of a new database. */
export async function unpackDump(fixture, postgres) {
  const url = await postgres.createDatabase();
  const input = brotliDecompressSync(readFileSync(join(fixture, "postgres.sql.br")));
  execFileSync(join(postgres.binaries, "psql"), ["-X", "-q", "-1", "-v", "ON_ERROR_STOP=1", "-f", "-", url], { input });
  return url;
}

/** Opening a database folds its log in, so give this a copy. */
export function inspectDirectory(directory) {
  return inspect((store, sql) => {
    const database = new DatabaseSync(join(directory, `${store}.db`));
    try {
      return database.prepare(sql("")).all();
    } finally {
      database.close();
    }
  }, KINDS_OF_UNITS);
}

export function inspectDatabase(postgres, url) {
  return inspect((store, sql) => postgres.query(sql(`busway_${store}.`), url));
}

/** The stores' formats, and what docs/format.md describes that they have no example of. */
async function inspect(query, unwanted = []) {
  const formatOf = async (store) => (await query(store, (schema) => `SELECT format FROM ${schema}stamp`))[0].format;
  const records = await query("messaging", (schema) => `SELECT kind, key FROM ${schema}records`);
  const found = new Set(records.map(({ kind }) => kind));
  for (const { key } of records.filter(({ kind }) => kind === "table")) found.add(Buffer.from(key).toString());
  if (records.filter(({ kind }) => kind === "transfer").length > 1) found.add("second transfer");
  const documentation = readFileSync(new URL("../../docs/format.md", import.meta.url), "utf8");
  const kinds = [...documentation.matchAll(/^\| `(\w+)` /gm)].map(([, kind]) => kind);
  if (kinds.length === 0) throw new Error("docs/format.md has no table of records.");
  const wanted = [...kinds, ...TABLES, "second transfer"];
  return {
    formats: { gateway: await formatOf("gateway"), messaging: await formatOf("messaging") },
    lacks: wanted.filter((what) => !found.has(what) && !unwanted.includes(what)),
  };
}

/**
 * All that the operations API shows of a server, less what changes with each start. The entities under `crash/` are
 * left out, because they are still on the move when the server starts. `apiFor` takes a connection string.
 */
export async function survey(apiFor, port) {
  const unit = apiFor(connectionStringFor(port));
  const namespaces = [];
  for (const namespace of (await unit.call("listNamespaces", {})).items) {
    const api = apiFor((await unit.call("getNamespace", { name: namespace.name })).connectionString);
    const entities = [];
    for (const entity of (await api.call("listEntities", {})).items) {
      if (entity.path.startsWith("crash/")) continue;
      entities.push({ ...(await surveyEntity(api, entity)), keys: await surveyKeys(api, { path: entity.path }) });
    }
    namespaces.push({ ...namespace, keys: await surveyKeys(api, {}), entities });
  }
  return namespaces;
}

async function surveyKeys(api, holder) {
  const { items } = await api.call("listKeys", holder);
  return items.map(({ name, rights, secrets }) => ({
    name,
    rights,
    secrets: [secrets.primaryKey, secrets.secondaryKey],
  }));
}

async function surveyEntity(api, { counts, rates: _rates, concerns: _concerns, ...entity }) {
  const { kind, path, settings } = entity;
  if (kind === "relay") return entity;
  const { enqueuedTotal: _enqueued, completedTotal: _completed, receivers: _receivers, ...lasting } = counts;
  const surveyed = { ...entity, counts: lasting, messages: await surveyMessages(api, path) };
  if (kind === "topic") {
    const { items } = await api.call("listSubscriptions", { path });
    return { ...surveyed, subscriptions: await Promise.all(items.map((each) => surveyEntity(api, each))) };
  }
  return {
    ...surveyed,
    deadLetters: await surveyMessages(api, `${path}/$DeadLetterQueue`),
    transferDeadLetters: await surveyMessages(api, `${path}/$Transfer/$DeadLetterQueue`),
    ...(kind === "subscription" && { rules: (await api.call("listRules", { path })).items }),
    ...(settings.requiresSession && { sessions: await surveySessions(api, path) }),
  };
}

async function surveyMessages(api, path) {
  const digest = (text) => (text.length <= 1_000 ? text : `sha256:${createHash("sha256").update(text).digest("hex")}`);
  const messages = [];
  for await (const { message } of api.stream("exportMessages", { path }, {})) {
    if (message) messages.push({ ...message, body: digest(message.body), amqp: digest(message.amqp) });
  }
  return messages;
}

async function surveySessions(api, path) {
  const { items } = await api.call("listSessions", { path });
  const stateOf = ({ sessionId }) => api.call("getSessionState", { path, sessionId });
  return Promise.all(items.map(async (session) => ({ ...session, ...(await stateOf(session)) })));
}
