/**
 * Installs Busway outside the checkout, from a tarball and from a git URL, and checks that each installation works.
 * The checks run on this Node and on those given as arguments, or else on the newest LTS, which micromamba fetches.
 */

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { binOf, ensureInstalled, ROOT } from "./project.js";

const NEWEST_LTS = 26;

const LIBRARY_USE = `
import { type Busway, startBusway } from "busway";
const server: Busway = await startBusway();
const { connectionString } = await server.createNamespace();
console.log(connectionString.includes("@test-"), (await server.caCertificate()).startsWith("-----BEGIN"));
await server.stop();
`;

const scratch = mkdtempSync(join(tmpdir(), "busway-package-"));

/** What `npm run` puts in the environment would steer the inner npm back to this checkout. */
function environment(node) {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(BUSWAY_|npm_(?!config_(registry|cache)$))/.test(name),
  );
  const path = process.env.PATH.split(delimiter).filter((directory) => !directory.includes("node_modules/.bin"));
  return { ...Object.fromEntries(kept), PATH: [dirname(node), ...path].join(delimiter) };
}

function run(cwd, command, args, node = process.execPath) {
  return execFileSync(command, args, { cwd, env: environment(node), encoding: "utf8", stdio: "pipe" });
}

function otherNodes() {
  if (process.argv.length > 2) return process.argv.slice(2).map((path) => resolve(path));
  if (Number.parseInt(process.versions.node, 10) === NEWEST_LTS) return [];
  const prefix = join(ROOT, ".cache", `node-${NEWEST_LTS}`);
  const node = join(prefix, "bin", "node");
  if (existsSync(node)) return [node];
  if (spawnSync("micromamba", ["--version"]).error) {
    console.warn(`NOT CHECKED on Node ${NEWEST_LTS}: install micromamba, or give that Node's path as an argument.`);
    return [];
  }
  run(ROOT, "micromamba", ["create", "-y", "-p", prefix, "-c", "conda-forge", `nodejs=${NEWEST_LTS}`]);
  return [node];
}

/** A repository of the files as they are now, committed or not, with nothing installed or built. */
function snapshot() {
  const repository = join(scratch, "repository");
  const files = run(ROOT, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).split("\0");
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
  run(repository, "git", ["init"]);
  run(repository, "git", ["add", "--all"]);
  run(repository, "git", [
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@localhost",
    "commit",
    "--no-gpg-sign",
    "-m",
    "Snapshot",
  ]);
  return repository;
}

function install(name, source) {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "private": true, "type": "module" }');
  run(project, "npm", ["install", "--no-audit", "--no-fund", source]);
  return project;
}

function checkLibrary(project, node) {
  writeFileSync(join(project, "use.ts"), LIBRARY_USE);
  run(project, process.execPath, [binOf("typescript", "tsc"), "--strict", "--module", "nodenext", "use.ts"]);
  assert.equal(run(project, node, ["use.js"]), "true true\n");
}

async function checkServer(project, node) {
  const server = spawn(join(project, "node_modules/.bin/busway"), ["serve", "--port", "0"], {
    cwd: project,
    env: environment(node),
  });
  const exited = once(server, "close");
  let complaints = "";
  server.stderr.on("data", (text) => {
    complaints += text;
  });
  try {
    let connectionString;
    for await (const line of createInterface(server.stdout)) {
      connectionString ??= /Endpoint=.*/.exec(line)?.[0];
      if (line.endsWith("is ready.")) break;
    }
    server.stdout.resume();
    assert(connectionString, `the server did not start: ${complaints}`);
    await checkMessaging(connectionString);
    await checkConsole(`http://${/sb:\/\/([^;]+)/.exec(connectionString)[1]}/`);
  } finally {
    server.kill("SIGTERM");
  }
  assert.deepEqual([(await exited)[0], complaints.replace(/^.*"msg":"audit"}\n/gm, "")], [0, ""]);
}

/** Each Node finds the data that the one before it left. */
async function checkMessaging(connectionString) {
  const { ServiceBusAdministrationClient, ServiceBusClient } = await import("@azure/service-bus");
  const admin = new ServiceBusAdministrationClient(connectionString);
  if (!(await admin.queueExists("jobs"))) await admin.createQueue("jobs");
  const client = new ServiceBusClient(connectionString, { retryOptions: { maxRetries: 0 } });
  try {
    await client.createSender("jobs").sendMessages({ body: "hello" });
    const [message] = await client.createReceiver("jobs", { receiveMode: "receiveAndDelete" }).receiveMessages(1);
    assert.equal(message?.body, "hello");
  } finally {
    await client.close();
  }
}

async function checkConsole(url) {
  const page = await fetch(url, { headers: { Accept: "text/html" } });
  assert.match(`${page.status} ${page.headers.get("content-type")}`, /^200 text\/html/, "the console is not served");
  const assets = [...(await page.text()).matchAll(/<(?:script|link)\b[^>]*\b(?:src|href)="(?!data:)([^"]+)"/g)];
  assert(assets.length > 0, "the console loads no script");
  for (const [, asset] of assets)
    assert.equal((await fetch(new URL(asset, url))).status, 200, `${asset} is not served`);
}

try {
  ensureInstalled({ development: true });
  const nodes = [process.execPath, ...otherNodes()];
  const repository = snapshot();
  const tarball = run(repository, "npm", ["pack", "--pack-destination", scratch]).trim().split("\n").at(-1);
  const sources = { tarball: join(scratch, tarball), git: `git+${pathToFileURL(repository)}` };
  for (const [name, source] of Object.entries(sources)) {
    const project = install(name, source);
    for (const node of nodes) {
      checkLibrary(project, node);
      await checkServer(project, node);
      console.log(`ok: installed from ${name}, on Node ${run(project, node, ["--version"]).trim()}`);
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
