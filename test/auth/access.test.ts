import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { PATH_PARAMETER, ROUTES } from "../../src/api/route-table.ts";
import { MESSAGE_OPERATIONS } from "../../src/gateway/amqp/management/messages.ts";
import { RULE_OPERATIONS } from "../../src/gateway/amqp/management/rules.ts";
import { SESSION_OPERATIONS } from "../../src/gateway/amqp/management/sessions.ts";
import type { Right } from "../../src/model/authorization-rule.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import {
  atomEntry,
  ROOT_KEY,
  ROOT_KEY_NAME,
  type SecuredServer,
  sign,
  startSecuredServer,
} from "../support/secured-server.ts";
import { AmqpClient, httpStatus, upgradeStatus } from "./clients.ts";
import { launchIssuer } from "./issuer.ts";
import { withoutBrake } from "./without-brake.ts";

withoutBrake();

const UNAUTHORIZED = "amqp:unauthorized-access";
const SHOP_KEY = "root-key-of-the-shop-namespace";
const OTHER_KEY = Buffer.alloc(32, 9).toString("base64");
const EVERY_RIGHT: Right[] = ["Send", "Listen", "Manage"];
const KINDS_OF_KEY: Right[] = [...EVERY_RIGHT, "View"];
const TO_PEEK: Right[] = ["Listen", "View"];
const LOCK = "1/00000000-0000-0000-0000-000000000000";

let server: SecuredServer;
let issuer: Awaited<ReturnType<typeof launchIssuer>>;
const secrets = new Set([ROOT_KEY, SHOP_KEY, OTHER_KEY]);

function token(options: Parameters<typeof sign>[0]) {
  const made = sign(options);
  const signature = /sig=([^&]+)/.exec(made)![1]!;
  for (const secret of [signature, decodeURIComponent(signature), options?.key ?? ROOT_KEY]) secrets.add(secret);
  return made;
}

const tokenWith = (right: Right, lifetimeMs?: number) =>
  token({ keyName: right, key: `key-with-${right}`, lifetimeMs });

beforeAll(async () => {
  issuer = await launchIssuer();
  server = await startSecuredServer({ issuer: { url: issuer.url } });
  const { namespaces, entities, subscriptions } = server.catalog;
  await namespaces.create("shop", { rootKey: SHOP_KEY });
  for (const right of KINDS_OF_KEY) {
    const rights = right === "Manage" ? EVERY_RIGHT : [right];
    await namespaces.putAuthorizationRule("default", { keyName: right, rights, primaryKey: `key-with-${right}` });
  }
  const own = { keyName: "own", rights: EVERY_RIGHT, primaryKey: OTHER_KEY, secondaryKey: OTHER_KEY };
  await entities.create("default", "queue", "other", { authorizationRules: [own] });
  await entities.create("default", "queue", "q");
  await entities.create("default", "queue", "sessions", { requiresSession: true });
  await entities.create("default", "topic", "t");
  await entities.create("default", "relay", "hc");
  await subscriptions.create({ namespace: "default", topic: "t", subscription: "s" });
});
afterAll(() => server.stop().finally(issuer.stop));

/** A right, or the root key of the whole unit. */
type Need = Right | "unit";

function fallingShortOf(needs: Need[]) {
  return KINDS_OF_KEY.filter((right) => needs.includes("unit") || (right !== "Manage" && !needs.includes(right)));
}

/** Tries one way in with a token or none, and says whether it was refused for want of a right. */
type Door = (token: string | undefined) => Promise<boolean>;
/** `reach` is what a limited role can open: its own entities, a list that is then narrowed, or nothing. */
type Row = [name: string, needs: Need[], door: Door, reach?: "entity" | "list" | "nothing"];

/** These cover every entity that a door names. */
const COVERING = ["q", "t", "hc", "sessions", "other", "new-*", "0_"];
/** Each comes close to covering one. */
const NEAR_MISSES = ["other", "qq", "q/*", "t/*", "t/Subscriptions/other", "h", "0_/x", "new", "q@shop"];

async function roleToken(...roles: string[]) {
  return `Bearer ${await issuer.token({ roles })}`;
}

const limitedTo = (places: string[]) => (role: string) => places.map((place) => `${role}:${place}`);

