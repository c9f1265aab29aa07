import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LocalUnit } from "../../../scripts/local-unit.js";
import { checkRule, newInRule, RuleSet } from "../../../src/rules/index.ts";
import { armClient, developmentToken, SHOP } from "../../gateway/arm/client.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { buildVersion1, hasHistory, upgrade } from "../../support/released-build.ts";
import { administer, connect, receive } from "../clients.ts";

const PATIENT = { timeout: 30_000 };
const CLOCK = "../$dev/namespaces/default/clock";
const GUID = "0f8fad5b-d9cb-469f-a165-70867728950e";
const PARAMETERS = {
  "@guid": { type: "guid", value: GUID },
  "@braced": { type: "guid", value: `{${GUID}}` },
  "@time": { type: "dateTime", value: 1e12 },
  "@span": { type: "duration", value: 60_000 },
};
const FIELDS = "MessageId CorrelationId To ReplyTo Label SessionId ReplyToSessionId ContentType PartitionKey";
const OTHERS = `ViaPartitionKey TimeToLive ScheduledEnqueueTimeUtc EnqueuedTimeUtc ExpiresAtUtc SequenceNumber Size
  DeliveryCount EnqueuedSequenceNumber DeadLetterSource LockToken LockedUntilUtc State ForcePersistence`;
const REFERENCES = ["x", "[]", ...`${FIELDS} ${OTHERS}`.split(/\s+/).map((name) => `sys.${name}`)];
const OPERANDS = [
  ...["x", "p('x')", "sys.Label", "sys.Size", "sys.EnqueuedTimeUtc", "sys.TimeToLive", "newid()", "NULL", "TRUE"],
  ...["2", "2.5", `'${GUID}'`, "'00:10:00'", "' 00:10:00'", "'2030-01-01'", "(x + '')", "(@time - @time)", "-@span"],
  ...Object.keys(PARAMETERS),
];
const pairs = (left: string[], right: string[]) => left.flatMap((a) => right.map((b) => [a, b]));
const FILTERS = [
  ...REFERENCES.flatMap((name) => [`EXISTS(${name})`, `NOT ${name} IS NULL`]),
  ...pairs(OPERANDS, OPERANDS).flatMap(([a, b]) => [`${a} = ${b}`, `${a} < ${b}`, `${a} IN (${b})`, `${a} LIKE ${b}`]),
  ...pairs(["'a'", "'a!'", "'a!!'", "'!!!'", "sys.Label"], ["'!'", "''", "'!!'", "'😀'", "x"]).map(
    ([pattern, escapeWith]) => `sys.Label LIKE ${pattern} ESCAPE ${escapeWith}`,
  ),
];
const ACTIONS = [
  ...REFERENCES.map((name) => `REMOVE ${name}`),
  ...pairs(REFERENCES, OPERANDS).map(([name, value]) => `SET ${name} = ${value}`),
  ...pairs(OPERANDS, OPERANDS).flatMap(([a, b]) => ["+", "-", "*"].map((sign) => `SET y = ${a} ${sign} ${b}`)),
];

/** Every system property is set, and `x` has each type in turn. */
const MESSAGES = [
  ...["#", GUID, "00:10:00"].map((value) => ({ type: "string", value })),
  { type: "integer", value: 2n },
  { type: "boolean", value: true },
  ...[PARAMETERS["@guid"], PARAMETERS["@time"], PARAMETERS["@span"]],
].map((x) => ({
  properties: {
    fields: { messageId: GUID, subject: GUID },
    timeToLiveMs: 60_000,
    scheduledAtMs: 1e12,
    application: new Map([["x", x]]),
  },
  sequenceNumber: 1n,
  enqueuedAtMs: 1e12,
  sizeBytes: 10,
  deliveryCount: 1,
  newGuid: () => GUID,
}));

function sql(expression: string) {
  return { expression, parameters: Object.entries(PARAMETERS).filter(([name]) => expression.includes(name)) };
}

function isSound(rule, check = checkRule) {
  try {
    check(rule);
    return true;
  } catch {
    return false;
  }
}

const RULES = [
  ...FILTERS.map((text) => ({ filter: { kind: "sql", ...sql(text) }, action: null })),
  ...ACTIONS.map((text) => ({ filter: { kind: "true" }, action: sql(text) })),
  ...Object.entries(PARAMETERS).map((property) => ({
    filter: { kind: "correlation", fields: {}, properties: [property] },
    action: null,
  })),
].filter((rule) => isSound(rule));

function failures(Engine: typeof RuleSet, rule) {
  const rules = new Engine();
  rules.put("subscription", "rule", { name: "rule", createdAtMs: 0, ...rule });
  return MESSAGES.filter((message) => rules.route(message).some(({ failure }) => failure !== null)).length;
}

