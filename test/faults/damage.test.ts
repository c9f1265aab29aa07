import { expect, onTestFinished, test } from "vitest";
import { Bus, bodies, Queue } from "../support/bus.ts";
import { startWithDamagedQueue } from "../support/damage.ts";
import { runBusway } from "../support/server.ts";

test("a damaged queue is named in the log and by `busway status`, and can be listed and deleted", async () => {
  const server = await startWithDamagedQueue();
  const bus = new Bus(server);
  onTestFinished(() => bus.close());
  const status = async () =>
    (await runBusway(["status"], { env: { BUSWAY_CONNECTION_STRING: server.connectionString } })).stdout;

  expect(server.program.stderr).toMatch(/An entity has been set aside/);
  await expect.poll(status).toMatch(/SET ASIDE.*\ndamaged +default +.*is damaged/);
  const sender = bus.newClient({ retryOptions: { maxRetries: 0 } }).createSender("damaged");
  await expect(sender.sendMessages({ body: "late" })).rejects.toThrow("'damaged' has been set aside");
  expect(bodies(await new Queue(bus, "whole").take(1))).toEqual(["whole"]);
  const listed = [];
  for await (const { name } of bus.admin.listQueues()) listed.push(name);
  expect(listed).toEqual(["damaged", "whole"]);

  await bus.admin.deleteQueue("damaged");
  expect(await status()).not.toContain("SET ASIDE");
});
