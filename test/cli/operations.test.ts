import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { apiFor, finish, text, useNamespace } from "../gateway/operations/api.ts";
import { bodies, HOUR, range, uniqueName } from "../support/bus.ts";
import { MAIN, Program, runBusway, temporaryDirectory } from "../support/server.ts";

const { server, namespace, bus, api } = useNamespace();
const env = (connectionString = namespace.connectionString) => ({
  env: { BUSWAY_CONNECTION_STRING: connectionString },
});
const busway = (...args: string[]) => runBusway(args, env());

async function json(args: string[], connectionString?: string) {
  const { code, stdout, stderr } = await runBusway([...args, "--json"], env(connectionString));
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

function start(args: string[], command?: string[]) {
  const program = new Program(args, { ...env(), command });
  onTestFinished(() => void program.end("SIGKILL"));
  return program;
}

test("status and namespaces are for the unit's root key, and a refusal is one line and exit code 1", async () => {
  const name = uniqueName("ns");
  const [status, created, refused] = await Promise.all([
    json(["status"], server.connectionString),
    json(["namespace", "create", name, "--max-entities", "5"], server.connectionString),
    busway("status"),
  ]);
  expect(status.containers[0]).toMatchObject({
    id: expect.any(Number),
    store: expect.any(String),
    owner: status.nodes[0].id,
    epoch: 1,
  });
  expect(await apiFor(created.connectionString).call("getOwnNamespace", {})).toMatchObject({ name, maxEntities: 5 });
  expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/^error: Unauthorized.*\n$/) });
  expect(await json(["namespace", "delete", name, "--yes"], server.connectionString)).toEqual({ deleted: name });
});

test("entities, rules and keys are made from flags", async () => {
  const topic = await bus.topic();
  const [, , key] = await Promise.all([
    json(["queue", "create", "flags", "--lock-duration", "30s", "--partitioned", "--retry-backoff", "5s,10m"]),
    json(["subscription", "create", topic.name, "eu", "--filter", "1 = 0"]),
    json(["key", "create", "sender", "--rights", "send", "--entity", topic.name]),
  ]);
  expect((await api.call("getEntity", { path: "flags" })).settings).toMatchObject({
    lockDurationMs: 30_000,
    enablePartitioning: true,
    retryBackoff: { initialDelayMs: 5000, maxDelayMs: 600_000, multiplier: 2 },
  });
  const [updated, , wrongKind] = await Promise.all([
    json(["queue", "update", "flags", "--retry-backoff", "off"]),
    json(["rule", "create", topic.name, "eu", "seven", "-p", "n:=7"]),
    busway("queue", "delete", topic.name, "--yes"),
  ]);
  expect(updated.settings).toMatchObject({ lockDurationMs: 30_000, retryBackoff: null });
  expect(wrongKind).toMatchObject({ code: 1, stderr: expect.stringContaining("is a topic, not a queue") });

  await json(["send", topic.name, '{"id":1}', "-p", "n:=7", "--subject", "s"], key.secrets.primaryConnectionString);
  const [message] = await bus.client.createReceiver(topic.name, "eu").peekMessages(1);
  expect(message).toMatchObject({ body: { id: 1 }, subject: "s", applicationProperties: { n: 7 } });
});

test("list and show give tables and fields, and a rule test says what each rule saw", async () => {
  const [queue, topic] = [await bus.queue({ lockDuration: "PT45S" }), await bus.topic()];
  await queue.send(1, 2);
  await topic.subscription({ defaultRuleOptions: { name: "large", filter: { sqlExpression: "n > 5" } } }, "some");
  const [queues, shown, subscriptions, rules, tested, namespaces] = await Promise.all([
    busway("queue", "list", "--contains", queue.name),
    busway("queue", "show", queue.name),
    json(["subscription", "list", topic.name]),
    busway("rule", "list", topic.name, "some"),
    busway("rule", "test", topic.name, "-p", "n:=3"),
    json(["namespace", "list"], server.connectionString),
  ]);
  expect(queues.stdout).toMatch(new RegExp(`^NAME +STATUS +ACTIVE .*\\n${queue.name} +Active +2 .*\\n$`));
  expect(shown.stdout).toMatch(/^lockDuration +45s$/m);
  expect(subscriptions).toMatchObject([{ name: "some" }]);
  expect(rules.stdout).toMatch(/^large +n > 5 +-$/m);
  expect(tested.stdout).toMatch(/^some +large +false +n > 5 +n: 3$/m);
  expect(namespaces).toContainEqual(expect.objectContaining({ name: namespace.name }));
});

