import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type LogFields, silentLogger } from "../../src/base/logger.ts";
import { openPostgres } from "../../src/store/postgres/open-postgres.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { closeAfterTest, firstStore, loadedKeys, ORDERS, openUnit, own, pack, readChunk, record } from "./support.ts";

const PATIENT = { timeout: 30_000, interval: 20 };
const named = (urls: Record<string, string>) => ({ messaging: new Map(Object.entries(urls)) });

function recordingLogger() {
  const warnings: string[] = [];
  const warn = (fields: LogFields, message: string) => void warnings.push(`${message} ${JSON.stringify(fields)}`);
  return { warnings, logger: { ...silentLogger, warn } };
}

describeWithPostgres("stores on PostgreSQL", () => {
  const postgres = usePostgres();
  const database = () => postgres().createDatabase();

  describe("starting", () => {
    test("nodes that start together on empty databases make one unit", async () => {
      const [gateway, b] = [await database(), await database()];
      const nodes = await Promise.all([1, 2, 3, 4, 5].map(() => openUnit(gateway, named({ a: gateway, b }))));
      expect(new Set(nodes.map((node) => node.gatewayStore.unitId)).size).toBe(1);
      const containers = await nodes[0]!.gatewayStore.listContainers();
      expect(containers).toEqual(Array.from({ length: 64 }, (_, id) => ({ id, store: id < 32 ? "a" : "b" })));
    });

    test("a gateway adds no store, a unit has 32 containers or more, and named stores must be named again", async () => {
      const url = await database();
      const { gatewayStore, messagingStores } = await openUnit(url, { messaging: null });
      expect([messagingStores.size, await gatewayStore.listContainers()]).toEqual([0, []]);
      await openUnit(url, { ...named({ east: url }), containersPerStore: 4 });
      await expect(openUnit(url)).rejects.toThrow("This unit's messaging stores are 'east'.");
      expect(await gatewayStore.listContainers()).toHaveLength(32);
    });

    test("a store that is not the one the unit knows is refused by name, and never set up afresh", async () => {
      const [gateway, b, other] = [await database(), await database(), await database()];
      await openUnit(gateway, named({ a: gateway, b }));
      await expect(openUnit(gateway, named({ a: b }))).rejects.toThrow(/store 'a' at .* but the unit knows it as/);
      await expect(openUnit(gateway, named({ c: b }))).rejects.toThrow(/store 'c' is the database that, as 'b'/);
      await expect(openUnit(gateway, named({ b: other }))).rejects.toThrow(/store 'b' at .* is damaged: it is empty/);
      await expect(openUnit(other, named({ b }))).rejects.toThrow(/store 'b' at .* belongs to scale unit/);

      await postgres().query("UPDATE busway_messaging.stamp SET format = 99", b);
      await expect(openUnit(gateway, named({ b }))).rejects.toThrow(/store 'b' at .* has format 99.* Upgrade Busway/);
      await postgres().query("UPDATE busway_gateway.stamp SET format = 99", gateway);
      await expect(openUnit(gateway)).rejects.toThrow(/gateway store at .* has format 99/);
    });

    test("a bad address is refused in one line, with no password anywhere in the error", async () => {
      const at = `127.0.0.1:${postgres().port}`;
      const refusals = {
        [`postgres://postgres:secret@${at}/absent`]: `The gateway store at ${at}/absent refused: database "absent"`,
        [`postgres://nobody:secret@${at}/postgres`]: 'role "nobody" does not exist',
        [`postgres://postgres:my/secret@${at}/postgres`]: "The URL of the gateway store is not valid.",
        [`mysql://postgres:secret@${at}/postgres`]: "The URL of the gateway store is not valid.",
      };
      for (const [url, refusal] of Object.entries(refusals)) {
        const error = await openUnit(url).catch((error) => error);
        expect(error.message).toContain(refusal);
        expect(error.message).not.toContain("\n");
        expect(inspect(error, { depth: null })).not.toContain("secret");
      }
      await expect(openUnit(postgres().url(), named({ a: postgres().url("absent") }))).rejects.toThrow(/'a'.*"absent"/);
    });

    test("an ordinary role that owns its database is enough, and weak durability is warned of", async () => {
      await postgres().query("CREATE ROLE modest LOGIN");
      await postgres().query("CREATE DATABASE modest OWNER modest");
      const url = `postgres://modest:secret@127.0.0.1:${postgres().port}/modest`;
      const { warnings, logger } = recordingLogger();
      expect(await (await own(firstStore(await openUnit(url, { logger })), 0)).commit()).toBe("committed");
      expect(warnings).toEqual([]);

      await postgres().query("ALTER ROLE modest SET synchronous_commit = off");
      await openUnit(url, { logger });
      expect(warnings).toEqual([
        expect.stringMatching(/can lose.*gateway store/),
        expect.stringMatching(/can lose.*'default'/),
      ]);
      expect(warnings.join()).not.toContain("secret");
    });
  });

  describe("messaging stores that the gateway store has lost", () => {
    /** Of stores with 16 containers each, 'a' stays known, 'b' and 'c' have served, and 'idle' has not. */
    async function unitOfFour() {
      const [a, b, c, idle] = [await database(), await database(), await database(), await database()];
      const urls = { a, b, c, idle };
      const open = (...order: Array<keyof typeof urls>) =>
        openUnit(a, { messaging: new Map(order.map((name) => [name, urls[name]])), containersPerStore: 16 });
      const first = await open("a", "b", "c", "idle");
      const before = await first.gatewayStore.listContainers();
      await first.close();
      const addRows = (url: string, from: number, to: number, residence: object | null = null) =>
        postgres().query(
          `INSERT INTO busway_messaging.containers (id, epoch, commit_counter, residence)
           SELECT id, 1, 0, ${residence && `'${JSON.stringify(residence)}'::jsonb`} FROM generate_series(${from}, ${to}) id
           ON CONFLICT (id) DO UPDATE SET residence = excluded.residence`,
          url,
        );
      await addRows(b, 16, 31);
      await addRows(c, 32, 47);
      const lose = () =>
        postgres().query(
          `DELETE FROM busway_gateway.containers WHERE store <> 'a';
           DELETE FROM busway_gateway.messaging_stores WHERE name <> 'a'`,
          a,
        );
      return { ...urls, open, before, addRows, lose };
    }

    test("get their own containers back in any order, from a broker that runs or one that starts", async () => {
      const { open, before, lose } = await unitOfFour();
      const running = await open("idle", "c", "b", "a");
      await lose();
      await running.registerAgain?.();
      expect(await running.gatewayStore.listContainers()).toEqual(before);
      await lose();
      expect(await (await open("idle", "c", "b", "a")).gatewayStore.listContainers()).toEqual(before);
    });

    test("get a container that moved in, and none whose move was given up or is unfinished", async () => {
      const { b, c, open, before, addRows, lose } = await unitOfFour();
      await addRows(c, 16, 17, { state: "resident", moves: 1, otherStore: "b", epoch: 1 });
      // As for 17, it has gone back to before the move.
      await addRows(b, 16, 16, { state: "vacated", moves: 1, otherStore: "c", epoch: 1 });
      await addRows(c, 18, 18, { state: "vacated", moves: 0, otherStore: null, epoch: 0 });
      await addRows(c, 19, 19, { state: "copied", moves: 1, otherStore: "b", epoch: 1 });
      await lose();
      const { gatewayStore } = await open("c", "b", "a", "idle");
      const moved = before.map(({ id, store }) => ({ id, store: id === 16 || id === 17 ? "c" : store }));
      expect(await gatewayStore.listContainers()).toEqual(moved);
    });

    test("are refused if another store has been given their numbers meanwhile", async () => {
      const { open, lose } = await unitOfFour();
      await lose();
      await open("a", "idle");
      await expect(open("a", "idle", "b")).rejects.toThrow(/'b' holds container 16, .* 'idle'/);
    });
  });

  describe("outages", () => {
    test("stores that the gateway store has lost get their own containers back, though it fails meanwhile", async () => {
      const [gateway, b] = [await database(), await database()];
      const stores = await openUnit(gateway, named({ a: gateway, b }));
      const before = await stores.gatewayStore.listContainers();
      await postgres().query("TRUNCATE busway_gateway.containers, busway_gateway.messaging_stores CASCADE", gateway);
      vi.spyOn(stores.gatewayStore, "addMessagingStore").mockRejectedValueOnce(new Error("Connection terminated"));
      await stores.registerAgain?.();
      expect(await stores.gatewayStore.listContainers()).toEqual(before);
    });

    test("a node starts while a messaging store is down, and takes it on when it returns", async () => {
      const [gateway, late] = [await database(), await database()];
      await postgres().takeDown(late);
      const { warnings, logger } = recordingLogger();
      const { gatewayStore, messagingStores } = await openUnit(gateway, { ...named({ late, up: gateway }), logger });
      expect(warnings).toEqual([expect.stringContaining('"store":"late"')]);
      expect(await (await own(messagingStores.get("up")!, 0)).commit()).toBe("committed");
      await expect(messagingStores.get("late")!.ownerships()).rejects.toThrow("messaging store 'late'");

      await postgres().bringUp(late);
      await expect.poll(() => gatewayStore.listContainers(), PATIENT).toHaveLength(64);
      await postgres().takeDown(gateway);
      await expect(gatewayStore.listContainers()).rejects.toThrow("gateway store");
      expect(await (await own(messagingStores.get("late")!, 32)).commit()).toBe("committed");
    });

    test("a read-only server is refused, and writing resumes when the address leads to a primary again", async () => {
      const url = await postgres().createDatabase("demoted");
      const { commit } = await own(firstStore(await openUnit(url)), 0);
      await postgres().query("ALTER DATABASE demoted SET default_transaction_read_only = on");
      await postgres().takeDown(url);
      await postgres().bringUp(url);
      await expect.poll(() => commit().catch(String), PATIENT).toContain("read-only");
      await postgres().query("ALTER DATABASE demoted RESET default_transaction_read_only");
      expect(await commit()).toBe("committed");
    });

    test("a frozen database is an error, not a hang", async () => {
      const options = { gatewayUrl: await database(), messaging: new Map(), logger: silentLogger };
      await openUnit(options.gatewayUrl);
      const stores = closeAfterTest(await openPostgres(options, "serve", 2000));
      const store = firstStore(stores);
      const { owner, commit } = await own(store, 0);
      await postgres().freeze();
      onTestFinished(() => postgres().thaw());
      const calls = [commit(), store.renewLease(owner, 60_000), store.load(0), stores.gatewayStore.listContainers()];
      await Promise.all(calls.map((call) => expect(call).rejects.toThrow("is unavailable")));
      postgres().thaw();
      expect(await store.claim(0, owner)).toMatchObject({ epoch: 2 });
    });

    test("a commit that a synchronous standby never confirmed is not reported as committed", async () => {
      const { commit } = await own(firstStore(await openUnit(await database())), 0);
      const requireStandby = async (names: string) => {
        await postgres().query(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
        await postgres().query("SELECT pg_reload_conf()");
      };
      await requireStandby("absent");
      onTestFinished(() => requireStandby(""));
      // The setting takes a moment to reach every process, and until then commits succeed.
      const failure = (async () => {
        while ((await commit()) === "committed");
      })().catch(String);
      const cancel =
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'busway'";
      await expect.poll(() => postgres().query(cancel), PATIENT).toHaveLength(1);
      expect(await failure).toContain("not confirmed by a synchronous standby");
    });
  });

  test("damaged bytes are reported by name and never served", async () => {
    const url = await database();
    const store = firstStore(await openUnit(url));
    await (await own(store, 0)).commit({ putChunks: [pack(1, "body")], putRecords: [record("key", "value")] });
    await postgres().query("UPDATE busway_messaging.chunks SET bytes = 'bode'", url);
    await postgres().query("UPDATE busway_messaging.records SET key = 'kez'", url);
    await expect(readChunk(store, 0, ORDERS, 1, 0)).rejects.toThrow(/store 'default' at .* is damaged: pack 1/);
    expect(await store.load(0)).toEqual([{ ...ORDERS, records: [], damage: expect.stringContaining("is damaged") }]);
    expect(await store.load(1)).toEqual([]);
  });
});

describeWithPostgres("a crash of PostgreSQL", () => {
  const postgres = usePostgres();

  test("loses no commit, and the stores recover by themselves", async () => {
    const store = firstStore(await openUnit(postgres().url()));
    const { owner, commit } = await own(store, 0);
    await commit({ putRecords: [record("before", "")] });
    await postgres().kill();
    await expect(commit()).rejects.toThrow("messaging store 'default'");
    await postgres().start();
    expect(await store.claim(0, owner)).toMatchObject({ epoch: 2, commitCounter: 1 });
    expect(await loadedKeys(store, 0)).toEqual(["before"]);
  });
});
