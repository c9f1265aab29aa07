import type { TestProject } from "vitest/node";
import { LocalUnit } from "../../scripts/local-unit.js";
import { ensureBuilt } from "../../scripts/project.js";

/** Gives a project's tests one scale unit in place of their embedded servers. */
export default async function setup(project: TestProject) {
  // A project's setup runs before the root's, which would otherwise replace dist/ under the running nodes.
  ensureBuilt();
  // These tests are not about failover, so a stall of a loaded machine must not cause one.
  const unit = await LocalUnit.start({ flags: ["--lease-ms", "15000"] });
  project.provide("connectionString", unit.connectionString);
  return () => unit.destroy();
}