test("a signed token opens its own path, until its key is rotated", async () => {
  const [queue, other] = [await bus.queue(), await bus.queue()];
  const { secrets } = await api.call("putKey", { name: "reader" }, { rights: ["Listen"] });
  const [signed, listed, shown] = await Promise.all([
    json(["key", "sign", queue.name], secrets!.primaryConnectionString),
    json(["key", "list"]),
    json(["key", "show", "READER"]),
  ]);
  expect(listed).toContainEqual({ name: "reader", rights: ["Listen"] });
  expect(shown.secrets).toEqual(secrets);
  const headers = { Authorization: signed.token };
  const statusAt = async ({ name }: { name: string }) =>
    (await fetch(server.url(`/$api/entities/${name}/messages`), { headers })).status;
  expect([await statusAt(queue), await statusAt(other)]).toEqual([200, 401]);
  expect((await json(["key", "rotate", "reader", "--yes"])).secrets.secondaryKey).toBe(secrets!.secondaryKey);
  expect(await statusAt(queue)).toBe(401);
});

test("sessions and connections show who holds what", async () => {
  const queue = await bus.queue({ requiresSession: true });
  await queue.send({ body: 1, sessionId: "free" }, { body: 2, sessionId: "held" });
  await (await queue.session("held")).setSessionState({ step: 2 });
  const [sessions, state, connections] = await Promise.all([
    busway("sessions", queue.name),
    busway("sessions", queue.name, "--session", "held"),
    busway("connections"),
  ]);
  expect(sessions.stdout).toMatch(/\nfree +1 +- +- +- +-\nheld +1 +10 +\d{4}\S+Z +[^-\s].* [0-9a-f]{16}\n$/);
  expect(state.stdout).toBe('{"step":2}\n');
  expect(connections.stdout).toContain(`receiver ${queue.name}`);
});

test("chosen messages are dead-lettered and counted by reason, and scheduled ones are delivered now", async () => {
  const queue = await bus.queue();
  await queue.send("poison", "fine");
  await queue.sender.scheduleMessages({ body: "later" }, new Date(server.now().getTime() + HOUR));
  expect(
    await Promise.all([
      busway("dead-letter", queue.name, "--sequence", "1,99", "--because", "Poison", "--yes"),
      busway("deliver-now", queue.name, "--state", "scheduled", "--yes"),
    ]),
  ).toMatchObject([
    { code: 2, stdout: "Dead-lettered 1 message.\n" },
    { code: 0, stdout: "Activated 1 message.\n" },
  ]);
  expect((await busway("reasons", queue.name)).stdout).toMatch(/^REASON +COUNT .*\nPoison +1 .*\n$/);
  expect(bodies(await queue.take(2))).toEqual(["fine", "later"]);
});

test("peek and search change nothing and escape control characters; receive removes what it has printed", async () => {
  const queue = await bus.queue();
  await queue.send(text("\x1b[2Jred\nforged row\u202e", { subject: "\x9b\x07" }), text("plain"));
  const [peeked, found] = await Promise.all([
    busway("peek", queue.name),
    json(["search", queue.name, "--text", "RED"]),
  ]);
  expect(peeked.stdout.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^SEQUENCE +STATE/),
    expect.stringMatching(/^1 +active .* subject=\\u009b\\u0007 +\\u001b\[2Jred\\nforged row\\u202e$/),
    expect.stringMatching(/^2 +active .* plain$/),
  ]);
  expect(found).toMatchObject([{ body: "\x1b[2Jred\nforged row\u202e" }]);

  const unread = start(["receive", queue.name]);
  unread.child.stdout!.destroy();
  expect(await unread.exited).toBe(1);
  expect(await json(["receive", queue.name, "-n", "2"])).toMatchObject([{ deliveryCount: 0 }, { body: "plain" }]);
  expect(await busway("receive", queue.name, "--wait", "0s", "--json")).toMatchObject({ code: 2, stdout: "[]\n" });
});

