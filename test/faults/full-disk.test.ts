import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { appendFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { apiFor, finish } from "../gateway/operations/api.ts";
import { Bus, Queue, take } from "../support/bus.ts";
import { MAIN, Program, ServerProcess, temporaryDirectory } from "../support/server.ts";

const DISK_MIB = 96;
const MIB = 1024 * 1024;

const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", "/mnt"]).status === 0;
if (!canMount) console.error("\nThe tests of a full disk WILL NOT RUN: they need Linux with user namespaces.\n");

/** A small disk that only the server sees, at `inside`. This process reaches it at `outside`. */
async function startOnSmallDisk() {
  const inside = temporaryDirectory();
  const script = `mount -t tmpfs -o size=${DISK_MIB}m none "$0" && echo mounted && exec sleep 600`;
  const holder = new Program([], { command: ["unshare", "-rm", "sh", "-c", script, inside] });
  onTestFinished(() => void holder.end("SIGKILL"));
  await holder.printed(/mounted/);
  const enter = ["nsenter", "-t", String(holder.child.pid), "-U", "-m", "--preserve-credentials"];
  const server = await ServerProcess.start(["--data", join(inside, "data")], {
    command: [...enter, process.execPath, MAIN, "serve"],
  });
  const outside = `/proc/${holder.child.pid}/root${inside}`;
  await expect
    .poll(() => statSync(join(outside, "data/reserve"), { throwIfNoEntry: false })?.size)
    .toBe((DISK_MIB / 4) * MIB);
  const bus = new Bus(server);
  onTestFinished(() => bus.close());
  for (const name of ["orders", "scratch"]) await bus.admin.createQueue(name);
  const sender = bus.newClient({ retryOptions: { maxRetries: 0 } }).createSender("orders");
  return { server, bus, outside, send: () => sender.sendMessages({ body: randomBytes(200_000) }) };
}

const REFUSAL = { code: "QuotaExceeded", message: expect.stringContaining("disk is full") };
const isRefused = (sending: Promise<void>) => sending.then(() => false, Boolean);

test.runIf(canMount)(
  "a disk that messages fill refuses sends, and can be emptied again, also after a restart",
  async () => {
    const { server, bus, send } = await startOnSmallDisk();
    let sent = 0;
    while (!(await isRefused(send()))) sent++;
    await expect(send()).rejects.toMatchObject(REFUSAL);
    expect(sent).toBeGreaterThan(100);

    await server.restart();
    const orders = new Queue(bus, "orders");
    await orders.expectCounts({ activeMessageCount: sent });
    const receiver = orders.receiver();
    for (const message of await take(receiver, 5)) await receiver.completeMessage(message);
    await bus.admin.deleteQueue("scratch");
    await finish(apiFor(server.connectionString).stream("purge", { path: "orders" }, {}));
    await orders.expectCounts({ activeMessageCount: 0 });
    await expect.poll(() => isRefused(send())).toBe(false);
  },
);

test.runIf(canMount)(
  "when another program takes the last byte, receiving goes on, and sends return with the space",
  async () => {
    const { bus, outside, send } = await startOnSmallDisk();
    for (let count = 0; count < 10; count++) await send();
    const filler = join(outside, "filler");
    expect(() => appendFileSync(filler, Buffer.alloc(DISK_MIB * MIB))).toThrow(/ENOSPC/);

    const receiver = new Queue(bus, "orders").receiver();
    for (const message of await take(receiver, 10)) await receiver.completeMessage(message);
    await expect(send()).rejects.toMatchObject(REFUSAL);
    rmSync(filler);
    await expect.poll(() => isRefused(send())).toBe(false);
  },
);

test.runIf(canMount)(
  "history gives way before the disk is full, so no send is refused",
  async () => {
    const { server, bus, send } = await startOnSmallDisk();
    const api = apiFor(server.connectionString);
    await api.call("updateEntity", { path: "orders" }, { settings: { historyMs: 3_600_000 } });
    const receiver = bus.client.createReceiver("orders", { receiveMode: "receiveAndDelete" });
    for (let sent = 0; sent < 1.5 * DISK_MIB * MIB; sent += 10 * 200_000) {
      await Promise.all(Array.from({ length: 10 }, send));
      await take(receiver, 10);
    }
    expect((await api.call("getMessageHistory", { path: "orders" })).bytes).toBeLessThan((DISK_MIB / 2) * MIB);
  },
  120_000,
);