function reaching(reach: Row[3], [name, needs, door]: Row): Row {
  return [name, needs, door, reach];
}

function http(needs: Need[], method: string, path: string, body?: string, headers = {}): Row {
  const door: Door = async (Authorization) =>
    (await httpStatus(server.port, method, path, { ...headers, Authorization }, body)) === 401;
  return [`${method} ${path}${"If-Match" in headers ? " (update)" : ""}`, needs, door];
}

function administration(path: string, description: string, toRead: Right[] = ["View", "Manage"]): Row[] {
  const url = `${path}?api-version=2024-05`;
  return [
    http(["Manage"], "PUT", url, atomEntry(description), { "X-PROCESS-AT": "ServiceBus" }),
    http(["Manage"], "PUT", url, atomEntry(description), { "X-PROCESS-AT": "ServiceBus", "If-Match": "*" }),
    http(description.startsWith("Hybrid") ? KINDS_OF_KEY : toRead, "GET", url, undefined, {
      "X-PROCESS-AT": "ServiceBus",
    }),
    http(["Manage"], "DELETE", url, undefined, { "X-PROCESS-AT": "ServiceBus" }),
  ];
}

function relay(
  name: string,
  needs: Right,
  status: (headers: Record<string, string | undefined>) => Promise<number>,
): Row {
  return [
    `relay ${name}`,
    [needs],
    async (ServiceBusAuthorization) => [401, 403].includes(await status({ ServiceBusAuthorization })),
  ];
}

/** The token is put for whatever it is good for, so that a refusal must come from the operation and not from `$cbs`. */
function amqp(name: string, needs: Need[], attempt: (client: AmqpClient) => Promise<unknown>): Row {
  const door: Door = async (shown) => {
    const client = new AmqpClient(server.port);
    if (shown !== undefined) await client.putToken(shown, "other");
    return [401, UNAUTHORIZED].includes((await attempt(client)) as string);
  };
  return [`AMQP ${name}`, needs, door];
}

const sender =
  (target: string, properties = {}) =>
  (client: AmqpClient) =>
    client.opened(client.connection.open_sender({ target, properties }));
const receiver =
  (address: string, filter = {}) =>
  (client: AmqpClient) =>
    client.opened(client.connection.open_receiver({ source: { address, filter }, credit_window: 0 }));

const ONLY_LOOK = ["peek-message", "get-message-sessions", "enumerate-rules"];

const ADMITTED: Record<string, Need[]> = {
  View: ["View", "Manage"],
  viewSome: ["View", "Manage"],
  peek: [...TO_PEEK, "Manage"],
  anyRight: KINDS_OF_KEY,
};

function management(operations: object, entity: string): Row[] {
  return Object.keys(operations).map((name) =>
    amqp(
      name,
      name.includes("schedule") ? ["Send", "Listen"] : ONLY_LOOK.includes(name) ? TO_PEEK : ["Listen"],
      (client) => client.request(`${entity}/$management`, { operation: `com.microsoft:${name}` }, {}),
    ),
  );
}

