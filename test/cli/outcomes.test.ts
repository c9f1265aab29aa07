import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { finish, useNamespace } from "../gateway/operations/api.ts";
import { range } from "../support/bus.ts";
import { Program, runBusway, temporaryDirectory } from "../support/server.ts";

const { namespace, bus, api } = useNamespace();
const options = () => ({ env: { BUSWAY_CONNECTION_STRING: namespace.connectionString } });
const busway = (...args: string[]) => runBusway(args, options());
const count = async (path: string) => (await finish(api.stream("countMessages", { path }, {}))).matched;

function saved(messages: object[]) {
  const file = join(temporaryDirectory(), "messages.jsonl");
  writeFileSync(file, messages.map((each) => JSON.stringify(each)).join("\n"));
  return file;
}

test("send and import say what was dropped, and how to get it in", async () => {
  const { name } = await bus.queue({ requiresDuplicateDetection: true });
  expect(await busway("send", name, "x", "--message-id", "id-1", "-n", "5")).toMatchObject({
    code: 0,
    stdout: `Stored 1 of 5 messages in '${name}'.\n`,
    stderr: expect.stringContaining("Dropped: 4 messages whose ID"),
  });
  const file = saved(range(3).map((n) => ({ body: "x", messageId: `id-${n}` })));
  expect((await busway("import", name, file)).stderr).toContain("import just line 2 with --new-ids");
  expect((await busway("import", name, file, "--new-ids")).stdout).toBe(`Sent 3 messages to '${name}'.\n`);
  expect((await busway("purge", name)).stderr).toContain(`Delete ALL messages of '${name}' (6 messages now)?`);

  const topic = await bus.topic();
  expect((await busway("send", topic.name, "x")).stderr).toContain("1 message that no subscription took");
  const [own, other] = [await topic.subscription(), await topic.subscription()];
  await busway("import", topic.name, "-s", own.path.split("/").at(-1)!, file);
  expect([await count(own.path), await count(other.path)]).toEqual([3, 0]);
});

test("Ctrl-C ends an import, a purge, a send and a receive with their true counts, and an export with no file", async () => {
  const { name } = await bus.queue();
  const interrupt = async (args: string[], hasBegun: () => Promise<boolean> | boolean) => {
    const program = new Program([...args, "--json"], options());
    onTestFinished(() => void program.end("SIGKILL"));
    await expect.poll(hasBegun, { interval: 1 }).toBe(true);
    expect(await program.end("SIGINT"), program.stderr).toBe(130);
    return program;
  };
  const change = async (...args: string[]) => {
    const before = await count(name);
    const { stdout } = await interrupt(args, async () => (await count(name)) !== before);
    return [JSON.parse(stdout), Math.abs((await count(name)) - before)];
  };
  const many = Array(40_000).fill({ body: "x" });
  const [imported, importedCount] = await change("import", name, saved(many));
  expect(imported).toMatchObject({ stopped: true, stored: importedCount });
  const [sent, sentCount] = await change("send", name, "x", "-n", "1000000");
  expect(sent).toMatchObject({ stopped: true, stored: sentCount });

  for (const _ of range(10)) await api.call("send", { path: name }, { messages: many.slice(0, 4000) });
  const directory = temporaryDirectory();
  const exporting = ["export", name, "-o", join(directory, "out.jsonl")];
  const hasWritten = () => readdirSync(directory).some((file) => statSync(join(directory, file)).size > 0);
  expect((await interrupt(exporting, hasWritten)).stderr).toContain("The export is not whole");
  expect(readdirSync(directory)).toEqual([]);
  const [purged, purgedCount] = await change("purge", name, "--text", "x", "--yes");
  expect(purged).toMatchObject({ stopped: true, changed: purgedCount });

  const other = await bus.queue();
  await other.send({ body: "only" });
  const receiving = ["receive", other.name, "-n", "5", "--wait", "5m"];
  const { stdout, stderr } = await interrupt(receiving, async () => (await count(other.name)) === 0);
  expect([JSON.parse(stdout).length, stderr]).toEqual([1, "Stopped. Received 1 message.\n"]);
});
