/** Installs and builds what is missing. It needs nothing but Node and npm, so it works in a fresh clone. */

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

const BUILD_INPUTS = ["src", "console", "scripts"];
const BUILD_STAMP = join(ROOT, "dist", ".built");

const readJson = (path) => JSON.parse(readFileSync(join(ROOT, path), "utf8"));

/** Its output goes to standard error, so that standard output is the server's alone. */
function run(what, command, args, options = {}) {
  console.error(`${what}...`);
  const { status, error } = spawnSync(command, args, { cwd: ROOT, stdio: ["ignore", 2, 2], ...options });
  if (status !== 0) {
    console.error(`${what} failed${error ? `: ${error.message}` : "."}`);
    process.exit(status ?? 1);
  }
}

/** The path of a package's command, to be run by this same Node. */
export function binOf(packageName, command) {
  const directory = join("node_modules", packageName);
  return join(ROOT, directory, readJson(join(directory, "package.json")).bin[command]);
}

export function ensureInstalled({ development }) {
  const { packages } = readJson("package-lock.json");
  const wanted = { ...packages[""].dependencies, ...(development && packages[""].devDependencies) };
  const isInstalled = (name) => {
    const manifest = `node_modules/${name}/package.json`;
    return existsSync(join(ROOT, manifest)) && readJson(manifest).version === packages[`node_modules/${name}`].version;
  };
  if (Object.keys(wanted).every(isInstalled)) return;

  // No dependency needs its install script, so none can ask for a compiler. The last three undo what an outer
  // `npm install --global` or `npm pack --dry-run` leaves in the environment.
  const flags = "--include=dev --ignore-scripts --no-audit --no-fund --global=false --location=project --dry-run=false";
  run("Installing dependencies", `npm ci --loglevel=error ${flags}`, [], { shell: true });
}

function fingerprint() {
  const hash = createHash("sha256");
  const add = (path) => hash.update(path).update(readFileSync(join(ROOT, path)));
  const addDirectory = (directory) => {
    for (const entry of readdirSync(join(ROOT, directory), { withFileTypes: true })) {
      (entry.isDirectory() ? addDirectory : add)(join(directory, entry.name));
    }
  };
  for (const directory of BUILD_INPUTS) if (existsSync(join(ROOT, directory))) addDirectory(directory);
  add("tsconfig.json");
  add("package-lock.json");
  return hash.digest("hex");
}

export function build({ checkTypes }) {
  ensureInstalled({ development: true });
  const built = fingerprint();
  rmSync(join(ROOT, "dist"), { recursive: true, force: true });
  run("Building", process.execPath, [binOf("typescript", "tsc"), ...(checkTypes ? [] : ["--noCheck"])]);
  if (checkTypes) run("Checking the console", process.execPath, [binOf("typescript", "tsc"), "-p", "console"]);
  run("Bundling", process.execPath, ["scripts/bundle.js"]);
  run("Bundling the console", process.execPath, ["scripts/bundle-console.js"]);
  chmodSync(join(ROOT, readJson("package.json").bin.busway), 0o755);
  writeFileSync(BUILD_STAMP, built);
}

export function ensureBuilt() {
  if (!existsSync(BUILD_STAMP) || readFileSync(BUILD_STAMP, "utf8") !== fingerprint()) build({ checkTypes: false });
}

/** Runs a program in this process, so that signals and the exit code need no forwarding. */
export async function become(path, args) {
  process.argv = [process.execPath, path, ...args];
  await import(pathToFileURL(path).href);
}
