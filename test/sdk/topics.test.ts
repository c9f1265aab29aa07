import type { CorrelationRuleFilter, ServiceBusMessage, SqlRuleFilter } from "@azure/service-bus";
import { describe, expect, test } from "vitest";
import {
  bodies,
  expectNotAllowed,
  expectRefusal,
  type Readable,
  range,
  type Topic,
  take,
  takeOne,
  useBus,
} from "../support/bus.ts";

const { bus } = useBus();

function filtered(topic: Topic, filter: SqlRuleFilter | CorrelationRuleFilter, action?: string) {
  return topic.subscription({
    defaultRuleOptions: { name: "only", filter, action: action === undefined ? undefined : { sqlExpression: action } },
  });
}

async function listed<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

describe.concurrent("topics", () => {
  test("every subscription gets its own copy, and settles it alone", async () => {
    const topic = await bus.topic();
    const [first, second] = [await topic.subscription(), await topic.subscription()];
    await topic.send("a", "b");
    const receiver = first.receiver();
    const [a, b] = await take(receiver, 2);
    await receiver.completeMessage(a);
    await receiver.deadLetterMessage(b, { deadLetterReason: "r", deadLetterErrorDescription: "d" });
    expect(await first.counts()).toMatchObject({ activeMessageCount: 0, deadLetterMessageCount: 1 });
    expect(await second.counts()).toMatchObject({ activeMessageCount: 2, deadLetterMessageCount: 0 });
    expect(await second.take(2)).toMatchObject([{ body: "a" }, { body: "b", deadLetterReason: undefined }]);
    expect(bodies(await first.takeDeadLetters(1))).toEqual(["b"]);
    expect(await topic.counts()).toMatchObject({ subscriptionCount: 2, sizeInBytes: 0 });
  });

  test("a message that nobody takes is accepted and not kept for later subscriptions", async () => {
    const topic = await bus.topic();
    await topic.send("unheard");
    const subscription = await topic.subscription();
    await topic.send("heard");
    const messages = await subscription.peekAll();
    expect(messages).toMatchObject([{ body: "heard", enqueuedSequenceNumber: 2 }]);
  });

  test("each subscription has its own delivery limit and its own deferred messages", async () => {
    const topic = await bus.topic();
    const [strict, patient] = [await topic.subscription({ maxDeliveryCount: 1 }), await topic.subscription()];
    await topic.send("hard");
    const [first, second] = [strict.receiver(), patient.receiver()];
    await first.abandonMessage(await takeOne(first));
    await second.abandonMessage(await takeOne(second));
    const message = await takeOne(second);
    await second.deferMessage(message);
    expect(bodies(await second.receiveDeferredMessages(message.sequenceNumber ?? []))).toEqual(["hard"]);
    expect(await strict.counts()).toMatchObject({ activeMessageCount: 0, deadLetterMessageCount: 1 });
  });

  test("a topic cannot be read, a subscription cannot be sent to, and a missing one is not found", async () => {
    const topic = await bus.topic();
    const subscription = await topic.subscription();
    await expectNotAllowed(bus.client.createReceiver(topic.name).receiveMessages(1));
    await expectNotAllowed(bus.client.createSender(subscription.path).sendMessages({ body: 1 }));
    await expectRefusal(bus.client.createReceiver(topic.name, "missing").receiveMessages(1), "MessagingEntityNotFound");
  });

  test("a subscription made again under its old name starts empty, and the others keep their copies", async () => {
    const topic = await bus.topic();
    const [deleted, kept] = [await topic.subscription(), await topic.subscription()];
    await topic.send("old");
    await bus.admin.deleteSubscription(topic.name, deleted.name);
    const again = await topic.subscription({}, deleted.name);
    await topic.send("new");
    expect(bodies(await again.peekAll())).toEqual(["new"]);
    expect(bodies(await kept.take(2))).toEqual(["old", "new"]);
  });

  test("a hundred subscriptions each get the message", async () => {
    const topic = await bus.topic();
    await Promise.all(range(100).map(() => topic.subscription()));
    await topic.send("for all");
    const counts = await listed(bus.admin.listSubscriptionsRuntimeProperties(topic.name));
    expect(counts.map(({ activeMessageCount }) => activeMessageCount)).toEqual(range(100).map(() => 1));
  });
});

