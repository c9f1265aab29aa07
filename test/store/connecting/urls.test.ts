import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../../scripts/postgres.js";
import { silentLogger } from "../../../src/base/logger.ts";
import { describeWithPostgres, usePostgres } from "../../support/postgres.ts";
import { temporaryDirectory } from "../../support/server.ts";
import { openUnit } from "../support.ts";
import { makeCertificates, poolFor, writePrivate } from "./support.ts";

const PSQL_VERSION = Number(/\d+/.exec(spawnSync("psql", ["--version"], { encoding: "utf8" }).stdout ?? "")?.[0] ?? 0);
const HAS_IPV6 = Object.values(networkInterfaces()).some((list) => list?.some(({ address }) => address === "::1"));
const ODD = "secret:/?#@&=+% ü";

const WHO = `SELECT concat_ws(' ', current_user, current_database(), coalesce(host(inet_server_addr()), 'socket'),
  coalesce(version, 'plain'), client_dn, nullif(current_setting('busway.note', true), '')) AS who
  FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
const TLS = "postgres postgres 127.0.0.1 TLSv1.3";
const PLAIN = "postgres postgres 127.0.0.1 plain";
const as = (user: string, rest = "TLSv1.3") => `${user} postgres 127.0.0.1 ${rest}`;

/** A URL, who it connects as or why it is refused, variables, and the first psql that knows it. */
type Case = [url: string, outcome: string | RegExp, env?: Record<string, string>, since?: number];

// Every case names a port of the test's own: {tls} and {plain} are its servers', and {closed} has none.
const AS_IN_PSQL: Case[] = [
  ["postgres://postgres@127.0.0.1:{tls}/postgres", TLS],
  ["postgresql://postgres@127.0.0.1:{plain}", PLAIN],
  ["{base}?sslmode=disable", PLAIN],
  ["{base}?sslmode=allow", PLAIN],
  ["{base}?sslmode=prefer", TLS],
  ["postgres://tls_only@127.0.0.1:{tls}/postgres?sslmode=allow", as("tls_only")],
  ["postgres://tls_only@127.0.0.1:{tls}/postgres?sslmode=disable", /pg_hba.conf rejects/],
  ["postgres://plain_only@127.0.0.1:{tls}/postgres", as("plain_only", "plain")],
  ["postgres://postgres@127.0.0.1:{plain}?sslmode=require", /offers no TLS, which sslmode=require needs/],
  ["postgres://postgres@127.0.0.1:{plain}?requiressl=1", /offers no TLS/],
  ["postgres://postgres@127.0.0.1:{plain}?ssl=true", /offers no TLS/, { PGSSLMODE: "disable" }],
  ["{base}?sslmode=prefer&sslrootcert={files}/other.crt", PLAIN],
  ["{base}?sslmode=verify-ca&sslrootcert={files}/ca.crt", TLS],
  ["{base}?sslmode=verify-ca&sslrootcert={files}/other.crt", /certificate is not accepted/],
  ["{base}?sslmode=verify-ca", /certificate is not accepted/],
  ["{base}?sslmode=verify-ca", TLS, { HOME: "{files}/home-with-root" }],
  ["{base}?sslmode=verify-full&sslrootcert={files}/ca.crt", /does not match.*sslmode=verify-ca/],
  ["{named}&sslmode=verify-full&sslrootcert={files}/ca.crt", TLS],
  ["{named}&sslmode=require&sslrootcert={files}/ca.crt&sslsni=0", TLS],
  ["{named}&sslmode=verify-full&sslrootcert={files}/absent.crt", /sslrootcert cannot be read/],
  ["{named}", /certificate is not accepted/, { PGSSLMODE: "verify-full", PGSSLROOTCERT: "{files}/other.crt" }],
  ["{named}&sslrootcert=system", TLS, { SSL_CERT_FILE: "{files}/ca.crt" }, 16],
  ["{named}&sslrootcert=system", /certificate is not accepted/, {}, 16],
  ["{base}?sslrootcert=system", /does not match/, { SSL_CERT_FILE: "{files}/ca.crt" }, 16],
  ["{named}&sslrootcert=system&sslmode=prefer", /needs sslmode=verify-full/, {}, 16],
  ["{base}?sslmode=verify-ca&sslrootcert={files}/ca.crt&sslcrl={files}/empty.crl", TLS],
  ["{base}?sslmode=verify-ca&sslrootcert={files}/ca.crt&sslcrl={files}/revoked.crl", /certificate revoked/],
  ["{base}?sslmode=verify-ca&sslrootcert={files}/ca.crt&sslcrldir={files}/lists", /certificate revoked/],
  ["{base}?ssl_max_protocol_version=TLSv1.2", as("postgres", "TLSv1.2")],
  ["{client}?sslcert={files}/client.crt&sslkey={files}/client.key", as("client", "TLSv1.3 /CN=client")],
  ["{client}?sslcert={files}/client.crt&sslkey={files}/client.der", as("client", "TLSv1.3 /CN=client")],
  [
    "{client}?sslcert={files}/client.crt&sslkey={files}/locked.key&sslpassword=secret-phrase",
    as("client", "TLSv1.3 /CN=client"),
  ],
  ["{client}?sslcert={files}/client.crt&sslkey={files}/locked.key&sslpassword=secret", /sslpassword does not open/],
  ["{client}", as("client", "TLSv1.3 /CN=client"), { HOME: "{files}/home" }],
  ["{client}?sslcertmode=disable", /requires a valid client certificate/, { HOME: "{files}/home" }, 16],

  [`postgres://odd%20one:${encodeURIComponent(ODD)}@127.0.0.1:{tls}/odd%2F%40%3F`, "odd one odd/@? 127.0.0.1 TLSv1.3"],
  ["postgres://scram:secret+1?#@127.0.0.1:{tls}/postgres", as("scram")],
  ["postgres://127.0.0.1:{tls}?user=scram&password=secret+1?#&dbname=postgres", as("scram")],
  ["postgres://scram:secret-wrong@127.0.0.1:{tls}/postgres", /password authentication failed/],
  ["{scram}", /asks for a password, and there is none/],
  ["{scram}", as("scram"), { PGPASSWORD: "secret+1?#" }],
  ["{scram}", as("scram", "TLSv1.3 /CN=client"), { HOME: "{files}/home" }],
  ["postgres://odd%20one@127.0.0.1:{tls}/postgres?passfile={files}/home/.pgpass", as("odd one")],
  ["{scram}", /only its owner can read/, { PGPASSFILE: "{files}/open-pgpass" }],
  ["{scram}?channel_binding=require", as("scram"), { PGPASSWORD: "secret+1?#" }],
  ["{scram}?channel_binding=require&sslmode=disable", /channel_binding=require needs/, { PGPASSWORD: "secret+1?#" }],
  ["{base}?channel_binding=require", /channel_binding=require needs/],
  ["postgres://clear:secret@127.0.0.1:{tls}/postgres", as("clear")],
  ["postgres://clear:secret@127.0.0.1:{tls}/postgres?channel_binding=require", /channel_binding=require needs/],
  ["postgres://clear:secret@127.0.0.1:{tls}/postgres?require_auth=!password", /'password', which require_auth/, {}, 16],
  ["{base}?require_auth=scram-sha-256", /'none', which require_auth/, {}, 16],
  ["{scram}?require_auth=md5,scram-sha-256", as("scram"), { PGPASSWORD: "secret+1?#" }, 16],

  ["postgres://postgres@:{tls}/postgres?host={sockets}", "postgres postgres socket plain"],
  ["postgres://postgres@{encodedSockets}:{tls}/postgres?sslmode=verify-full", "postgres postgres socket plain"],
  ["postgres://postgres@127.0.0.1:{closed},127.0.0.1:{plain},127.0.0.1:{tls}/postgres", PLAIN],
  ["postgres:///postgres?user=postgres&host=127.0.0.1,127.0.0.1&port={closed},{tls}&connect_timeout=5", TLS],
  ["postgres://postgres@127.0.0.1:{closed},127.0.0.1:{tls}?load_balance_hosts=random", TLS, {}, 16],
  [
    "postgres://postgres@127.0.0.1:{plain},127.0.0.1:{tls}/moved?target_session_attrs=read-write",
    "postgres moved 127.0.0.1 TLSv1.3",
  ],
  [
    "postgres://postgres@127.0.0.1:{closed},127.0.0.1:{plain}/moved?target_session_attrs=read-write",
    /unavailable: 127.0.0.1:\d+: connect ECONNREFUSED .*; 127.0.0.1:\d+: the server is read-only\.$/,
  ],
  ["postgres://postgres@127.0.0.1,127.0.0.1,127.0.0.1?port={tls},{plain}", /one for each of the 3 hosts/],
  ["postgres://", TLS, { PGHOST: "127.0.0.1", PGPORT: "{tls}", PGUSER: "postgres", PGDATABASE: "postgres" }],
  ["{base}", TLS, { PGHOST: "{sockets}", PGPORT: "{closed}", PGUSER: "scram", PGDATABASE: "moved" }],
  ["postgres://?service=unit", `${PLAIN} served`, { HOME: "{files}/home", PGPORT: "{closed}" }],
  [
    "postgres://?sslmode=prefer",
    `${TLS} served`,
    { PGSERVICE: "unit", PGSERVICEFILE: "{files}/home/.pg_service.conf" },
  ],
  ["{base}?service=absent", /service .* is in none of/],
  ["{base}?options=-c%20busway.note%3Da+b%5C%20c", `${TLS} a+b c`],
  ["{base}", `${TLS} variable`, { PGOPTIONS: "-c busway.note=variable" }],
  ["{base}?keepalives=1&keepalives_idle=30&keepalives_interval=9&keepalives_count=3&tcp_user_timeout=9000", TLS],
  ["{base}?gssencmode=disable&client_encoding=utf8&sslcompression=0&replication=off&fallback_application_name=a&", TLS],
  ["{base}?sslmod=require", /'sslmod' is not known. Did you mean 'sslmode'/],
  ["{base}?connect_timeout=soon", /'connect_timeout' must be a whole number/],
  ...(HAS_IPV6
    ? [
        [
          "postgres://postgres@[::1]:{tls}?sslmode=verify-full&sslrootcert={files}/ca.crt",
          "postgres postgres ::1 TLSv1.3",
        ],
      ]
    : []),
] as Case[];

