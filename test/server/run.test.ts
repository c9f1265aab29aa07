import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Program, ROOT, runBusway, temporaryDirectory } from "../support/server.ts";

const CONFIG = join(ROOT, "examples/testing/Config.json");
const node = (script: string) => [process.execPath, "--input-type=module", "--eval", script];

test("the command gets a server with the file's entities and a certificate that works, and both go with it", async () => {
  const script = `
    import { readFileSync } from "node:fs";
    import { ServiceBusClient } from "@azure/service-bus";
    import { connect } from "node:tls";
    const { BUSWAY_CONNECTION_STRING, BUSWAY_URL, BUSWAY_CA_FILE } = process.env;
    const client = new ServiceBusClient(BUSWAY_CONNECTION_STRING);
    await client.createSender("orders").sendMessages({ body: "one" });
    const [{ body }] = await client.createReceiver("orders").peekMessages(1);
    await client.close();
    const socket = connect({ host: "localhost", port: new URL(BUSWAY_URL).port, ca: readFileSync(BUSWAY_CA_FILE) });
    await new Promise((resolve) => socket.once("secureConnect", resolve));
    console.log(JSON.stringify({ body, isTrusted: socket.authorized, BUSWAY_URL, BUSWAY_CA_FILE }));
    socket.destroy();`;
  const { code, stdout, stderr } = await runBusway(["run", "--config", CONFIG, "--", ...node(script)], { cwd: ROOT });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  const seen = JSON.parse(stdout);
  expect(seen).toMatchObject({ body: "one", isTrusted: true });
  expect(existsSync(seen.BUSWAY_CA_FILE)).toBe(false);
});

test("it exits as the command did, and leaves the command its own flags and input", async () => {
  const program = new Program(["run", "sh", "-c", 'read line; echo "$line $0"; exit 7', "--config"]);
  program.child.stdin!.end("typed\n");
  expect([await program.exited, program.stdout]).toEqual([7, "typed --config\n"]);
  expect((await runBusway(["run", "--", "sh", "-c", "kill -TERM $$"])).code).toBe(143);
});

test("a signal reaches the command, which still has its server while it cleans up", async () => {
  const script = `
    process.on("SIGTERM", async () => process.exit((await fetch(process.env.BUSWAY_URL + "/health")).ok ? 5 : 6));
    console.log("waiting");
    process.stdin.resume();`;
  const program = new Program(["run", "--", ...node(script)]);
  onTestFinished(() => void program.end("SIGKILL"));
  await program.printed(/waiting/);
  expect(await program.end("SIGTERM")).toBe(5);
});

test("a missing program is named, and a bad file stops it before the command runs", async () => {
  expect(await runBusway(["run", "--", "no-such-program"])).toMatchObject({
    code: 127,
    stderr: "error: Cannot run 'no-such-program': there is no such program.\n",
  });
  const file = join(temporaryDirectory(), "Config.json");
  writeFileSync(file, '{"UserConfig": {}}');
  expect(await runBusway(["run", "--config", file, "--", "echo", "ran"])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/Config.json, line 1: .*Namespaces/),
  });
});

test("the Vitest example passes", async () => {
  const command = [process.execPath, join(ROOT, "node_modules/vitest/vitest.mjs")];
  const cwd = join(ROOT, "examples/testing/vitest");
  const { code, stdout, stderr } = await runBusway(["run", "--no-cache"], { command, cwd, env: { NO_COLOR: "1" } });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain("3 passed");
});
