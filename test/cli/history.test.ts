import { expect, onTestFinished, test } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { runBusway, ServerProcess, temporaryDirectory } from "../support/server.ts";

test("a server's default history is traced, searched, replayed and erased, across a kill", async () => {
  const server = await ServerProcess.start(["--data", temporaryDirectory(), "--history", "1h"]);
  onTestFinished(() => void server.kill());
  const busway = (...args: string[]) => runBusway(args, { env: { BUSWAY_CONNECTION_STRING: server.connectionString } });
  const api = apiFor(server.connectionString);
  await api.call("createEntity", { path: "orders" }, { kind: "queue" });
  await api.call("send", { path: "orders" }, { messages: [{ messageId: "A-1", correlationId: "c", body: "paid" }] });
  await busway("receive", "orders");
  await server.restart();

  expect((await busway("trace", "--correlation-id", "c")).stdout).toMatch(
    /A-1 +orders +1 +Sent by RootManageSharedAccessKey from Operations API .*\n.*Delivered to .*\n.*Completed\n$/,
  );
  expect((await busway("history", "search", "orders", "--since", "1h")).stdout).toMatch(/1 +completed .* A-1 .* paid/);
  expect((await busway("replay", "orders", "--since", "2h")).stderr).toMatch(/finished since .* \(1 message now\)\?/);
  expect((await busway("replay", "orders", "--since", "2h", "--yes")).stdout).toBe("Replayed 1 message.\n");
  expect(await busway("history", "erase", "orders", "A-1", "--yes")).toMatchObject({
    code: 2,
    stdout: "Erased 1 finished message and 3 events.\n",
    stderr: expect.stringContaining("Left 1 message"),
  });

  await busway("queue", "update", "orders", "--history", "off");
  expect((await busway("trace", "A-1")).stderr).toContain("History is off");
  await busway("queue", "update", "orders", "--history", "default");
  expect((await busway("history", "show", "orders")).stdout).toContain("keeps 1h of history");
  expect((await busway("queue", "update", "orders", "--history", "5ms")).stderr).toContain("--history must be from 1");
}, 120_000);
