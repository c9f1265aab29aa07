import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { PROGRAM, type UnitNode } from "../../scripts/local-unit.js";
import { ROOT } from "./server.ts";

/** The commit that was released as version 1. */
const VERSION_1 = "d04e396a0c4b2d1dda68df72b01e75df375eaa2f";

export const hasHistory = spawnSync("git", ["cat-file", "-e", VERSION_1], { cwd: ROOT }).status === 0;
if (!hasHistory) console.error("\nThe tests of upgrades WILL NOT RUN: this checkout lacks version 1's commit.\n");

/** Gives the path of its command line. The build is kept for the next run. */
export function buildVersion1() {
  const builds = join(tmpdir(), "busway-released");
  const directory = join(builds, VERSION_1);
  if (!existsSync(directory)) {
    mkdirSync(builds, { recursive: true });
    const scratch = mkdtempSync(join(builds, "building-"));
    execFileSync("tar", ["-x", "-C", scratch], {
      input: execFileSync("git", ["archive", VERSION_1], { cwd: ROOT, maxBuffer: 2 ** 28 }),
    });
    execFileSync(process.execPath, ["scripts/build.js"], { cwd: scratch, stdio: "pipe" });
    renameSync(scratch, directory);
  }
  return join(directory, "dist/bundle/busway.js");
}

/** Restarts a node on the present build, as an operator would. */
export async function upgrade(node: UnitNode) {
  expect(await node.stop()).toBe(0);
  node.program = PROGRAM;
  await node.start();
  await expect
    .poll(async () => (await fetch(`http://127.0.0.1:${node.port}/health`)).ok, { timeout: 30_000 })
    .toBe(true);
}
