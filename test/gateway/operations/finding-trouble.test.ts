import { beforeAll, expect, test } from "vitest";
import { OperationsClient } from "../../../src/api/client.ts";
import { CONTRACTS } from "../../../src/api/contracts.ts";
import { createDevelopmentToken } from "../../../src/auth/jwt.ts";
import { runBusway, useServer } from "../../support/server.ts";
import { makeTrouble } from "../../support/troubled-namespace.ts";

const server = useServer();
let troubled: Awaited<ReturnType<typeof makeTrouble>>;
beforeAll(async () => {
  troubled = await makeTrouble(server, server.connectionString);
});

const [AUDIT, MAIL] = ["events/Subscriptions/Audit", "events/Subscriptions/mail"];
const paths = async (query: object) => (await troubled.api.call("listEntities", query)).items.map(({ path }) => path);

test.each([
  [{ sort: "active", top: 3 }, ["deep", "events", "abandoned"]],
  [{ sort: "active", kind: "queue", subscriptions: true, top: 3 }, ["deep", AUDIT, "abandoned"]],
  [{ sort: "active", order: "asc", where: "active>0", kind: "queue" }, ["abandoned", "deep"]],
  [{ sort: "dead-letters", subscriptions: true, skip: 1, top: 2 }, [MAIL, "failing"]],
  [{ sort: "oldestAge", order: "asc", kind: "queue", top: 3 }, ["deep", "abandoned", "audit-old"]],
  [{ order: "desc", top: 2 }, ["reaudit", "failing"]],
  [{ where: "oldestAge >= 5m", subscriptions: true }, ["abandoned"]],
  [{ where: "deadLetter>0,active=0", subscriptions: true }, [MAIL, "failing"]],
  [{ kind: "subscription" }, [AUDIT, MAIL]],
  [{ concern: "any", sort: "attention", subscriptions: true }, ["abandoned", MAIL, "failing"]],
  [{ concern: "stalled" }, ["abandoned"]],
  [{ contains: "AUDIT", sort: "match", subscriptions: true }, [AUDIT, "audit-old", "reaudit"]],
  [{ contains: "events/m", subscriptions: true }, [MAIL]],
])("the list %j is %j", async (query, expected) => {
  expect(await paths(query)).toEqual(expected);
});

test("counting all entities at once gives what asking each gives", async () => {
  const counts = async (query: object) => {
    const { items } = await troubled.api.call("listEntities", { subscriptions: true, ...query });
    return Object.fromEntries(items.map((item) => [item.path, { ...item, rates: null }]));
  };
  expect(await counts({ sort: "locked" })).toEqual(await counts({}));
  const { items } = await troubled.api.call("listSubscriptions", { path: "events", sort: "deadLetter" });
  expect(items.map(({ name }) => name)).toEqual(["mail", "Audit"]);
});

test.each([
  [{ sort: "depth" }, /depth.*deadLetter/],
  [{ where: "active" }, /not a condition/],
  [{ where: "active>1,000" }, /not in numbers/],
  [{ where: "colour>1" }, /colour/],
  [{ where: "oldestAge>soon" }, /oldest cannot be 'soon'/],
  [{ kind: "subscription", subscriptions: false }, /without subscriptions/],
])("%j is refused", async (query, why) => {
  await expect(paths(query)).rejects.toMatchObject({ status: 400, message: expect.stringMatching(why) });
});

test("the overview counts each message once, and leads with the gravest", async () => {
  const overview = await troubled.api.call("getOverview", {});
  expect(CONTRACTS.getOverview.reply.parse(overview)).toEqual(overview);
  expect(overview).toMatchObject({
    active: 50,
    deadLetter: 9,
    needingAttention: 3,
    concerns: { unavailable: 0, nearlyFull: 0, stalled: 1, behind: 0, deadLetters: 2 },
    gravest: [{ path: "abandoned" }, { path: MAIL }, { path: "failing" }],
    warnings: [],
  });
});

