import { describe, expect, test } from "vitest";
import { expectRefusal, range, take, uniqueName } from "../../support/bus.ts";
import { runBusway } from "../../support/server.ts";
import { BAD_STATE, startWorker } from "../../support/stuck-worker.ts";
import { finish, useNamespace } from "./api.ts";

const { namespace, bus, api } = useNamespace();
const busway = (...args: string[]) =>
  runBusway(args, { env: { BUSWAY_CONNECTION_STRING: namespace.connectionString } });

async function stuckOn(path: string, target = path, count = 2) {
  await api.call("setSessionState", { path, sessionId: "s" }, BAD_STATE);
  const sender = bus.client.createSender(target);
  for (let start = 0; start < count; start += 500)
    await sender.sendMessages(range(Math.min(500, count - start)).map((body) => ({ body, sessionId: "s" })));
  const worker = startWorker(namespace.connectionString, path);
  await expect.poll(() => worker.states).toEqual(["bad"]);
  return { worker, at: { path, sessionId: "s" }, sender };
}

const newQueue = async (options = {}) => (await bus.queue({ requiresSession: true, ...options })).path;

describe("a worker that loops on the next session", () => {
  test("gets it again after a plain release, and never sees a state that the release cleared", async () => {
    const { worker, at } = await stuckOn(await newQueue());
    await expect(api.call("setSessionState", at, { state: null })).rejects.toThrow("locked by another receiver");
    const { takenFrom } = await api.call("releaseSession", at, {});
    expect(takenFrom).toEqual({
      holder: expect.stringMatching(/^billing-7 at [\d.:]+$/),
      connectionId: expect.any(String),
    });
    await expect.poll(() => worker.states).toEqual(["bad", "bad"]);
    const { items } = await api.call("browse", { path: at.path });
    expect(items.map(({ deliveryCount, lock }) => [deliveryCount, lock?.connectionId])).toEqual(
      Array(2).fill([0, takenFrom!.connectionId]),
    );

    await api.call("releaseSession", at, { state: null });
    await expect.poll(() => worker.bodies).toEqual([0, 1]);
    expect(worker).toMatchObject({ states: ["bad", "bad", null], errors: ["SessionLockLost", "SessionLockLost"] });
  });

  test("goes on with the state that replaced it, on a partitioned topic's subscription", async () => {
    const topic = await bus.topic({ enablePartitioning: true });
    const { worker, at } = await stuckOn((await topic.subscription({ requiresSession: true })).path, topic.name);
    await api.call("releaseSession", at, { state: { body: '"good"' } });
    await expect.poll(() => worker).toMatchObject({ states: ["bad", "good"], bodies: [0, 1] });
  });

  test("gets none of the 2,500 messages that the release dead-letters", async () => {
    const { worker, at, sender } = await stuckOn(await newQueue(), undefined, 2500);
    const released = await api.call("releaseSession", at, {
      state: null,
      deadLetter: true,
      deadLetterReason: "Poison",
    });
    expect(released).toMatchObject({ takenFrom: { holder: expect.stringContaining("billing-7") }, deadLettered: 2500 });
    await sender.sendMessages({ body: "later", sessionId: "s" });
    await expect.poll(() => worker).toMatchObject({ states: ["bad", null], bodies: ["later"] });
    const groups = (await finish(api.stream("groupDeadLetters", { path: at.path }))).ofType("group");
    expect(groups).toMatchObject([{ reason: "Poison", count: 2500 }]);
  });

  test("is freed from the command line, which asks first", async () => {
    const { worker, at } = await stuckOn(await newQueue());
    const args = ["release", at.path, "--session", "s", "--set-state", '"good"', "--dead-letter"];
    expect((await busway(...args)).stderr).toContain("replace its state and dead-letter its messages?");
    expect((await busway(...args, "--yes")).stdout).toMatch(
      /^Took the session from billing-7 at \S+ Replaced its state. Dead-lettered 2 messages.\n$/,
    );
    expect(await api.call("getSessionState", at)).toEqual({ state: { body: '"good"' } });
    expect(worker.bodies).toEqual([]);
  });
});

test("the last holder can neither settle nor write the old state back, and deferred messages go too", async () => {
  const queue = await bus.queue({ requiresSession: true });
  await queue.send(...["deferred", "locked"].map((body) => ({ body, sessionId: "s" })), {
    body: 0,
    sessionId: "other",
  });
  const session = await queue.session("s");
  const [deferred, locked] = await take(session, 2);
  await session.deferMessage(deferred!);
  const at = { path: queue.path, sessionId: "s" };
  expect(await api.call("releaseSession", at, { deadLetter: true })).toMatchObject({ deadLettered: 2 });
  expect((await api.call("listConnections", { entity: queue.path, sessionId: "s" })).items).toEqual([]);
  await bus.newClient().acceptSession(queue.path, "s");
  await expectRefusal(session.setSessionState("bad"), "SessionLockLost");
  await expectRefusal(session.completeMessage(locked!), "SessionLockLost");
  expect(await queue.counts()).toMatchObject({ activeMessageCount: 1, deadLetterMessageCount: 2 });
});

