import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bodies, range, uniqueName } from "../support/bus.ts";
import { MAIN, Program, runBusway, temporaryDirectory } from "../support/server.ts";
import { apiFor, finish, text, useNamespace } from "./api.ts";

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
