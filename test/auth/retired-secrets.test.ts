import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ServiceBusAdministrationClient } from "@azure/service-bus";
import { describe, expect, onTestFinished, test } from "vitest";
import { plaintextConnectionString } from "../../src/server/connection-string.ts";
import { readConfig } from "../../src/topology/config-file/read.ts";
import { connect } from "../server/clients.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { buildVersion1, hasHistory } from "../support/released-build.ts";
import { ROOT_KEY, ROOT_KEY_NAME, sign, startSecuredServer } from "../support/secured-server.ts";
import { MAIN, runBusway, ServerProcess, temporaryDirectory } from "../support/server.ts";
import { withoutBrake } from "./without-brake.ts";

withoutBrake();

const newSecret = () => randomBytes(32).toString("base64");
const [A, B, C, D] = [newSecret(), newSecret(), newSecret(), newSecret()];
const stringFor = (port: number, key: string, keyName = ROOT_KEY_NAME) =>
  plaintextConnectionString(`127.0.0.1:${port}`, key, keyName);

/** Those of the secrets with which the SDK can send to the queue `q`. */
async function working({ port }: { port: number }, keyName: string, ...secrets: string[]) {
  const tries = secrets.map((secret) =>
    connect(stringFor(port, secret, keyName))
      .client.createSender("q")
      .sendMessages({ body: 1 })
      .then(
        () => [secret],
        (error) => (error.code === "UnauthorizedAccess" ? [] : Promise.reject(error)),
      ),
  );
  return (await Promise.all(tries)).flat();
}

