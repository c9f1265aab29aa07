import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Program, ROOT, useServer } from "./support/server.ts";

const server = useServer();

const OUTPUTS = {
  "curl.sh": "Received: Hello from curl\n",
  "dead-letters.js":
    "Attempt 1 failed\nAttempt 2 failed\nAttempt 3 failed\nMaxDeliveryCountExceeded: a job that always fails\n",
  "send-and-receive.js": "Received: Hello from Busway\n",
  "sessions.js": "ada: 100\ngrace: 50\nada: 70\n",
  "topics.js": "large: a bicycle, a piano\neuropean: a book, a bicycle\n",
};

test.concurrent.each(Object.entries(OUTPUTS))("examples/%s runs", async (file, output) => {
  const path = join(ROOT, "examples", file);
  const command = file.endsWith(".sh") ? ["sh", path, server.url("")] : [process.execPath, path];
  const env = { BUSWAY_CONNECTION_STRING: server.connectionString, no_proxy: "localhost" };
  const program = new Program([], { command, env });
  expect(await program.exited, program.stderr).toBe(0);
  expect(program.stdout).toBe(output);
});

test("no example goes untested", () => {
  const runnable = readdirSync(join(ROOT, "examples")).filter((file) => /\.(js|sh)$/.test(file));
  expect(runnable.sort()).toEqual([...Object.keys(OUTPUTS), "connection-string.js"].sort());
});
