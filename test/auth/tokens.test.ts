import { createHmac } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Authenticator } from "../../src/auth/authenticator.ts";
import { GrantSet } from "../../src/auth/grants.ts";
import { createDevelopmentToken } from "../../src/auth/jwt.ts";
import { createSignature, isSignedWith, parseSignature } from "../../src/auth/signature.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { parseAddress, WHOLE_NAMESPACE } from "../../src/model/paths.ts";
import { applyRootKey } from "../../src/server/root-key.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";
import { sharedStore } from "../catalog/catalogs.ts";
import { withoutBrake } from "./without-brake.ts";

withoutBrake();

const ROOT = "RootManageSharedAccessKey";
const ROOT_KEY = "the+root/key=";
const ENTITY_KEY = Buffer.alloc(32, 1).toString("base64");
const NOW_MS = 1_800_000_000_000;
const LATER_MS = NOW_MS + 60_000;
const LOCAL = { host: "localhost", foreignSite: false, remoteAddress: "127.0.0.1" };
const REFUSED = { kind: "unauthorized" };
const ORDERS = parseAddress("orders");

const sign = (resource: string, keyName = ROOT, key = ROOT_KEY) =>
  createSignature({ resource, keyName, key, expiresAtMs: LATER_MS });

async function setUp(development = false) {
  const { catalog } = await (await sharedStore()).gateway();
  await applyRootKey(catalog, ROOT_KEY, silentLogger);
  const clock = { nowMs: NOW_MS };
  const wallTimeMs = () => clock.nowMs;
  const runtime = { wallTimeMs, steadyClock: new SystemRuntime().steadyClock };
  const options = { directory: catalog, runtime, logger: silentLogger, development, issuer: null };
  return { catalog, clock, auth: new Authenticator(options), grants: new GrantSet(wallTimeMs) };
}