const ONLY_IN_PSQL: Case[] = [
  ["{base}?sslmode=require", /Unlike psql, .* sslrootcert=FILE .* sslmode=verify-ca .* sslmode=no-verify/],
  ["{base}?sslmode=require&sslrootcert={files}/ca.crt", /does not match.* Unlike psql/],
  ["{base}?sslrootcert={files}/other.crt", /certificate is not accepted/],
  ["postgres://postgres@127.0.0.1:{plain}/moved?target_session_attrs=read-only", /'target_session_attrs' must be/],
  ["{base}?client_encoding=LATIN1", /'client_encoding' must be/],
  ["{base}?replication=database", /'replication' must be/],
  ["{base}", /The variable PGREQUIREPEER is not supported/, { PGREQUIREPEER: "postgres" }],
];

const AS_IN_VERSION_1: Case[] = [
  ["{base}?sslmode=no-verify", TLS],
  ["{base}?ssl=no-verify", TLS],
  ["{base}?ssl=0", PLAIN],
  ["{base}?sslmode=require&uselibpqcompat=true", TLS],
  ["{named}&ssl=1", TLS, { NODE_EXTRA_CA_CERTS: "{files}/ca.crt" }],
  ["{named}&sslmode=verify-ca", TLS, { NODE_EXTRA_CA_CERTS: "{files}/ca.crt" }],
  ["{base}?options=-c+busway.note=form&statement_timeout=5000&query_timeout=9000", `${TLS} form`],
  ["postgres://stray:secret@50%z@127.0.0.1:{tls}/postgres", as("stray")],
];