test("a role limited to one subscription finds and counts that alone", async () => {
  const roles = [`View:${MAIL}`];
  const jwt = await createDevelopmentToken({ subject: "s", roles, expiresAtMs: Date.now() + 86_400_000 });
  const api = new OperationsClient({ baseUrl: server.url(""), token: () => `Bearer ${jwt}` });
  expect(await api.call("getOverview", {})).toMatchObject({ active: 0, deadLetter: 7, gravest: [{ path: MAIL }] });
  expect(await api.call("listEntities", { subscriptions: true, sort: "active" })).toMatchObject({ total: 1 });
  await expect(api.call("getHistory", { path: "deep" })).rejects.toMatchObject({ status: 401 });
});

test("lists that share a count still see what was sent before each was asked for", async () => {
  const sendAndCount = async (path: string) => {
    await troubled.api.call("send", { path }, { messages: [{ body: "", scheduledAtMs: Date.now() + 864_000_000 }] });
    return paths({ where: "scheduled>0" });
  };
  const targets = ["abandoned", "audit-old", "deep", "failing"];
  const seen = await Promise.all(targets.map(sendAndCount));
  expect(seen).toEqual(targets.map((path) => expect.arrayContaining([path])));
});

test("the command line sorts and filters, and shows what it went by", async () => {
  const busway = (...args: string[]) =>
    runBusway(args, { env: { BUSWAY_CONNECTION_STRING: troubled.connectionString } });
  const names = ({ stdout }: { stdout: string }) =>
    stdout
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split(" ")[0]);
  const [deepest, attention, dead, mistyped] = await Promise.all([
    busway("queue", "list", "--sort", "size", "--top", "2"),
    busway("queue", "list", "--attention", "--subscriptions"),
    busway("subscription", "list", "--where", "dead-letters>0", "--where", "active=0"),
    busway("queue", "list", "--where", "active"),
  ]);
  expect([deepest.code, names(deepest)[0], names(deepest).length]).toEqual([0, "deep", 2]);
  expect(deepest.stdout).toMatch(/OLDEST .* SIZE /);
  expect(names(attention)).toEqual(["abandoned", MAIL, "failing"]);
  expect(attention.stdout).toMatch(/abandoned .* 10m .* No receiver/);
  expect(names(dead)).toEqual([MAIL]);
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining("not a condition") });
});

test("an old backlog that someone is working on is behind, and not abandoned", async () => {
  await troubled.api.call("receive", { path: "abandoned" }, {});
  expect(await paths({ concern: "behind" })).toEqual(["abandoned"]);
  expect(await paths({ concern: "stalled" })).toEqual([]);
});

test("a list follows what is made, changed and deleted, in order", async () => {
  const { api } = troubled;
  await api.call("createEntity", { path: "Big" }, { kind: "queue", settings: { maxSizeInMegabytes: 1 } });
  await api.call("createEntity", { path: "events/Subscriptions/late" }, { kind: "subscription" });
  await api.call("deleteEntity", { path: "audit-old" });
  const late = "events/Subscriptions/late";
  expect(await paths({ subscriptions: true, top: 7 })).toEqual([
    "abandoned",
    "Big",
    "deep",
    "events",
    AUDIT,
    late,
    MAIL,
  ]);
  await api.call("send", { path: "Big" }, { messages: Array(9).fill({ body: "x".repeat(100_000) }) });
  expect(await paths({ sort: "attention", top: 1 })).toEqual(["Big"]);
});

test("rates and history are kept although nobody asks", async () => {
  const { api, send } = troubled;
  const path = "reaudit";
  const history = async (spanMs: number) => (await api.call("getHistory", { path, spanMs })).points;
  await server.advanceClock(3_600_000);
  await expect.poll(async () => (await history(60_000)).length).toBeGreaterThan(0);
  await send(path, 600);
  await server.advanceClock(5000);
  await expect.poll(() => paths({ sort: "inPerSecond", where: "in>0" })).toEqual([path]);
  await server.advanceClock(3 * 3_600_000);
  await expect.poll(() => paths({ where: "in>0" })).toEqual([]);

  const points = await history(6 * 3_600_000);
  expect([points[0]?.active, points.at(-1)?.active]).toEqual([0, 600]);
  expect(points.reduce((sum, { inPerSecond }) => sum + inPerSecond * 120, 0)).toBeCloseTo(600);
  expect((await history(900_000)).every(({ active, inPerSecond }) => active === 600 && inPerSecond === 0)).toBe(true);
  await expect(history(25 * 3_600_000)).rejects.toMatchObject({ status: 400 });
});