test.each(["ReceiveDisabled", "Disabled"] as const)(
  "an operator's actions work while the status is %s",
  async (status) => {
    const queue = await bus.queue({ requiresSession: true });
    const { path } = queue;
    await queue.send(...["a", "b", "c"].map((sessionId) => ({ body: sessionId, sessionId })));
    await queue.session("a");
    await queue.update({ status });
    await api.call("setSessionState", { path, sessionId: "b" }, { state: { body: "set" } });
    expect(await api.call("getSessionState", { path, sessionId: "b" })).toEqual({ state: { body: "set" } });
    const released = await api.call("releaseSession", { path, sessionId: "a" }, { deadLetter: true });
    expect(released.deadLettered).toBe(1);
    expect((await api.call("listSessions", { path })).items.map(({ sessionId }) => sessionId)).toEqual(["b", "c"]);
    expect(await finish(api.stream("deadLetter", { path }, { sessionId: "b" }))).toMatchObject({ changed: 1 });
    expect(await finish(api.stream("resubmit", { path }, {}))).toMatchObject({ changed: 2 });
    expect(await finish(api.stream("purge", { path }, {}))).toMatchObject({ changed: 3 });
  },
);

test("a release says when nobody held the session, and refuses what makes no sense", async () => {
  const at = { path: await newQueue(), sessionId: "s" };
  expect(await api.call("releaseSession", at, {})).toEqual({ takenFrom: null, deadLettered: 0 });
  await expect(api.call("releaseSession", at, { deadLetterReason: "x" })).rejects.toThrow("deadLetter: true");
  for (const path of [(await bus.queue()).path, `${at.path}/$DeadLetterQueue`, (await bus.topic()).name])
    await expect(api.call("releaseSession", { ...at, path }, {})).rejects.toMatchObject({ status: 400 });
});

test("a connection shows who it is and what it holds, and each of those finds it", async () => {
  const path = await newQueue();
  const [keyName, sessionId] = [uniqueName("key"), uniqueName("Session")];
  const { secrets } = await api.call("putKey", { name: keyName }, { rights: ["Listen", "Send"] });
  const connectionString = bus.connectionStringFor(`${keyName}@${namespace.name}`, secrets!.primaryKey);
  const client = bus.newClient({ userAgentOptions: { userAgentPrefix: "shipping/2.0" } }, connectionString);
  await client.createSender(path, { identifier: "web-2" }).sendMessages({ body: "", sessionId });
  await client.acceptSession(path, sessionId, { identifier: "worker-9" });
  await bus.client.createSender(path).sendMessages({ body: "from another connection", sessionId });

  const id = (await api.call("listSessions", { path })).items[0]!.lock!.connectionId!;
  const { items, outdatedNodes } = await api.call("listConnections", { id });
  expect(outdatedNodes).toEqual([]);
  expect(items).toMatchObject([
    {
      userAgent: expect.stringContaining("shipping/2.0"),
      keys: [keyName],
      links: [
        { role: "sender", address: path, identifier: "web-2", sessionId: null },
        { role: "receiver", address: path, identifier: "worker-9", sessionId, isWaiting: false },
      ],
    },
  ]);
  const found = async (filter: object) => (await api.call("listConnections", filter)).items.map((each) => each.id);
  for (const contains of ["WORKER-9 ", "web-2", "shipping", keyName, sessionId, items[0]!.links[1]!.name!])
    expect(await found({ contains }), contains).toEqual([id]);
  expect(await found({ key: keyName.toUpperCase() })).toEqual([id]);
  expect(await found({ entity: path.toUpperCase(), sessionId })).toEqual([id]);
  expect(await found({ entity: path })).toHaveLength(2);
  expect(await found({ entity: "elsewhere", sessionId })).toEqual([]);

  const listed = await busway("connections", "--session", sessionId);
  expect(listed.stdout.trim().split("\n")).toEqual([
    expect.stringContaining("IDENTIFIER"),
    expect.stringMatching(new RegExp(`${keyName} +web-2, worker-9 +${sessionId} .* ${id}$`)),
  ]);
  expect((await busway("connections", "--id", id)).stdout).toMatch(/userAgent +shipping\/2.0[\s\S]*worker-9/);
});
