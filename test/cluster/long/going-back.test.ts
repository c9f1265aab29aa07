import type { CreateQueueOptions } from "@azure/service-bus";
import { beforeEach, expect, test } from "vitest";
import { Bus, bodies, eventually, Queue, type Readable, range, uniqueName } from "../../support/bus.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit, waitFor } from "../../support/unit.ts";
import { statusOf } from "../clients.ts";

type Store = "gateway" | "store-1" | "store-2";

/** The nodes run throughout, so they remember all of the time that a store loses. */
describeWithPostgres("stores that go back in time", () => {
  const unit = useUnit({ gateways: 1, brokers: 1, proxy: false });
  let bus: Bus;
  beforeEach(() => {
    bus = new Bus(unit());
    return () => bus.close();
  });

  /** Copies a store, and gives a function that puts the copy in its place. Both resolve when the store is in use again. */
  async function snapshot(store: Store, whenCopied = async () => {}) {
    const { postgres } = unit();
    const copy = uniqueName("copy");
    await postgres.takeDown(store);
    await postgres.query(`CREATE DATABASE "${copy}" TEMPLATE "${store}"`);
    await postgres.bringUp(store);
    await whenCopied();
    await served();
    return async (whenNoticed = async () => {}, beforeNoticed = async () => {}) => {
      const sinceMs = Date.now();
      await postgres.takeDown(copy);
      await postgres.query(`DROP DATABASE "${store}" WITH (FORCE)`);
      await postgres.query(`ALTER DATABASE "${copy}" RENAME TO "${store}"`);
      await beforeNoticed();
      await postgres.bringUp(store);
      await waitFor("a new generation", async () => (await generationOf(store)) >= sinceMs);
      if (store === "gateway") await waitFor("the nodes to follow", () => followersSince(sinceMs) === 2);
      await whenNoticed();
      await served();
    };
  }

  function followersSince(sinceMs: number) {
    const hasFollowed = (line: string) =>
      line.includes("are read afresh") && Date.parse(JSON.parse(line).time) >= sinceMs;
    return [...unit().nodes.values()].filter(({ log }) => log.some(hasFollowed)).length;
  }

  async function generationOf(store: Store) {
    const schema = store === "gateway" ? "busway_gateway" : "busway_messaging";
    return Number((await unit().postgres.query(`SELECT generation FROM ${schema}.lineage`, store))[0].generation);
  }

  /** By the stores' own word, since a gateway may still believe in an owner that is about to be fenced. */
  function served() {
    return waitFor("every container to be served in the epoch that its store has", async () => {
      const { containers } = await statusOf(unit());
      const sql = `SELECT id, epoch FROM busway_messaging.containers JOIN busway_messaging.leases USING (owner)
        WHERE expires_at > clock_timestamp() + interval '2 seconds'`;
      const rows = (
        await Promise.all(
          [...new Set(containers.map(({ store }) => store))].map((each) => unit().postgres.query(sql, each)),
        )
      ).flat();
      const isServed = ({ id, owner, epoch }) =>
        owner !== null && rows.some((row) => row.id === id && Number(row.epoch) === epoch);
      return containers.every(isServed);
    });
  }

  async function storeOf(path: string) {
    const { containers } = await unit().api(`entities/${path}`);
    return (await statusOf(unit())).containers.find(({ id }) => id === containers[0])!.store;
  }

  async function madeIn<Entity extends { name: string }>(store: Store, make: () => Promise<Entity>) {
    for (;;) {
      const entity = await make();
      if ((await storeOf(entity.name)) === store) return entity;
    }
  }

  const queueIn = (store: Store, options?: CreateQueueOptions) => madeIn(store, () => bus.queue(options));

  async function holds(entity: Readable, expected: unknown[]) {
    await eventually(async () => expect(bodies(await entity.peekAll())).toEqual(expected));
    return (await entity.peekAll()).map(({ sequenceNumber }) => BigInt(String(sequenceNumber)));
  }

  async function forwarded(source: Queue, ...texts: Parameters<Queue["send"]>) {
    for (const text of texts) {
      await source.send(text);
      await source.expectCounts({ totalMessageCount: 0, transferMessageCount: 0 });
    }
  }

  test.for([
    { back: "the source", survivors: ["kept", "lost by the source", "lost by both"] },
    { back: "the target", survivors: ["kept", "lost by the source"] },
    { back: "both, by different amounts", survivors: ["kept", "lost by the source"] },
  ])("later forwards arrive, under new numbers, when $back went back", async ({ back, survivors }) => {
    const target = await queueIn("store-2");
    const source = await queueIn("store-1", { forwardTo: target.name });
    await forwarded(source, "kept");
    const rewindSource = await snapshot("store-1");
    await forwarded(source, "lost by the source");
    const rewindTarget = await snapshot("store-2");
    await forwarded(source, "lost by both");
    const given = await holds(target, ["kept", "lost by the source", "lost by both"]);

    if (back !== "the target") await rewindSource();
    if (back !== "the source") await rewindTarget();
    await forwarded(source, "after 1", "after 2");
    const numbers = await holds(target, [...survivors, "after 1", "after 2"]);
    expect(numbers.at(-2)).toBeGreaterThan(given.at(-1)!);
  });

  test("no number is given twice when a store goes back to the same moment again, or to before an entity was made", async () => {
    const old = await queueIn("store-1");
    const rewinds = [await snapshot("store-1"), await snapshot("store-1")];
    const young = await queueIn("store-1");
    const given: string[] = [];
    for (const rewind of [async () => {}, ...rewinds]) {
      await rewind();
      for (const queue of [old, young]) {
        await queue.send("only");
        const [scheduled] = await queue.sender.scheduleMessages({ body: "later" }, new Date(Date.now() + 3_600_000));
        const numbers = await holds(queue, ["only", "later"]);
        expect(numbers[1]).toBe(BigInt(String(scheduled)));
        given.push(...numbers.map((number) => `${queue.name} ${number}`));
      }
    }
    expect(new Set(given).size).toBe(12);
  });

  test("a gateway that lives through it resends each command once, and a lock from lost time settles nothing", async () => {
    const queue = await queueIn("store-1");
    await queue.send("kept");
    const rewind = await snapshot("store-1");
    await queue.send("lost");
    const receiver = queue.receiver();
    await receiver.completeMessage((await receiver.receiveMessages(1))[0]!);
    const [stale] = await receiver.receiveMessages(1);
    expect(stale!.body).toBe("lost");

    // A lock holds these in the broker, numbered and unanswered, until the store has gone back under them.
    const blocker = unit()
      .postgres.query("BEGIN; LOCK busway_messaging.containers IN EXCLUSIVE MODE; SELECT pg_sleep(60)", "store-1")
      .catch(() => {});
    const locks = (granted: boolean) => async () => {
      const sql = `SELECT FROM pg_locks WHERE relation = 'busway_messaging.containers'::regclass
        AND granted = ${granted} AND mode = '${granted ? "ExclusiveLock" : "RowExclusiveLock"}'`;
      return (await unit().postgres.query(sql, "store-1")).length > 0;
    };
    await waitFor("the lock", locks(true));
    const sends = Promise.allSettled(range(20).map((body) => queue.send(body)));
    await waitFor("a commit to wait", locks(false));
    await unit().postgres.query('ALTER DATABASE "store-1" ALLOW_CONNECTIONS false');
    // The commits go first, or they would land as the lock went.
    const end =
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'store-1' AND application_name = 'busway'";
    await waitFor("the broker to be cut off", async () => (await unit().postgres.query(end)).length === 0);
    await rewind();
    await blocker;
    expect((await sends).filter(({ status }) => status === "rejected")).toEqual([]);
    await expect(receiver.completeMessage(stale!)).rejects.toMatchObject({ code: "MessageLockLost" });
    await holds(queue, ["kept", ...range(20)]);
  });

  test("a forward that was refused in lost time becomes a dead letter again, and is not taken for delivered", async () => {
    const target = await queueIn("store-2", { requiresSession: true });
    const source = await queueIn("store-1", { forwardTo: target.name });
    await forwarded(source, { body: "opens the stream", sessionId: "s" });
    await unit().postgres.takeDown("store-2");
    await source.send("no session");
    await source.expectCounts({ transferMessageCount: 1 });
    const rewind = await snapshot("store-1", () => unit().postgres.bringUp("store-2"));
    await source.expectCounts({ deadLetterMessageCount: 1 });
    await source.send({ body: "in a session", sessionId: "s" });
    await target.expectCounts({ activeMessageCount: 2 });
    await source.expectCounts({ transferMessageCount: 0 });

    await rewind();
    expect(await source.takeDeadLetters(1)).toMatchObject([
      { body: "no session", deadLetterErrorDescription: expect.stringContaining("went back in time") },
    ]);
  });

  test("a forward, and a send on an old link, reach a subscription whose making its topic's store has lost", async () => {
    const topic = await madeIn("store-2", () => bus.topic());
    const source = await queueIn("store-1", { forwardTo: topic.name });
    const other = await madeIn("store-2", () => bus.topic());
    await forwarded(source, "to nobody");
    await other.send("to nobody");
    const rewind = await snapshot("store-2");
    const subscription = await topic.subscription();
    const direct = await other.subscription();
    // While the gateway store is down, the topics cannot learn what they have lost.
    await unit().postgres.takeDown("gateway");
    await rewind();
    await source.send("after");
    await expect(other.send("refused")).rejects.toMatchObject({ code: "ServiceBusy" });
    await unit().postgres.bringUp("gateway");
    await other.send("after");
    await holds(direct, ["after"]);
    await holds(subscription, ["after"]);
  });

  test("entities follow a gateway store that went back, and lose nothing that is sent afterwards", async () => {
    const topic = await bus.topic();
    const [revived, filtered] = [await topic.subscription(), await topic.subscription()];
    const [target, changed] = [await bus.queue(), await bus.queue()];
    const source = await bus.queue({ forwardTo: target.name });
    const relay = await bus.queue({ forwardTo: topic.name });
    await forwarded(relay, "before");
    await forwarded(source, "first", "second");
    const rewind = await snapshot("gateway");

    const given = await holds(target, ["first", "second"]);
    await bus.admin.deleteQueue(source.name);
    await bus.admin.deleteSubscription(topic.name, revived.name);
    await bus.admin.deleteRule(topic.name, filtered.name, "$Default");
    await bus.admin.createRule(
      topic.name,
      filtered.name,
      "marks",
      { sqlExpression: "1=1" },
      { sqlExpression: "SET lost = 1" },
    );
    for (const status of ["SendDisabled", "Active", "SendDisabled"] as const) await changed.update({ status });

    await rewind();
    await eventually(() => new Queue(bus, changed.name).send("taken"));
    await changed.update({ status: "SendDisabled" });
    await expect(new Queue(bus, changed.name).send("refused")).rejects.toMatchObject({
      code: "MessagingEntityDisabled",
    });

    await forwarded(relay, "after");
    await holds(revived, ["after"]);
    await holds(filtered, ["before", "after"]);
    expect((await filtered.peekAll())[1]!.applicationProperties?.lost).toBeUndefined();
    await revived.take(1);
    await filtered.take(2);
    expect(await topic.counts()).toMatchObject({ sizeInBytes: 0 });

    await forwarded(new Queue(bus, source.name), "third");
    expect((await holds(target, ["first", "second", "third"])).slice(0, 2)).toEqual(given);
  });

  test("what was made in time that the gateway store lost is put back, with what it took before that was noticed", async () => {
    const old = await bus.topic({ enablePartitioning: true });
    const rewind = await snapshot("gateway");
    const queue = await bus.queue({ enablePartitioning: true, maxDeliveryCount: 7 });
    const young = await bus.topic();
    const [filtered, plain] = [await old.subscription(), await young.subscription()];
    await bus.admin.deleteRule(old.name, filtered.name, "$Default");
    await bus.admin.createRule(old.name, filtered.name, "Wanted", { sqlExpression: "sys.Label = 'wanted'" });
    const sendEach = async (body: string) => {
      for (const entity of [queue, old, young]) await entity.send({ body, subject: "wanted", partitionKey: "key" });
    };
    await sendEach("before");

    await rewind(undefined, () => sendEach("unnoticed"));
    await eventually(async () => expect(await bus.admin.getQueue(queue.name)).toMatchObject({ maxDeliveryCount: 7 }));
    await eventually(() => bus.admin.getRule(old.name, filtered.name, "Wanted"));
    await eventually(() => bus.admin.getSubscription(young.name, plain.name));
    await old.send({ body: "unwanted", partitionKey: "key" });
    await eventually(() => old.send({ body: "after", subject: "wanted", partitionKey: "key" }));
    await holds(filtered, ["before", "unnoticed", "after"]);
    await holds(plain, ["before", "unnoticed"]);
    await holds(queue, ["before", "unnoticed"]);
    expect(await old.counts()).toMatchObject({ subscriptionCount: 1 });
    const { items } = await unit().api("audit?actor=server:restore&action=createEntity");
    const paths = [queue.name, young.name, `${old.name}/Subscriptions/${filtered.name}`];
    expect(items.map(({ target }) => target)).toEqual(expect.arrayContaining(paths));

    await bus.admin.deleteSubscription(old.name, filtered.name);
    await eventually(async () => expect(await old.counts()).toMatchObject({ sizeInBytes: 0 }));
  });

  test("a subscription that was made again in lost time keeps its messages under another name, and takes no more", async () => {
    const topic = await bus.topic();
    const name = "s".repeat(50);
    await bus.admin.createSubscription(topic.name, name);
    const rewind = await snapshot("gateway");
    await bus.admin.deleteSubscription(topic.name, name);
    await bus.admin.createSubscription(topic.name, name, { autoDeleteOnIdle: "PT1H" });
    await topic.send("before");

    await rewind(undefined, () => topic.send("unnoticed"));
    await eventually(() => topic.send("after"));
    const listed = (await bus.admin.listSubscriptions(topic.name).byPage().next()).value;
    const restored = listed.find(({ subscriptionName }) => subscriptionName !== name);
    expect(restored).toMatchObject({
      subscriptionName: expect.stringMatching(/^s{32}-restored-\w{8}$/),
      autoDeleteOnIdle: expect.stringMatching(/^P10675199D/),
    });
    const peek = async (subscription: string) =>
      bodies(await bus.client.createReceiver(topic.name, subscription).peekMessages(10));
    expect(await peek(restored.subscriptionName)).toEqual(["before", "unnoticed"]);
    expect(await peek(name)).toEqual(["after"]);
  });

  test("a subscription comes back only once it has been emptied, and its topic refuses sends until then", async () => {
    const topic = await madeIn("store-1", () => bus.topic());
    const target = await queueIn("store-2");
    const subscription = await topic.subscription({ forwardTo: target.name });
    await topic.send("before");
    await holds(target, ["before"]);
    const rewind = await snapshot("gateway");
    await unit().postgres.takeDown("store-2");
    await topic.send("on its way");
    await subscription.expectCounts({ transferMessageCount: 1 });
    await bus.admin.deleteSubscription(topic.name, subscription.name);

    await rewind(async () => {
      await expect(topic.send("refused")).rejects.toMatchObject({ code: "ServiceBusy" });
      await unit().postgres.bringUp("store-2");
    });
    await eventually(() => topic.send("after"));
    await holds(target, ["before", "on its way", "after"]);
  });

  test("a queue whose deletion the gateway store has lost takes forwards again, under new numbers", async () => {
    const target = await bus.queue();
    const source = await bus.queue({ forwardTo: target.name });
    await forwarded(source, "deleted with it");
    const [given] = await holds(target, ["deleted with it"]);
    const rewind = await snapshot("gateway");
    await bus.admin.deleteQueue(target.name);
    const successor = await bus.queue({}, target.name);
    await forwarded(source, "to its successor");
    await holds(successor, ["to its successor"]);

    await rewind();
    await holds(new Queue(bus, target.name), []);
    await forwarded(source, "after");
    expect((await holds(new Queue(bus, target.name), ["after"]))[0]).toBeGreaterThan(given!);
    const renamed = await waitFor("its successor", async () =>
      (await unit().api("entities")).items.find(({ path }) => path.startsWith(`${target.name}-restored-`)),
    );
    await holds(new Queue(bus, renamed.path), ["to its successor"]);
  });

  test("a namespace and a store whose making the gateway store has lost return, with their messages", async () => {
    const restartBroker = async () => {
      await unit().brokers[0]!.stop();
      await unit().brokers[0]!.start();
    };
    const rewind = await snapshot("gateway");
    await unit().addStore("store-3");
    await restartBroker();
    await waitFor(
      "the new store",
      async () => (await statusOf(unit())).containers.filter(({ owner }) => owner).length === 96,
    );
    const inShop = (path: string, options?: object) => unit().api(`${path}?namespace=shop`, options);
    await unit().api("namespaces/shop", { method: "PUT", body: {} });
    for (;;) {
      await inShop("entities/orders", { method: "PUT", body: { kind: "queue" } });
      if ((await storeOf("orders?namespace=shop")) === "store-3") break;
      await inShop("entities/orders", { method: "DELETE" });
      await bus.queue({ enablePartitioning: true });
    }
    await inShop("entities/orders/messages", { method: "POST", body: { messages: [{ body: "kept" }] } });

    await rewind();
    await eventually(async () =>
      expect((await inShop("entities/orders/messages")).items).toMatchObject([{ body: "kept" }]),
    );
    await waitFor("the store", async () => (await statusOf(unit())).containers.length === 96);
    await restartBroker();
    await eventually(async () => expect((await inShop("entities/orders/messages")).items).toHaveLength(1));
  });
});