const DOORS: Row[] = [
  ...["$namespaceinfo", "$Resources/Queues", "$Resources/Topics", "$Resources/HybridConnections"].map((path) =>
    reaching("list", http(["View", "Manage"], "GET", `/${path}`)),
  ),
  ...["t/Subscriptions", "q"].map((path) => http(["View", "Manage"], "GET", `/${path}`)),
  http(TO_PEEK, "GET", "/t/Subscriptions/s/Rules"),
  ...administration("/new-queue", "QueueDescription"),
  ...administration("/new-topic", "TopicDescription"),
  ...administration("/new-relay", "HybridConnectionDescription"),
  ...administration("/t/Subscriptions/new", "SubscriptionDescription"),
  ...administration("/t/Subscriptions/s/Rules/new", "RuleDescription", TO_PEEK),

  http(["Send"], "POST", "/q/messages", "body"),
  http(["Send"], "POST", "/t/messages", "body"),
  http(["Listen"], "POST", "/q/messages/head?timeout=0"),
  http(["Listen"], "DELETE", "/t/subscriptions/s/messages/head?timeout=0"),
  http(["Listen"], "DELETE", "/q/$DeadLetterQueue/messages/head?timeout=0"),
  ...["DELETE", "PUT", "POST"].map((method) => http(["Listen"], method, `/q/messages/${LOCK}`)),

  // The parameters name nothing, so that whoever is let in changes nothing.
  ...Object.values(ROUTES).flatMap(({ method, path, needs }) => {
    if (needs === "nothing") return [];
    const row = http(ADMITTED[needs] ?? [needs as Need], method, path.replace(PATH_PARAMETER, "0_"));
    const ofNamespace = needs === "viewSome" || needs === "anyRight" ? "list" : "nothing";
    return [reaching(path.includes("{path}") ? "entity" : ofNamespace, row)];
  }),
  reaching("nothing", http(["unit"], "GET", "/metrics")),

  relay("listener", "Listen", (headers) => upgradeStatus(server.port, "/$hc/hc?sb-hc-action=listen", headers)),
  relay("WebSocket sender", "Send", (headers) => upgradeStatus(server.port, "/$hc/hc?sb-hc-action=connect", headers)),
  relay("HTTP sender", "Send", (headers) => httpStatus(server.port, "GET", "/hc/page", headers)),

  ...["q", "t"].map((path) => amqp(`send to ${path}`, ["Send"], sender(path))),
  amqp("send to q via other", ["Send"], sender("other", { "com.microsoft:transfer-destination-address": "q" })),
  amqp("send to other via q", ["Send"], sender("q", { "com.microsoft:transfer-destination-address": "other" })),
  ...["q", "q/$DeadLetterQueue", "q/$Transfer/$DeadLetterQueue", "t/Subscriptions/s"].map((path) =>
    amqp(`receive from ${path}`, ["Listen"], receiver(path)),
  ),
  amqp("browse copies", TO_PEEK, (client) =>
    client.opened(client.connection.open_receiver({ source: { address: "q", distribution_mode: "copy" } })),
  ),
  amqp("accept a session", ["Listen"], receiver("sessions", { "com.microsoft:session-filter": "one" })),
  ...management(MESSAGE_OPERATIONS, "q"),
  ...management(SESSION_OPERATIONS, "sessions"),
  ...management(RULE_OPERATIONS, "t/Subscriptions/s"),
];

test.each(DOORS)("%s needs %j", async (_, needs, door, reach = "entity") => {
  const strangers = {
    "no token": undefined,
    "an expired token": tokenWith("Manage", -1000),
    "a wrong key": token({ key: "not-the-key-of-anything" }),
    "the well-known key": sign({ key: "SAS_KEY_VALUE" }),
    "a token for another entity": token({ path: "other" }),
    "another entity's key": token({ keyName: "own", key: OTHER_KEY }),
    "another namespace's key": token({ key: SHOP_KEY }),
    ...Object.fromEntries(fallingShortOf(needs).map((right) => [right, tokenWith(right)])),
    "the other roles": await roleToken(...fallingShortOf(needs)),
    "the other roles, limited": await roleToken(...fallingShortOf(needs).flatMap(limitedTo(COVERING))),
    ...(reach !== "list" && { "roles for other entities": await roleToken(...limitedTo(NEAR_MISSES)("Manage")) }),
    ...(reach === "nothing" && { "roles for every entity": await roleToken(...limitedTo(COVERING)("Manage")) }),
  };
  const refusals = await Promise.all(Object.values(strangers).map(door));
  expect(Object.keys(strangers).filter((_, index) => !refusals[index])).toEqual([]);
  for (const need of needs)
    expect(await door(need === "unit" ? token({}) : tokenWith(need)), `refused with ${need}`).toBe(false);
  for (const role of needs.filter((need) => need !== "unit")) {
    const roles = reach === "nothing" ? [role] : limitedTo(COVERING)(role);
    expect(await door(await roleToken(...roles)), `refused with ${roles}`).toBe(false);
  }
});