describeWithPostgres("URLs of PostgreSQL", () => {
  const tls = usePostgres({ fsync: "off" });
  const plain = usePostgres({ fsync: "off" });
  const files = mkdtempSync(join(tmpdir(), "busway-"));
  const places: Record<string, string | number> = {
    base: "postgres://postgres@127.0.0.1:{tls}/postgres",
    named: "postgres://postgres@localhost:{tls}/postgres?hostaddr=127.0.0.1",
    client: "postgres://client@127.0.0.1:{tls}/postgres",
    scram: "postgres://scram@127.0.0.1:{tls}/postgres",
    files,
  };
  const fill = (text: string): string => text.replaceAll(/\{(\w+)\}/g, (_, name) => fill(String(places[name])));
  const environmentOf = (env: Record<string, string> = {}) =>
    Object.fromEntries(Object.entries({ HOME: files, ...env }).map(([name, value]) => [name, fill(value)]));

  beforeAll(async () => {
    const { directory, port } = tls();
    Object.assign(places, { tls: port, plain: plain().port, closed: await freePort(), sockets: directory });
    places.encodedSockets = encodeURIComponent(directory);
    makeCertificates(files);
    const home = join(files, "home");
    for (const folder of [home, `${home}-with-root`]) mkdirSync(join(folder, ".postgresql"), { recursive: true });
    copyFileSync(join(files, "ca.crt"), `${home}-with-root/.postgresql/root.crt`);
    for (const kind of ["crt", "key"])
      copyFileSync(`${files}/client.${kind}`, `${home}/.postgresql/postgresql.${kind}`);
    const passwords = `# A comment\n*:1:*:*:wrong\n127.0.0.1:${port}:*:scram:secret+1?#\n*:*:*:odd one:${ODD.replace(":", "\\:")}\n`;
    const service = `[unit]\nhost=127.0.0.1\nport=${port}\nuser=postgres\nsslmode=disable\noptions=-c busway.note=served`;
    writePrivate(home, { ".pgpass": passwords, ".pg_service.conf": `[first]\nport=1\n\n${service}\n[last]\nuser=x\n` });
    writePrivate(files, { "open-pgpass": passwords });
    chmodSync(join(files, "open-pgpass"), 0o644);

    const roles = { scram: "secret+1?#", "odd one": ODD, clear: "secret", stray: "secret@50%z" };
    for (const [role, password] of Object.entries({
      ...roles,
      client: "",
      tls_only: "",
      plain_only: "",
      kerberos: "",
    })) {
      await tls().query(`CREATE ROLE "${role}" LOGIN PASSWORD '${password}'`);
    }
    for (const name of ["odd/@?", "moved"]) await tls().createDatabase(name);
    await plain().createDatabase("moved");
    await plain().query("ALTER DATABASE moved SET default_transaction_read_only = on");
    await tls().stop();
    const rules = [
      "local all postgres trust",
      "host all postgres all trust",
      "hostssl all tls_only all trust",
      "hostnossl all plain_only all trust",
      "host all tls_only,plain_only all reject",
      "hostssl all client all cert",
      "host all client all reject",
      "host all clear all password",
      "host all kerberos all gss",
      "host all all all scram-sha-256",
    ];
    const copies = ["server.crt", "server.key", "ca.crt"].map((name) => [name, readFileSync(join(files, name))]);
    writePrivate(directory, { ...Object.fromEntries(copies), "pg_hba.conf": rules.join("\n") });
    const listen_addresses = HAS_IPV6 ? "127.0.0.1,::1" : "127.0.0.1";
    Object.assign(tls().settings, {
      ssl: "on",
      ssl_ca_file: "ca.crt",
      unix_socket_directories: directory,
      listen_addresses,
    });
    await tls().start();
  });
  afterAll(() => rmSync(files, { recursive: true }));

  async function inBusway(url: string, env?: Record<string, string>, logger = silentLogger): Promise<string> {
    const pool = poolFor(fill(url), environmentOf(env), logger);
    onTestFinished(() => pool.close());
    return (await pool.use((client) => client.query(WHO))).rows[0].who;
  }

  /** Null if it fails. */
  function inPsql(url: string, env?: Record<string, string>) {
    const options = { env: { PATH: process.env.PATH, ...environmentOf(env) }, encoding: "utf8" } as const;
    const { status, stdout } = spawnSync("psql", ["-XAtw", "-c", WHO, fill(url)], options);
    return status === 0 ? stdout.trim() : null;
  }

  async function expectOutcome([url, outcome, env]: Case) {
    if (typeof outcome === "string") return expect(await inBusway(url, env)).toBe(outcome);
    const error = await inBusway(url, env).catch((error) => error);
    expect(error.message).toMatch(outcome);
    expect(error.message).not.toContain("\n");
    expect(inspect(error, { depth: null })).not.toContain("secret");
  }

  test.for(AS_IN_PSQL)("as in psql: %s gives %s", async (row) => {
    const [url, outcome, env, since = 15] = row;
    await expectOutcome(row);
    if (PSQL_VERSION >= since) expect(inPsql(url, env)).toBe(typeof outcome === "string" ? outcome : null);
  });

  test.for(ONLY_IN_PSQL)("refused by name, although psql connects: %s", async (row) => {
    await expectOutcome(row);
    if (PSQL_VERSION > 0) expect(inPsql(row[0], row[2])).not.toBeNull();
  });

  test.for(AS_IN_VERSION_1)("as in version 1: %s", expectOutcome);

  test("a server that asks for GSSAPI is an error, and does not end the process", async () => {
    await expect(inBusway("postgres://kerberos@127.0.0.1:{tls}/postgres")).rejects.toThrow("it asks for GSSAPI");
  });

  test("going on in plaintext with a server that offers TLS is warned of", async () => {
    const logger = { ...silentLogger, warn: vi.fn() };
    await inBusway("postgres://postgres@127.0.0.1:{plain}", {}, logger);
    expect(logger.warn).not.toHaveBeenCalled();
    await inBusway("{base}?sslmode=prefer&sslrootcert={files}/other.crt", {}, logger);
    expect(logger.warn.mock.calls).toEqual([[expect.anything(), expect.stringContaining("without TLS")]]);
  });

  test("a changed password file counts from the next connection", async () => {
    const home = temporaryDirectory();
    const pool = poolFor(fill("{scram}"), { HOME: home });
    onTestFinished(() => pool.close());
    writePrivate(home, { ".pgpass": "*:*:*:*:old" });
    await expect(pool.use(async () => "in")).rejects.toThrow("password authentication failed");
    writePrivate(home, { ".pgpass": "*:*:*:*:secret+1?#" });
    expect(await pool.use(async () => "in")).toBe("in");
  });

  test("a unit's sessions take the URL's settings, and it warns of those that it must replace", async () => {
    const logger = { ...silentLogger, warn: vi.fn() };
    const query = "application_name=mine&keepalives_count=7&lock_timeout=1&options=-c%20search_path%3Dpublic";
    const url = `${await tls().createDatabase()}?${query}`;
    const [store] = (await openUnit(url, { logger })).messagingStores.values();
    const sql = `SELECT current_setting('application_name') AS name, current_setting('tcp_keepalives_count') AS count, ssl
      FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
    expect(await store.database.query(sql)).toEqual([{ name: "mine", count: "7", ssl: true }]);
    expect(logger.warn.mock.calls[0]).toEqual([
      { store: expect.stringContaining("gateway store"), settings: ["search_path", "lock_timeout"] },
      "Busway replaces settings that the URL gives",
    ]);
  });

  test("a messaging store whose certificate is refused stops the start, as a wrong password does", async () => {
    const messaging = new Map([["a", fill("{base}?sslmode=require")]]);
    await expect(openUnit(await tls().createDatabase(), { messaging })).rejects.toThrow(/'a' at .* Unlike psql/);
  });
});
