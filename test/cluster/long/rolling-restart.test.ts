import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { DOTNET_ENV, dotnetCommand, installDotnet } from "../../../interop/runner/dotnet.js";
import { NotInstalled } from "../../../interop/runner/install.js";
import { describeWithPostgres } from "../../support/postgres.ts";
import { type LocalUnit, useUnit, waitFor } from "../../support/unit.ts";

const JAVASCRIPT = [process.execPath, fileURLToPath(new URL("support/default-clients.js", import.meta.url))];
const DOTNET_PROJECT = "interop/dotnet/Restart/Restart.csproj";
/** The promise itself. What breaks it is an SDK's wait of 30 or 60 seconds, which no noise resembles. */
const LONGEST_CALL_MS = 5_000;

/** A program that sends numbers to queues and receives them, and what it has said of that. */
class Clients {
  private readonly queues = new Map<string, { sent: number; received: number[] }>();
  private readonly errors: string[] = [];
  private readonly slowCalls: { ms: number; call: string }[] = [];
  private readonly process;
  private hasStopped = false;

  static async start(unit: LocalUnit, command: string[], prefix: string, kinds: string[], others: string[] = []) {
    const queues = ["shared", "own"].flatMap((group) => kinds.map((kind) => `${prefix}-${group}-${kind}`));
    queues.push(...others);
    for (const name of [...queues, `${prefix}-empty`]) {
      // A message that was left locked would not be back before the test gives up.
      const settings = { requiresSession: name.includes("session"), lockDurationMs: 300_000 };
      await unit.api(`entities/${name}`, { method: "PUT", body: { kind: "queue", settings } });
    }
    return new Clients([...command, unit.connectionString, prefix], queues);
  }

  private constructor([program, ...args]: string[], queues: string[]) {
    for (const name of queues) this.queues.set(name, { sent: 0, received: [] });
    this.process = spawn(program!, args, {
      env: { ...process.env, ...DOTNET_ENV },
      stdio: ["pipe", "pipe", "inherit"],
    });
    onTestFinished(() => void this.process.kill("SIGKILL"));
    createInterface(this.process.stdout).on("line", (line) => {
      const { what, queue, detail } = JSON.parse(line);
      if (what === "sent") this.queues.get(queue)!.sent++;
      else if (what === "received") this.queues.get(queue)!.received.push(Number(detail));
      else if (what === "slow") this.slowCalls.push({ ms: Number.parseInt(detail, 10), call: `${queue} ${detail}` });
      else if (what === "error") this.errors.push(`${queue} ${detail}`);
      else this.hasStopped = true;
    });
  }

  async flow() {
    await waitFor("messages in every queue", () =>
      [...this.queues.values()].every(({ received }) => received.length > 3),
    );
  }

  /** Checks that each message was handled once and that no call was long, and gives the errors. */
  async finish() {
    this.process.stdin.write("\n");
    await waitFor("the sends to end", () => this.hasStopped);
    const behind = () => [...this.queues].flatMap(([name, { sent, received }]) => (received.length < sent ? name : []));
    await expect.poll(behind, { timeout: 45_000 }).toEqual([]);
    for (const [name, { sent, received }] of this.queues) {
      expect(
        received.toSorted((a, b) => a - b),
        name,
      ).toEqual([...Array(sent).keys()]);
    }
    expect(this.slowCalls.filter(({ ms }) => ms > LONGEST_CALL_MS)).toEqual([]);
    return this.errors;
  }
}

describeWithPostgres("a rolling restart of a whole unit behind HAProxy", () => {
  const unit = useUnit({ brokers: 2, stores: ["store-1"] });

  async function restartAll(clients: Clients) {
    await clients.flow();
    // With no pause between the two gateways, as the instructions allow. The second has all the clients by then.
    for (const node of [...unit().brokers, ...unit().gateways]) {
      expect(await node.stop()).toBe(0);
      await node.start();
      await waitFor(`${node.id} to be healthy`, async () => (await fetch(`http://127.0.0.1:${node.port}/health`)).ok);
    }
    return clients.finish();
  }

  test("gives JavaScript clients each message once, no long call and no error", async () => {
    const kinds = ["pushed", "slow", "single", "unhurried", "batches", "sessions"];
    expect(await restartAll(await Clients.start(unit(), JAVASCRIPT, "js", kinds, ["js-careless"]))).toEqual([]);
  });

  test("gives .NET clients the same, but for the lost lock of a session that they hold on to", async ({ skip }) => {
    await installDotnet(DOTNET_PROJECT).catch((error) => {
      if (error instanceof NotInstalled) skip(error.message);
      throw error;
    });
    const kinds = ["pushed", "prefetched", "single", "sessions-let-go", "sessions", "session"];
    const errors = await restartAll(await Clients.start(unit(), dotnetCommand(DOTNET_PROJECT), "net", kinds));
    expect(errors.filter((error) => !/-sessions? receive: .*\(SessionLockLost\)/i.test(error))).toEqual([]);
  });
});