test("View opens no route that changes anything, whatever routes are added", () => {
  const opened = Object.entries(ROUTES).filter(([, { needs }]) => ADMITTED[needs]?.includes("View"));
  const notByGet = opened.filter(([, { method }]) => method !== "GET").map(([name]) => name);
  // Each has been looked at: it has a body because its question is long, or it stops the caller's own reading.
  const harmless = [
    "testRule",
    "testRouting",
    "search",
    "countMessages",
    "exportMessages",
    "stopOperation",
    "searchHistory",
    "countHistory",
  ];
  expect(notByGet.filter((name) => !harmless.includes(name))).toEqual([]);
});

test("a key that names its own namespace finds nothing of another's", async () => {
  const Authorization = token({ keyName: `${ROOT_KEY_NAME}@shop`, key: SHOP_KEY });
  expect(await httpStatus(server.port, "DELETE", "/q?api-version=2024-05", { Authorization })).toBe(404);
  expect(await httpStatus(server.port, "POST", "/q/messages", { Authorization }, "body")).toBe(410);
  expect(await httpStatus(server.port, "GET", "/hc/page", { ServiceBusAuthorization: Authorization })).toBe(404);
  const client = new AmqpClient(server.port);
  expect([await client.putToken(Authorization, "q"), await receiver("q")(client)]).toEqual([202, "amqp:not-found"]);
  expect(await client.putToken(tokenWith("Listen"), "q")).toBe(401);
});

test("forwarding needs Manage on the target too, in the same namespace", async () => {
  const forward = (ServiceBusSupplementaryAuthorization?: string) => {
    const headers = { Authorization: token({ path: "source" }), ServiceBusSupplementaryAuthorization };
    return httpStatus(
      server.port,
      "PUT",
      "/source",
      headers,
      atomEntry("QueueDescription", "<ForwardTo>q</ForwardTo>"),
    );
  };
  const strangers = [
    undefined,
    tokenWith("Send"),
    token({ path: "t" }),
    token({ keyName: `${ROOT_KEY_NAME}@shop`, key: SHOP_KEY }),
  ];
  expect(await Promise.all(strangers.map(forward))).toEqual([401, 401, 401, 401]);
  expect(await forward(token({ path: "q" }))).toBe(201);
});

async function linkOf(client: AmqpClient) {
  const link = client.connection.open_receiver({ source: "q", credit_window: 0 });
  const closed = client.closed(link);
  expect(await client.opened(link)).toBeNull();
  return { link, closed };
}

describe("open links", () => {
  test("end when their key is replaced, whether it came as a token or by SASL PLAIN; the other key's stay", async () => {
    const { namespaces } = server.catalog;
    const { primaryKey, secondaryKey } = await namespaces.putAuthorizationRule("default", {
      keyName: "app",
      rights: ["Listen"],
    });
    secrets.add(secondaryKey);
    const byToken = new AmqpClient(server.port);
    await byToken.putToken(token({ keyName: "app", key: primaryKey }), "q");
    const [byKey, spared] = [primaryKey, secondaryKey].map(
      (password) => new AmqpClient(server.port, { username: "app", password }),
    );
    const links = await Promise.all([byToken, byKey!, spared!].map(linkOf));

    await namespaces.regenerateKey("default", "app", "primaryKey");
    expect([await links[0]!.closed, await links[1]!.closed]).toEqual([UNAUTHORIZED, UNAUTHORIZED]);
    await linkOf(spared!);
    expect(links[2]!.link.is_open()).toBe(true);
    const late = new AmqpClient(server.port, { username: "app", password: primaryKey });
    expect((await once(late.connection, "connection_error"))[0].error.condition).toBe(UNAUTHORIZED);
  });

  test("end when their token expires, unless it was renewed", async () => {
    const [lapsing, renewing] = [new AmqpClient(server.port), new AmqpClient(server.port)];
    await Promise.all([lapsing, renewing].map((client) => client.putToken(tokenWith("Listen"), "q")));
    const [lapsed, renewed] = await Promise.all([lapsing, renewing].map(linkOf));
    const brief = tokenWith("Listen", 60_000);
    const expiresAtMs = Number(/se=(\d+)/.exec(brief)![1]) * 1000;
    const wallTime = vi.spyOn(server.runtime, "wallTimeMs").mockReturnValue(expiresAtMs - 20);
    onTestFinished(() => wallTime.mockRestore());
    expect(await Promise.all([lapsing, renewing].map((client) => client.putToken(brief, "q")))).toEqual([202, 202]);
    await renewing.putToken(tokenWith("Listen"), "q");

    expect(lapsed!.link.is_open()).toBe(true);
    wallTime.mockReturnValue(expiresAtMs);
    expect(await lapsed!.closed).toBe(UNAUTHORIZED);
    await linkOf(renewing);
    expect(renewed!.link.is_open()).toBe(true);
  });
});

