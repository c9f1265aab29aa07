import { expect, onTestFinished, test } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { runBusway, ServerProcess, temporaryDirectory } from "../support/server.ts";

test("create turns history on with --history and not without, and its audit record is a line of the log", async () => {
  const server = await ServerProcess.start(["--data", temporaryDirectory()]);
  onTestFinished(() => void server.kill());
  const busway = (...args: string[]) => runBusway(args, { env: { BUSWAY_CONNECTION_STRING: server.connectionString } });
  const api = apiFor(server.connectionString);
  await busway("queue", "create", "orders", "--history", "7d");
  await busway("topic", "create", "events", "--history", "2h");
  await busway("queue", "create", "plain");
  const summaries = ["orders", "events", "plain"].map((path) => api.call("getMessageHistory", { path }));
  expect((await Promise.all(summaries)).map(({ retentionMs }) => retentionMs / 3_600_000)).toEqual([168, 2, 0]);

  const { items } = await api.call("listUnitAudit", { target: "orders" });
  expect(items).toMatchObject([{ action: "createEntity", outcome: "done", address: "127.0.0.1" }]);
  const logged = () => server.program.stderr.match(/^.*"msg":"audit"}$/gm)?.map((line) => JSON.parse(line).audit);
  await expect.poll(logged).toContainEqual(items[0]);
});