describe.concurrent("filters and actions", () => {
  const order: ServiceBusMessage = {
    body: "order",
    subject: "order.new",
    messageId: "m-7",
    to: "billing",
    applicationProperties: {
      region: "EU",
      qty: 7,
      price: 2.5,
      rush: true,
      note: null,
      "ship-to": "Oslo",
      code: "5%_off",
    },
  };

  test("a filter selects a message only if it is true of it", async () => {
    const cases: Array<[SqlRuleFilter | CorrelationRuleFilter, boolean]> = [
      [{ sqlExpression: "region = 'EU' AND qty * price = 17.5 AND rush = TRUE" }, true],
      [{ sqlExpression: "region = 'eu'" }, false],
      [{ sqlExpression: "sys.Label LIKE 'order.%' AND sys.CorrelationId IS NULL" }, true],
      [{ sqlExpression: "code LIKE '5!%!_%' ESCAPE '!' AND [ship-to] IN ('Bergen', 'Oslo')" }, true],
      [{ sqlExpression: "gone <> 1" }, false],
      [{ sqlExpression: "gone = 1 OR (note IS NULL AND NOT EXISTS(gone))" }, true],
      [{ sqlExpression: "qty > @least AND region = @where", sqlParameters: { "@least": 5, "@where": "EU" } }, true],
      [{ sqlExpression: "1=0" }, false],
      [{ subject: "order.new", messageId: "m-7", to: "billing" }, true],
      [{ applicationProperties: { region: "EU", qty: 7, rush: true } }, true],
      [{ subject: "order.new", applicationProperties: { region: "US" } }, false],
      [{ correlationId: "unset" }, false],
    ];
    const topic = await bus.topic();
    const subscriptions = await Promise.all(cases.map(([filter]) => filtered(topic, filter)));
    await topic.send(order);
    const counts = await Promise.all(subscriptions.map((subscription) => subscription.counts()));
    expect(cases.map(([filter], index) => [filter, counts[index].totalMessageCount === 1])).toEqual(cases);
  });

  test("an action changes only its own copy, and names its rule", async () => {
    const topic = await bus.topic();
    const action = "SET total = qty * price; SET sys.Label = region + '-x'; REMOVE rush";
    const [changed, untouched] = [await filtered(topic, { sqlExpression: "1=1" }, action), await topic.subscription()];
    await topic.send(order);
    const [copy] = await changed.take(1);
    expect(copy).toMatchObject({
      body: "order",
      subject: "EU-x",
      applicationProperties: { total: 17.5, RuleName: "only" },
    });
    expect(copy.applicationProperties).not.toHaveProperty("rush");
    expect((await untouched.take(1))[0].applicationProperties).toEqual(order.applicationProperties);
  });

  test("matching rules without an action give one copy between them, and those with one a copy each", async () => {
    const topic = await bus.topic();
    const subscription = await topic.subscription();
    const path = [topic.name, subscription.name] as const;
    await bus.admin.createRule(...path, "plain", { sqlExpression: "qty = 7" });
    await bus.admin.createRule(...path, "correlated", { subject: "order.new" });
    await bus.admin.createRule(...path, "first", { sqlExpression: "1=1" }, { sqlExpression: "SET a = 1" });
    await bus.admin.createRule(...path, "second", { subject: "order.new" }, { sqlExpression: "SET a = 2" });
    await topic.send(order);
    const copies = await subscription.peekAll();
    expect(copies.map((copy) => copy.applicationProperties?.RuleName).sort()).toEqual(["first", "second", undefined]);
  });

  test("a rule that fails dead-letters the message in that subscription alone, unless it is told not to", async () => {
    const topic = await bus.topic();
    const failing = { sqlExpression: "qty / 0 = 1" };
    const [careful, careless] = [await filtered(topic, failing), await filtered(topic, failing)];
    const healthy = await topic.subscription();
    await careless.update({ deadLetteringOnFilterEvaluationExceptions: false });
    await topic.send(order);
    expect(await careful.takeDeadLetters(1)).toMatchObject([{ body: "order", deadLetterReason: "FilterException" }]);
    expect(await careless.counts()).toMatchObject({ totalMessageCount: 0 });
    expect(bodies(await healthy.take(1))).toEqual(["order"]);
  });
});