describeWithPostgres("in a scale unit", () => {
  const postgres = usePostgres();

  test("revoking a key through one gateway ends its links on another", async () => {
    const storage = { kind: "postgres" as const, url: await postgres().createDatabase(), messaging: new Map() };
    const here = await startSecuredServer({ storage });
    onTestFinished(() => here.stop());
    const there = await startSecuredServer({ storage, role: "gateway" });
    onTestFinished(() => there.stop());
    await expect
      .poll(() => [here, there].map(({ node }) => node.isHealthy() && node.peers.nodes().length), { timeout: 30_000 })
      .toEqual([2, 2]);

    const { namespaces, entities } = here.catalog;
    const own = { keyName: "own", rights: EVERY_RIGHT, primaryKey: OTHER_KEY, secondaryKey: OTHER_KEY };
    await entities.create("default", "queue", "q", { authorizationRules: [own] });
    const ofNamespace = await namespaces.putAuthorizationRule("default", { keyName: "app", rights: ["Listen"] });
    const links = [];
    for (const { keyName, primaryKey } of [own, ofNamespace]) {
      const client = new AmqpClient(there.port);
      await expect.poll(() => client.putToken(sign({ keyName, key: primaryKey }), "q"), { timeout: 10_000 }).toBe(202);
      links.push(await linkOf(client));
    }
    await entities.update("default", "queue", "q", () => ({}));
    await namespaces.changeRule("default", "app", () => null);
    expect(await Promise.all(links.map(({ closed }) => closed))).toEqual([UNAUTHORIZED, UNAUTHORIZED]);
  });
});

test("none of all that put a key or a signature in the log", async () => {
  const inQuery = encodeURIComponent(token({ key: "a-wrong-key-in-a-query" }));
  await upgradeStatus(server.port, `/$hc/hc?sb-hc-action=connect&sb-hc-token=${inQuery}`, {});
  await once(new AmqpClient(server.port, { username: ROOT_KEY, password: SHOP_KEY }).connection, "connection_error");
  const log = server.logged.join("\n");
  expect(log).toContain("Unauthorized access");
  expect([...secrets, inQuery].filter((secret) => log.includes(secret))).toEqual([]);
});

test("in development mode, a page of another site cannot use the well-known key", async () => {
  const development = await startSecuredServer({ development: "on", hostnames: ["bus.example"] });
  onTestFinished(() => development.stop());
  await development.catalog.entities.create("default", "queue", "q");
  const { port } = development;
  const Authorization = sign({ key: "SAS_KEY_VALUE" });
  const statuses = async (headers: Record<string, string>, shown = Authorization) => [
    await httpStatus(port, "GET", "/q", { ...headers, Authorization: shown }),
    await httpStatus(port, "POST", "/q/messages", { ...headers, Authorization: shown }, "body"),
    await upgradeStatus(port, "/$hc/hc?sb-hc-action=listen", { ...headers, ServiceBusAuthorization: shown }),
    await new AmqpClient(port, { webSocketHeaders: headers, hostname: "localhost" }).putToken(shown, "q"),
  ];
  const admitted = [200, 201, 101, 202];

  expect(await statuses({ Origin: "http://localhost:3000" })).toEqual(admitted);
  expect(await statuses({ Host: `bus.example:${port}` })).toEqual(admitted);
  const rebound = `rebound.example:${port}`;
  const pages: Record<string, string>[] = [
    { Origin: "https://other.example" },
    { Origin: "null" },
    { Host: rebound },
    { Host: rebound, Origin: `http://${rebound}` },
  ];
  expect(await Promise.all(pages.map((page) => statuses(page)))).toEqual(pages.map(() => [401, 401, 401, 401]));
  expect(await statuses({ Origin: "https://other.example" }, sign())).toEqual(admitted);
});
