import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { PROGRAM } from "../../scripts/local-unit.js";
import { freePort } from "../../scripts/postgres.js";
import { ROOT } from "../../scripts/project.js";
import { describeWithPrograms, run, startProcess, useFolder } from "./support/programs.ts";

const UNIT = join(ROOT, "deploy/systemd/busway@.service");

describeWithPrograms(["systemd-analyze"], "the systemd unit", () => {
  const folder = useFolder();

  beforeAll(() => {
    mkdirSync(join(folder(), "bin"));
    symlinkSync(PROGRAM, join(folder(), "bin/busway"));
  });

  /** Runs the unit's command in the unit's environment, with `settings` as its environment file. */
  function start(settings: object) {
    const wordsOf = (key: string) =>
      new RegExp(`^${key}=(.*)`, "m").exec(readFileSync(UNIT, "utf8"))[1].replace("%H-%i", "db.example-1").split(" ");
    const [command, ...args] = wordsOf("ExecStart");
    const PATH = `${join(folder(), "bin")}:${dirname(process.execPath)}`;
    const env = { PATH, ...Object.fromEntries(wordsOf("Environment").map((pair) => pair.split("="))), ...settings };
    const server = startProcess(command, args, { env, cwd: folder() });
    onTestFinished(async () => void (await server.end("SIGKILL")));
    return server;
  }

  test("systemd-analyze finds nothing to say", async () => {
    // It ends with 0 even when it has passed over a misspelt setting. Other units' faults are not ours.
    const { stdout, stderr } = await run("systemd-analyze", ["verify", UNIT.replace("@", "@gateway-1")]);
    expect(`${stdout}${stderr}`).not.toContain("busway");
  });

  test("with no root key it refuses to start, rather than serve the well-known one", async () => {
    const server = start({ BUSWAY_PORT: "0" });
    expect(await server.exited).toBe(1);
    expect(server.log).toContain("no root key yet");
  });

  test("with one it serves, keeps its data in its working directory, and stops cleanly on SIGTERM", async () => {
    const port = await freePort();
    const server = start({ BUSWAY_ROOT_KEY: "a-root-key", BUSWAY_HOST: "127.0.0.1", BUSWAY_PORT: String(port) });
    await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}/health`)).status).toBe(200);
    expect(existsSync(join(folder(), "busway-data"))).toBe(true);
    expect(await server.end("SIGTERM")).toBe(0);
    expect(server.log).not.toMatch(/^warning/m);
  });
});