describe("signatures", () => {
  test("one that the JavaScript SDK made is recognised, with its fields in any order", () => {
    const sig = encodeURIComponent("Jk/Yeh3rccqVv/wtjYFSR/+fpxR4gUuJWRHkU5DW7QY=");
    const signature = parseSignature(
      `SharedAccessSignature skn=k&se=1798192617&sig=${sig}&sr=sb%3A%2F%2F127.0.0.1%3A21100%2FMyQ`,
    )!;
    expect([isSignedWith(signature, "KEY"), isSignedWith(signature, "KEY2")]).toEqual([true, false]);
  });

  test("a token covers the path that it names, however that is written, and no other", async () => {
    const { auth } = await setUp();
    const cases: [sr: string, address: string, covered: boolean][] = [
      ["amqps%3a%2f%2flocalhost", "orders", true],
      ["sb%3A%2F%2Fother%3A1%2FORDERS%2F", "orders/$DeadLetterQueue/$management", true],
      ["sb://localhost/orders/$management", "orders/$management", true],
      ["http%3a%2f%2flocalhost%2forders%3fapi-version%3d2021-05", "orders", true],
      ["localhost%3A5672", "orders", true],
      ["bus.example.com/orders", "orders", true],
      ["orders", "orders", true],
      ["orders", "payments", false],
      ["bus.example.com/orders", "payments", false],
      ["sb://localhost/order", "orders", false],
      ["sb://localhost/t/subscriptions/a", "t/subscriptions/b", false],
      ["sb://localhost/t/subscriptions/a", "t", false],
      ["sb://localhost/orders/$deadletterqueue", "orders", false],
    ];
    for (const [sr, address, covered] of cases) {
      const se = LATER_MS / 1000;
      const sig = encodeURIComponent(createHmac("sha256", ROOT_KEY).update(`${sr}\n${se}`).digest("base64"));
      const token = `SharedAccessSignature sr=${sr}&sig=${sig}&se=${se}&skn=${ROOT}`;
      const outcome = await auth.authenticate(token, LOCAL, parseAddress(address)).then(
        () => true,
        (error) => error.message,
      );
      expect(outcome, `${sr} for ${address}`).toEqual(covered || expect.stringContaining("is not valid for"));
    }
  });

  test("a token and its grant last until the second that it names", async () => {
    const { auth, clock, grants } = await setUp();
    clock.nowMs = LATER_MS - 1;
    grants.add(await auth.authenticate(sign("sb://x/orders"), LOCAL, ORDERS));
    expect([grants.allows(ORDERS, "Send"), grants.prune(), grants.nextExpiryMs()]).toEqual([true, false, LATER_MS]);
    clock.nowMs = LATER_MS;
    expect([grants.allows(ORDERS, "Send"), grants.prune(), grants.size]).toEqual([false, true, 0]);
    await expect(auth.authenticate(sign("sb://x/orders"), LOCAL, ORDERS)).rejects.toThrow("expired");
  });

  test("no edit of a token gains anything, and none gets another answer than a refusal", async () => {
    const { auth } = await setUp(true);
    const jwt = await createDevelopmentToken({ subject: "s", roles: ["Send"], expiresAtMs: LATER_MS });
    const piece = fc.oneof(
      fc.string({ unit: "binary", maxLength: 4 }),
      fc.constantFrom("&", "=", "%", "%2F..", ".", "@default", "&se=9999999999", "&sr=sb://x", "\0", "9"),
    );
    const edits = fc.array(fc.tuple(fc.nat(220), fc.nat(12), piece), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(fc.constantFrom(sign("sb://x/orders"), jwt), edits, async (original, changes) => {
      const token = changes.reduce(
        (text, [at, cut, added]) => text.slice(0, at) + added + text.slice(at + cut),
        original,
      );
      const { scope, rights } = await auth.authenticate(original, LOCAL, ORDERS);
      const outcome = await auth.authenticate(token, LOCAL, ORDERS).catch((error) => error);
      expect(outcome).toMatchObject(outcome instanceof Error ? REFUSED : { scope, rights, expiresAtMs: LATER_MS });
    });
    await fc.assert(property, { seed: 3, numRuns: 500 });
    await expect(auth.authenticate(`${sign("sb://x")}&a=${"a".repeat(40_000)}`, LOCAL, ORDERS)).rejects.toThrow(
      "at most",
    );
  });
});

describe("keys", () => {
  test("an entity's key opens that entity alone, whatever the token's scope", async () => {
    const { auth, catalog, grants } = await setUp();
    const rule = { keyName: "own", primaryKey: ENTITY_KEY, secondaryKey: ENTITY_KEY, rights: ["Send" as const] };
    await catalog.entities.create("default", "queue", "orders", { authorizationRules: [rule] });
    await catalog.entities.create("default", "queue", "orders/eu");
    const token = sign("sb://x", "own", ENTITY_KEY);
    grants.add(await auth.authenticate(token, LOCAL, ORDERS));
    const reach = [ORDERS, parseAddress("orders/eu"), WHOLE_NAMESPACE].map((each) => grants.allows(each, "Send"));
    expect(reach).toEqual([true, false, false]);
    await expect(auth.authenticate(token, LOCAL, parseAddress("orders/eu"))).rejects.toMatchObject(REFUSED);

    await catalog.entities.delete("default", "orders");
    await catalog.entities.create("default", "queue", "orders", { authorizationRules: [rule] });
    expect(grants.allows(ORDERS, "Send")).toBe(false);
  });

  test("rotating one key voids its grants and spares those of the other; so does losing a right", async () => {
    const { auth, catalog } = await setUp();
    const { namespaces } = catalog;
    const rule = await namespaces.putAuthorizationRule("default", { keyName: "app", rights: ["Send", "Listen"] });
    const held = await Promise.all(
      [rule.primaryKey, rule.secondaryKey].map((key) => auth.authenticateKey("app", key, LOCAL)),
    );
    await namespaces.regenerateKey("default", "app", "primaryKey");
    expect(held.map((grant) => grant.isRevoked())).toEqual([true, false]);
    await expect(auth.authenticateKey("app", rule.primaryKey, LOCAL)).rejects.toMatchObject(REFUSED);
    await namespaces.putAuthorizationRule("default", { keyName: "app", rights: ["Send"] });
    expect(held[1]!.isRevoked()).toBe(true);
  });

  test("the host or the key's name chooses the namespace, and a grant ends with it", async () => {
    const { auth, catalog, grants } = await setUp();
    await catalog.namespaces.create("shop", { rootKey: "shop-key", aliases: ["store"] });
    const via = (host: string, keyName: string, key: string) =>
      auth.authenticateKey(keyName, key, { ...LOCAL, host }).then(
        ({ namespace }) => namespace,
        ({ kind }) => kind,
      );
    expect(await via("SHOP.bus.example:5671", ROOT, "shop-key")).toBe("shop");
    expect(await via("store:5672", ROOT, "shop-key")).toBe("shop");
    expect(await via("127.0.0.1", `${ROOT}@shop`, "shop-key")).toBe("shop");
    expect(await via("bus.example", ROOT, ROOT_KEY)).toBe("default");
    expect(await via("shop.bus.example", ROOT, ROOT_KEY)).toBe("unauthorized");
    expect(await via("localhost", `${ROOT}@nowhere`, ROOT_KEY)).toBe("unauthorized");

    grants.add(await auth.authenticateKey(`${ROOT}@shop`, "shop-key", LOCAL));
    const ofDefault = await auth.authenticateKey(ROOT, ROOT_KEY, LOCAL);
    expect(() => grants.add(ofDefault)).toThrow("belongs to the namespace 'shop'");
    await catalog.namespaces.delete("shop");
    await catalog.namespaces.create("shop", { rootKey: "shop-key" });
    expect(grants.allows(ORDERS, "Send")).toBe(false);
  });

  test("only the default namespace's root key speaks for the unit", async () => {
    const { auth, catalog } = await setUp(true);
    await catalog.namespaces.create("shop", { rootKey: "shop-key" });
    const rights = ["Manage", "Send", "Listen"] as const;
    await catalog.namespaces.putAuthorizationRule("default", { keyName: "admin", rights, primaryKey: "admin-key" });
    await auth.authorizeUnit(sign("sb://x"), LOCAL);
    const others = [
      sign("sb://x/orders"),
      sign("sb://x", `${ROOT}@shop`, "shop-key"),
      sign("sb://x", "admin", "admin-key"),
      await createDevelopmentToken({ subject: "s", roles: ["Manage"], expiresAtMs: LATER_MS }),
    ];
    for (const token of others) await expect(auth.authorizeUnit(token, LOCAL)).rejects.toMatchObject(REFUSED);
  });

  test.each([
    [true, false, true],
    [true, true, false],
    [false, false, false],
  ])(
    "development mode %s, foreign site %s: the well-known credentials work: %s",
    async (development, foreignSite, works) => {
      const { auth, catalog } = await setUp(development);
      await catalog.namespaces.create("shop");
      const caller = { host: "shop.localhost", foreignSite };
      const jwt = await createDevelopmentToken({ subject: "s", roles: ["Send"], expiresAtMs: LATER_MS });
      const attempts = await Promise.allSettled([
        auth.authenticateKey(ROOT, "SAS_KEY_VALUE", caller),
        auth.authorize(sign("sb://x", ROOT, "SAS_KEY_VALUE"), caller, ORDERS, "Manage"),
        auth.authorize(jwt, caller, ORDERS, "Send"),
      ]);
      const expected = works ? { value: { namespace: "shop" } } : { reason: REFUSED };
      expect(attempts).toMatchObject([expected, expected, expected]);
    },
  );
});
