import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { SqliteMessagingStore } from "../../src/store/sqlite/messaging-store.ts";
import { Bus, Queue } from "../support/bus.ts";
import { startServer, temporaryDirectory } from "../support/server.ts";

type Server = { readonly connectionString: string };

function connect(server: Server) {
  const bus = new Bus(server);
  onTestFinished(() => bus.close());
  return bus;
}

/** Leaves a receiver whose call has ended empty, because the removal of "a" and "b" is stuck on a slow disk. */
async function receiveOnSlowDisk(server: Server) {
  const queue = await connect(server).queue({}, "orders");
  await queue.send("a", "b", "c");
  let resume = () => {};
  let isStalled = false;
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  const { commit } = SqliteMessagingStore.prototype;
  const spy = vi.spyOn(SqliteMessagingStore.prototype, "commit");
  onTestFinished(() => spy.mockRestore());
  spy.mockImplementation(async function (this: SqliteMessagingStore, fence, writes) {
    isStalled ||= writes.some(({ putRecords }) => putRecords.some(({ kind }) => kind === "gone"));
    if (isStalled) await resumed;
    return commit.call(this, fence, writes);
  });
  const receiver = queue.receiver({ receiveMode: "receiveAndDelete" });
  while (!isStalled) expect(await receiver.receiveMessages(2, { maxWaitTimeInMs: 200 })).toEqual([]);
  return { client: queue.bus.client, receiver, resume };
}

async function expectAllInOrder(server: Server) {
  const queue = new Queue(connect(server), "orders");
  await queue.expectCounts({ activeMessageCount: 3 });
  const received = await queue.take(3);
  expect(received.map(({ body, sequenceNumber }) => `${sequenceNumber}${body}`)).toEqual(["1a", "2b", "3c"]);
}

test("a receiver that closes while messages are being deleted for it loses none of them", async () => {
  const server = await startServer();
  const { receiver, resume } = await receiveOnSlowDisk(server);
  await receiver.close();
  resume();

  await expectAllInOrder(server);
});

test("a server that is stopped while messages are being deleted for a receiver loses none of them", async () => {
  const data = temporaryDirectory();
  const server = await startServer({ data });
  const { client, resume } = await receiveOnSlowDisk(server);
  await client.close();
  await Promise.all([server.stop(), setTimeout(500).then(resume)]);

  await expectAllInOrder(await startServer({ data }));
});