test("tail shows the last messages and then new ones, in every partition", async () => {
  const queue = await bus.queue({ enablePartitioning: true });
  await queue.send(...range(30).map((n) => text(`old ${n}`, { partitionKey: "a" })));
  const tail = start(["tail", queue.name, "-n", "2", "--json"]);
  await tail.printed(/old 29/);
  for (const partitionKey of ["a", "b", "c"]) await queue.send(text(`new ${partitionKey}`, { partitionKey }));
  for (const key of ["a", "b", "c"]) await tail.printed(new RegExp(`new ${key}`));
  expect(await tail.end("SIGINT")).toBe(0);
  const shown = tail.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).body);
  expect(shown.sort()).toEqual(["new a", "new b", "new c", "old 28", "old 29"]);
});

test("a purge needs --yes without a terminal, and exits with 2 if it had to leave a locked message", async () => {
  const queue = await bus.queue();
  await queue.send(1, 2, 3);
  await queue.receiver().receiveMessages(1);
  expect(await busway("purge", queue.name)).toMatchObject({ code: 1, stderr: expect.stringContaining("add --yes") });
  expect(await queue.counts()).toMatchObject({ activeMessageCount: 3 });
  expect(await busway("purge", queue.name, "--yes")).toMatchObject({ code: 2, stdout: "Deleted 2 messages.\n" });
});

// util-linux's `script` gives a command a terminal.
test.runIf(process.platform === "linux" && existsSync("/usr/bin/script"))(
  "on a terminal it asks, and only yes is yes",
  async () => {
    const answer = async (reply: string) => {
      const queue = await bus.queue();
      await queue.send(1);
      const program = start(
        [`'${process.execPath}' '${MAIN}' queue delete ${queue.name}`, "/dev/null"],
        ["/usr/bin/script", "-qec"],
      );
      await program.printed(/and its 1 message\? \[y\/N\]/);
      program.child.stdin!.write(reply);
      return { code: await program.exited, exists: await bus.admin.queueExists(queue.name) };
    };
    expect(await Promise.all([answer("\n"), answer("y\n")])).toEqual([
      { code: 1, exists: true },
      { code: 0, exists: false },
    ]);
  },
);

test("dead letters are exported to a file, imported elsewhere, and resubmitted", async () => {
  const [from, to] = [await bus.queue(), await bus.queue()];
  const directory = temporaryDirectory();
  const file = join(directory, "dead.jsonl");
  const sent = [Buffer.from([0xff, 0x00]), { id: 2 }];
  await from.send(...sent.map((body) => ({ body })));
  await finish(api.stream("deadLetter", { path: from.path }, {}));
  const [exported, failed] = await Promise.all([
    json(["export", from.name, "--dead-letters", "-o", file]),
    busway("export", "missing", "-o", join(directory, "missing.jsonl")),
  ]);
  expect([exported.messages, failed.code, readdirSync(directory)]).toEqual([2, 1, ["dead.jsonl"]]);
  expect(await Promise.all([json(["import", to.name, file]), json(["resubmit", from.name, "--yes"])])).toMatchObject([
    { sent: 2 },
    { changed: 2 },
  ]);
  expect([bodies(await to.take(2)), bodies(await from.take(2))]).toEqual([sent, sent]);
});

test("entities are copied from a namespace through Azure's administration API alone", async () => {
  const unit = apiFor(server.connectionString);
  const [source, target] = await Promise.all([1, 2].map(() => unit.call("createThrowawayNamespace", {})));
  const admin = bus.newAdmin(source.connectionString);
  await Promise.all(range(101).map((n) => admin.createQueue(`many/${n}`)));
  await admin.createQueue("wide", { enablePartitioning: true, maxSizeInMegabytes: 2048, requiresSession: true });
  await admin.createTopic("events", { defaultMessageTimeToLive: "P7D" });
  await admin.createSubscription("events", "audit", { forwardTo: "many/1" });
  await admin.createRule(
    "events",
    "audit",
    "large",
    { sqlExpression: "n > @n", sqlParameters: { "@n": 5 } },
    { sqlExpression: "SET a = 1" },
  );
  await admin.createRule("events", "audit", "eu", { subject: "<&>", applicationProperties: { eu: true } });

  const file = join(temporaryDirectory(), "Config.json");
  writeFileSync(file, "to be replaced");
  await json(["export", "--entities", "--azure", source.connectionString, "-o", file, "--yes"]);
  const expected = await apiFor(source.connectionString).call("exportConfig", {});
  expect(readFileSync(file, "utf8")).toBe(expected);
  expect(await json(["import", "--entities", file], target.connectionString)).toMatchObject({ created: 104 });
});