describe.concurrent.each([
  [
    "HTTP",
    (subscription: Readable) => {
      const path = [subscription.topicName as string, subscription.name] as const;
      return {
        createRule: bus.admin.createRule.bind(bus.admin, ...path),
        deleteRule: bus.admin.deleteRule.bind(bus.admin, ...path),
        listRules: bus.admin.listRules.bind(bus.admin, ...path),
      };
    },
  ],
  [
    "AMQP",
    (subscription: Readable) => bus.client.createRuleManager(subscription.topicName as string, subscription.name),
  ],
])("rules over %s", (_, managerOf) => {
  async function setUp() {
    const topic = await bus.topic();
    const subscription = await topic.subscription();
    return { topic, subscription, rules: managerOf(subscription) };
  }

  test("each change holds from the very next send", async () => {
    const { topic, subscription, rules } = await setUp();
    const sendBoth = (body: string) => topic.send({ body, subject: "red" }, { body, subject: "blue" });
    await sendBoth("default");
    await rules.deleteRule("$Default");
    await sendBoth("no rules");
    await rules.createRule("red", { sqlExpression: "sys.Label = 'red'" });
    await sendBoth("red only");
    expect((await subscription.peekAll()).map(({ body, subject }) => `${body}: ${subject}`)).toEqual([
      "default: red",
      "default: blue",
      "red only: red",
    ]);
  });

  test("rules are listed as they were made", async () => {
    const { rules } = await setUp();
    const correlation = {
      correlationId: "c",
      contentType: "text/plain",
      applicationProperties: { n: 1.5, s: "x", b: true },
    };
    await rules.createRule("Correlated", correlation);
    await rules.createRule("sql", { sqlExpression: "a < 1 AND b = '<&>'" }, { sqlExpression: "SET c = 2" });
    expect(await listed(rules.listRules())).toMatchObject([
      { name: "$Default", filter: { sqlExpression: "1=1" } },
      { name: "Correlated", filter: correlation },
      { name: "sql", filter: { sqlExpression: "a < 1 AND b = '<&>'" }, action: { sqlExpression: "SET c = 2" } },
    ]);
  });

  test("a rule that does not parse is refused with its position, and selects nothing", async () => {
    const { topic, subscription, rules } = await setUp();
    await rules.deleteRule("$Default");
    await expect(rules.createRule("bad", { sqlExpression: "qty BETWEEN 1 AND 9" })).rejects.toThrow(/\b5\b/);
    await expect(rules.createRule("bad", { sqlExpression: "1=1" }, { sqlExpression: "SET" })).rejects.toThrow(/\b4\b/);
    await topic.send("unwanted");
    expect(await subscription.counts()).toMatchObject({ totalMessageCount: 0 });
  });

  test("a name that is taken, and a rule that is missing, are refused", async () => {
    const { rules } = await setUp();
    await expect(rules.createRule("$default", { sqlExpression: "1=0" })).rejects.toMatchObject({
      code: expect.stringMatching(/EntityAlreadyExists/),
    });
    await expect(rules.deleteRule("missing")).rejects.toMatchObject({ code: expect.stringMatching(/EntityNotFound/) });
  });
});

describe.concurrent("sizes and numbers", () => {
  test("a copy whose action makes its properties too large is dead-lettered as it was sent", async () => {
    const topic = await bus.topic();
    const subscription = await filtered(topic, { sqlExpression: "1=1" }, "SET b = a; SET c = a");
    await topic.send({ body: "wide", applicationProperties: { a: "x".repeat(30_000) } });
    const [dead] = await subscription.takeDeadLetters(1);
    expect(dead.deadLetterReason).toBe("HeaderSizeExceeded");
    expect(dead.applicationProperties).not.toHaveProperty("b");
  });

  test("a message of over a megabyte counts once more than it has copies", async () => {
    const topic = await bus.topic({ maxMessageSizeInKilobytes: 2048 });
    const subscriptions = [await topic.subscription(), await topic.subscription()];
    await topic.send({ body: Buffer.alloc(1_200_000) });
    expect(Math.floor(Number((await topic.counts()).sizeInBytes) / 100_000)).toBe(36);
    for (const subscription of subscriptions) await subscription.take(1, { receiveMode: "receiveAndDelete" });
    expect((await topic.counts()).sizeInBytes).toBe(0);
  });

  test("a message forwarded out of a partitioned topic keeps the number that it had there", async () => {
    const [topic, target] = [await bus.topic({ enablePartitioning: true }), await bus.queue()];
    await topic.subscription({ forwardTo: target.name });
    await topic.send({ body: "keyed", partitionKey: "123456789" });
    const [message] = await target.take(1);
    expect(message.sequenceNumber?.toString()).toBe("1");
    expect(message.enqueuedSequenceNumber?.toString()).toBe(String(6 * 2 ** 48 + 1));
  });
});