/** The operations API, as the holder of a root key. */
function operator({ port }: { port: number }, key = ROOT_KEY) {
  const call = async (method: string, path: string, body?: object) => {
    const headers = { Authorization: sign({ key }), "Content-Type": "application/json" };
    const response = await fetch(`http://127.0.0.1:${port}/$api/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return text === "" ? null : JSON.parse(text);
  };
  return {
    call,
    rotate: async (name: string, query = "", secret = "primary") =>
      (await call("POST", `keys/${name}/rotate${query}`, { secret })).secrets,
    secrets: async (name: string, query = "") =>
      (await call("GET", `keys${query}`)).items.find((item: { name: string }) => item.name === name)?.secrets,
    import: (file: object) => call("POST", "config", file),
  };
}

const rule = (KeyName: string, PrimaryKey: string, SecondaryKey?: string) => ({
  KeyName,
  PrimaryKey,
  SecondaryKey,
  Rights: ["Send"],
});

const namespaceWith = (Name: string, own: object[], ofQueue: object[]) => ({
  Name,
  AuthorizationRules: own,
  Queues: [{ Name: "q", Properties: { AuthorizationRules: ofQueue } }],
});

const fileOf = (...Namespaces: object[]) => ({ UserConfig: { Namespaces } });

function saved(file: object) {
  const path = join(temporaryDirectory(), "Config.json");
  writeFileSync(path, JSON.stringify(file));
  return path;
}

/** Gives the flags of a new store. */
type NewStore = () => Promise<string[]>;

async function serve(store: string[], rootKey: string | null, file: object, program = MAIN) {
  const args = [...store, "--host", "127.0.0.1", "--config", saved(file)];
  const env = rootKey === null ? {} : { BUSWAY_ROOT_KEY: rootKey };
  return ServerProcess.start(args, { env, command: [process.execPath, program, "serve"] });
}

const PLAIN = fileOf(namespaceWith("main", [], []));

function acrossRestarts(newStore: NewStore) {
  test("a rotated root key stays retired, the node says so, and a new key regains control", async () => {
    const store = await newStore();
    let server = await serve(store, A, PLAIN);
    const rotate = ["key", "rotate", ROOT_KEY_NAME, "--yes", "--json", "--connection-string", server.connectionString];
    const rotated = JSON.parse((await runBusway(rotate)).stdout).secrets.primaryKey;
    expect(server.program.stderr).not.toContain("BUSWAY_ROOT_KEY");
    const restart = async (rootKey: string) => {
      await server.stop();
      server = await serve(store, rootKey, PLAIN);
      const accepted = await working(server, ROOT_KEY_NAME, A, rotated, B, "SAS_KEY_VALUE");
      for (const secret of [A, rotated, B]) expect(server.program.stderr).not.toContain(secret);
      return [accepted, /BUSWAY_ROOT_KEY \S+ (is \w+)/.exec(server.program.stderr)?.[1]];
    };
    expect(await restart(A)).toEqual([[rotated], "is stale"]);
    expect(await restart(B)).toEqual([[B], "is new"]);
    expect(await restart(rotated)).toEqual([[B], "is stale"]);
  });

  test("a config file brings back neither a rotated secret, nor a deleted key, nor a deleted namespace's", async () => {
    const store = await newStore();
    const file = fileOf(
      namespaceWith("main", [rule("web", A), rule("gone", B, C)], [rule("own", A, B), rule("own-gone", C)]),
      namespaceWith("shop", [rule("tenant", D)], [rule("own", D)]),
    );
    let server = await serve(store, ROOT_KEY, file);
    const api = operator(server);
    const [web, own] = [await api.rotate("web"), await api.rotate("own", "?path=q")];
    for (const path of ["keys/gone", "keys/own-gone?path=q", "namespaces/shop"]) await api.call("DELETE", path);
    await server.kill();

    server = await serve(store, ROOT_KEY, file);
    expect(await working(server, "web", A, web.primaryKey)).toEqual([web.primaryKey]);
    expect(await working(server, "own", A, B, own.primaryKey)).toEqual([B, own.primaryKey]);
    const gone = { gone: [B, C], "own-gone": [C], "tenant@shop": [D], "own@shop": [D] };
    for (const [keyName, secrets] of Object.entries(gone))
      expect(await working(server, keyName, ...secrets)).toEqual([]);
    const stale = [...server.program.stderr.matchAll(/Config\.json, line 1: The key '(.+?)' is stale/g)];
    expect(stale.map(([, name]) => name)).toEqual(["web", "gone", "own", "own-gone", "tenant", "own"]);
  });

  describe.runIf(hasHistory)("in a store of version 1", () => {
    test("what it rotated stays so, and the secret of an imported key can be revoked", async () => {
      const store = await newStore();
      const keys = [rule("rotated", A, B), rule("rotated-twin", A), rule("twin", A)];
      const file = fileOf(
        namespaceWith(
          "main",
          keys,
          keys.map((each) => ({ ...each, KeyName: `own-${each.KeyName}` })),
        ),
      );
      const old = await serve(store, D, file, buildVersion1());
      await operator(old, D).import(fileOf(namespaceWith("main", [rule("imported", C)], [rule("own-imported", C)])));
      for (const name of ["rotated", "rotated-twin"]) {
        await operator(old, D).rotate(name);
        await operator(old, D).rotate(`own-${name}`, "?path=q");
      }
      const root = (await operator(old, D).rotate(ROOT_KEY_NAME)).primaryKey;
      await old.stop();

      const server = await serve(store, D, file);
      expect(await working(server, ROOT_KEY_NAME, D, root)).toEqual([root]);
      expect(server.program.stderr).toMatch(/BUSWAY_ROOT_KEY \S+ may be stale/);
      const api = operator(server, root);
      for (const [prefix, query] of [
        ["", ""],
        ["own-", "?path=q"],
      ] as const) {
        expect(await working(server, `${prefix}rotated`, A, B)).toEqual([B]);
        expect(server.program.stderr).toContain(
          `'${prefix}rotated-twin' is stale: its PrimaryKey is now the secondary`,
        );
        expect((await api.secrets(`${prefix}twin`, query)).secondaryKey).not.toBe(A);
        expect(await api.secrets(`${prefix}imported`, query)).toMatchObject({ primaryKey: C, secondaryKey: C });
        const { primaryKey } = await api.rotate(`${prefix}imported`, query);
        expect(await working(server, `${prefix}imported`, C, primaryKey)).toEqual([primaryKey]);
      }
      await server.stop();

      const again = await serve(store, D, file);
      expect(await working(again, ROOT_KEY_NAME, D, root)).toEqual([root]);
      await again.stop();
      expect(await working(await serve(store, C, file), ROOT_KEY_NAME, C, root)).toEqual([C]);
    });

    test("a new root key at the upgrade replaces one that was never rotated", async () => {
      const store = await newStore();
      const command = [process.execPath, buildVersion1(), "serve"];
      await (await ServerProcess.start([...store, "--root-key", A], { command })).stop();
      expect(await working(await serve(store, B, PLAIN), ROOT_KEY_NAME, A, B)).toEqual([B]);
    });
  });
}

describe("an embedded server", () => acrossRestarts(async () => ["--data", temporaryDirectory()]));

describeWithPostgres("a scale unit", () => {
  const postgres = usePostgres({ fsync: "off" });
  let count = 0;
  const newDatabase = () => postgres().createDatabase(`unit${++count}`);
  acrossRestarts(async () => ["--store", await newDatabase(), "--lease-ms", "1000"]);

  test("nodes that start together agree on each key, and only those with old settings call them stale", async () => {
    const storage = { kind: "postgres", url: await newDatabase(), messaging: new Map() } as const;
    const startAll = (...secrets: string[]) =>
      Promise.all(
        secrets.map(async (secret) => {
          const file = fileOf(namespaceWith("main", [rule("web", secret)], [rule("own", secret)]));
          const config = readConfig("Config.json", Buffer.from(JSON.stringify(file)), () => {});
          const node = await startSecuredServer({ storage, rootKey: secret, config });
          onTestFinished(() => node.stop());
          return { ...node, stale: node.logged.filter((line) => /stale|another version/.test(line)).length };
        }),
      );
    const first = await startAll(A, A, A);
    expect(first.map(({ stale }) => stale)).toEqual([0, 0, 0]);
    const { secondaryKey } = await operator(first[0]!, A).secrets("web");

    const later = await startAll(A, B, A, B);
    const [last] = await startAll(A);
    expect([later[1]!.stale, later[3]!.stale, last!.stale]).toEqual([0, 0, 3]);
    for (const node of [first[0]!, later[0]!, last!]) {
      for (const keyName of [ROOT_KEY_NAME, "web", "own"]) expect(await working(node, keyName, A, B)).toEqual([B]);
    }
    expect(await operator(last!, B).secrets("web")).toMatchObject({ primaryKey: B, secondaryKey });
  });

  test("what an embedded server retired is carried into a unit", async () => {
    const [data, store] = [
      ["--data", temporaryDirectory()],
      ["--store", await newDatabase()],
    ];
    const embedded = await serve(data, A, PLAIN);
    const { primaryKey } = await operator(embedded, A).rotate(ROOT_KEY_NAME);
    await embedded.stop();
    expect(await runBusway(["migrate", ...data, ...store])).toMatchObject({ code: 0 });
    const unit = await serve(store, A, PLAIN);
    expect(await working(unit, ROOT_KEY_NAME, A, primaryKey)).toEqual([primaryKey]);
    expect(unit.program.stderr).toContain("is stale");
  });

  test.runIf(hasHistory)("a root key that a node of version 1 rotates during an upgrade stays retired", async () => {
    const store = ["--store", await newDatabase()];
    const old = await serve(store, A, PLAIN, buildVersion1());
    const gateway = await serve([...store, "--role", "gateway"], A, PLAIN);
    const { primaryKey } = await operator(old, A).rotate(ROOT_KEY_NAME);
    await gateway.restart();
    expect(await working(gateway, ROOT_KEY_NAME, A, primaryKey)).toEqual([primaryKey]);
    expect(gateway.program.stderr).toContain("is stale");
  });
});

describe.each([
  ["a namespace", "", (keys: object[]) => fileOf(namespaceWith("main", keys, []))],
  ["an entity", "?path=q", (keys: object[]) => fileOf(namespaceWith("main", [], keys))],
])("an imported key of %s", (_, query, fileWith) => {
  async function setUp() {
    const server = await startSecuredServer();
    onTestFinished(() => server.stop());
    const api = operator(server);
    const importKey = (primary: string, secondary?: string) => api.import(fileWith([rule("app", primary, secondary)]));
    return { api, importKey, works: () => working(server, "app", A, B, C, D) };
  }

  test.each([undefined, A])("with one secret gets a random second, which a second import keeps (%#)", async (twin) => {
    const { api, importKey, works } = await setUp();
    await importKey(A, twin);
    const secrets = await api.secrets("app", query);
    expect(secrets.secondaryKey).not.toBe(A);
    expect(await importKey(A, twin)).toEqual({ created: 0, updated: 0, unchanged: 1, keys: [], warnings: [] });
    expect([await api.secrets("app", query), await works()]).toEqual([secrets, [A]]);

    await api.rotate("app", query);
    expect((await importKey(A, twin)).warnings).toEqual([expect.stringContaining("PrimaryKey has been retired")]);
    expect(await works()).toEqual([]);
  });

  test("is rotated by editing the file, and an older file undoes nothing", async () => {
    const { importKey, works } = await setUp();
    const step = async (primary: string, secondary?: string) => [
      (await importKey(primary, secondary)).warnings.length > 0,
      await works(),
    ];
    expect(await step(A)).toEqual([false, [A]]);
    expect(await step(A, B)).toEqual([false, [A, B]]);
    expect(await step(A)).toEqual([true, [A, B]]);
    expect(await step(C, B)).toEqual([false, [B, C]]);
    expect(await step(A, B)).toEqual([true, [B, C]]);
    expect(await step(C)).toEqual([false, [C]]);
    expect(await step(D, C)).toEqual([false, [C, D]]);
    expect(await step(C)).toEqual([true, [C, D]]);
  });

  test("gets a retired secret back only from someone who sets it", async () => {
    const { api, importKey, works } = await setUp();
    await importKey(A);
    await api.call("DELETE", `keys/app${query}`);
    await importKey(A);
    expect(await api.secrets("app", query)).toBeUndefined();
    await api.call("PUT", `keys/app${query}`, { rights: ["Send"], primaryKey: A });
    expect([(await importKey(A)).warnings, await works()]).toEqual([[], [A]]);
  });
});

test("an entity that a file makes again has the secrets that it last had, but none that an SDK replaced", async () => {
  const server = await startSecuredServer();
  onTestFinished(() => server.stop());
  const file = fileOf(namespaceWith("main", [], [rule("app", A, B)]));
  await operator(server).import(file);
  const admin = new ServiceBusAdministrationClient(stringFor(server.port, ROOT_KEY));
  const queue = await admin.getQueue("q");
  queue.authorizationRules![0]!.primaryKey = C;
  await admin.updateQueue(queue);
  await admin.deleteQueue("q");
  await operator(server).import(file);
  expect(await working(server, "app", A, B, C)).toEqual([B]);
});