describe.runIf(hasHistory)("what a real build of version 1 cannot run", () => {
  let version1 = "";
  beforeAll(() => {
    version1 = buildVersion1();
  }, 600_000);

  test("is all that is new: version 1 itself takes every rule that is let through", async () => {
    const { checkRule: checkOldRule } = await import(join(version1, "../../../src/rules/index.ts"));
    const letThrough = RULES.filter((rule) => newInRule(rule) === null);
    expect(letThrough.length).toBeGreaterThan(1_000);
    expect(letThrough.filter((rule) => !isSound(rule, checkOldRule))).toEqual([]);
  });

  test("is found in every rule that only this release can run, and in none that version 1 runs", async () => {
    const { RuleSet: OldRuleSet } = await import(join(version1, "../../../src/rules/index.ts"));
    const verdicts = RULES.map((rule) => ({
      text: rule.action?.expression ?? rule.filter.expression ?? JSON.stringify(rule.filter),
      found: newInRule(rule),
      failsThere: failures(OldRuleSet, rule),
      failsHere: failures(RuleSet, rule),
    }));
    const all = MESSAGES.length;
    const onlyHere = verdicts.filter(({ failsThere, failsHere }) => failsThere === all && failsHere < all);
    expect(onlyHere.length).toBeGreaterThan(300);
    expect(onlyHere.filter(({ found }) => found === null)).toEqual([]);
    expect(verdicts.filter(({ found, failsThere }) => found !== null && failsThere < all)).toEqual([]);
  });

  describeWithPostgres("a unit", () => {
    test("refuses it on every front until the last old node has left", async () => {
      const unit = await LocalUnit.start({ program: version1, brokers: 1, proxy: false });
      onTestFinished(() => unit.destroy());
      const [gateway, oldGateway] = unit.gateways;
      await upgrade(gateway);
      const admin = administer(gateway);
      const client = connect(gateway);
      const api = (method: string, path: string, body: object) => unit.api(path, { method, body, port: gateway.port });
      const arm = armClient(gateway.port, await developmentToken("Manage"));
      await admin.createTopic("events");
      await admin.createSubscription("events", "all");
      await admin.createQueue("target");

      const filter = { sqlExpression: "sys.State IS NOT NULL" };
      const action = { sqlExpression: "SET sys.ScheduledEnqueueTimeUtc = '2001-01-01'" };
      const rule = { filter: { kind: "true" }, action: { expression: "REMOVE sys.To", parameters: [] } };
      const Rules = [
        { Name: "r", Properties: { FilterType: "Sql", SqlFilter: { SqlExpression: filter.sqlExpression } } },
      ];
      const Topics = [{ Name: "imported", Subscriptions: [{ Name: "s", Rules }] }];
      const secret = `${"a".repeat(43)}b`;
      const key = { keyName: "k", claimType: "SharedAccessKey", accessRights: ["Send"], primaryKey: secret };
      const changes = [
        () => admin.createRule("events", "all", "atom", { sqlExpression: "1=1" }, action),
        () => admin.createSubscription("events", "first", { defaultRuleOptions: { name: "r", filter } }),
        async () =>
          admin.updateRule("events", "all", { ...(await admin.getRule("events", "all", "$Default")), filter }),
        () => client.createRuleManager("events", "all").createRule("amqp", filter),
        () => api("PUT", "entities/events%2FSubscriptions%2Fall/rules/api", rule),
        () => api("POST", "config", { UserConfig: { Namespaces: [{ Name: "default", Topics }] } }),
        () => admin.createTopic("Fault--Order--"),
        () => admin.createQueue("loop", { forwardDeadLetteredMessagesTo: "loop" }),
        () => admin.createQueue("ordered", { requiresSession: true, forwardTo: "target" }),
        () => admin.createQueue("keyed", { authorizationRules: [{ ...key, secondaryKey: secret }] }),
        () => api("PUT", "keys/support", { rights: ["View"] }),
        () => api("PUT", "keys/support?path=target", { rights: ["Send", "View"] }),
        () => arm.succeed("PUT", SHOP, { location: "here", properties: { disableLocalAuth: true } }),
        () => api("POST", CLOCK, { advanceMs: 60_000 }),
      ];
      const offsetMs = async () => (await unit.api(CLOCK, { port: gateway.port })).offsetMs;
      const expectRefusals = async () => {
        for (const change of changes) {
          const error = await change().catch((error) => error);
          expect(error.message).toMatch(/version 1 cannot run.* Try again when every node has been upgraded/);
          expect(`${error.code} ${error.statusCode} ${error.message}`).toMatch(/ServiceBusy|\b503\b/);
        }
      };
      const idleTimeOfSource = async (name: string) =>
        (await admin.createQueue(name, { forwardTo: "target", autoDeleteOnIdle: "PT5M" })).autoDeleteOnIdle;

      await expectRefusals();
      expect(await idleTimeOfSource("before")).toMatch(/^P10675199D/);
      await admin.createRule("events", "all", "old", { sqlExpression: "1=1" }, { sqlExpression: "SET seen = 1" });
      await client.createSender("events").sendMessages({ body: "" });
      expect(await receive(client.createReceiver("events", "all"), 2)).toHaveLength(2);

      // Version 1 fails this rule on a number, whichever release stored it. The sender succeeds, and no copy is lost.
      await admin.createTopic("typed");
      const defaultRuleOptions = { name: "r", filter: { sqlExpression: "n LIKE '1%'" } };
      await admin.createSubscription("typed", "new", { defaultRuleOptions });
      await administer(oldGateway).createSubscription("typed", "old", { defaultRuleOptions });
      const typed = client.createSender("typed");
      for (const n of ["12", 12]) await typed.sendMessages({ body: n, applicationProperties: { n } });
      for (const name of ["new", "old"]) {
        expect(await receive(client.createReceiver("typed", name), 1)).toMatchObject([{ body: "12" }]);
        const deadLetters = client.createReceiver("typed", name, { subQueueType: "deadLetter" });
        expect(await receive(deadLetters, 1)).toMatchObject([{ body: 12 }]);
      }

      await upgrade(unit.brokers[0]);
      await expectRefusals();

      expect(await offsetMs()).toBe(0);

      await upgrade(oldGateway);
      await expect.poll(() => changes[0]!().catch(String), PATIENT).toMatchObject({ name: "atom" });
      for (const change of changes.slice(1)) await change();
      expect(await idleTimeOfSource("after")).toBe("PT5M");
      expect(await offsetMs()).toBe(60_000);
    });
  });
});
