import type { TestProject } from "vitest/node";
import { LocalUnit } from "../../scripts/local-unit.js";

/** Gives a project's tests one scale unit in place of their embedded servers. */
export default async function setup(project: TestProject) {
  // These tests are not about failover, so a stall of a loaded machine must not cause one.
  const unit = await LocalUnit.start({ flags: ["--lease-ms", "15000"] });
  project.provide("connectionString", unit.connectionString);
  return () => unit.destroy();
}
