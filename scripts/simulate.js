/** Runs the simulation outside the test runner, bundled with the source that it drives. */

import { join } from "node:path";
import { become, ensureInstalled, ROOT } from "./project.js";

ensureInstalled({ development: true });
const { buildSync } = await import("esbuild");
const outfile = join(ROOT, "node_modules/.cache/busway/simulate.mjs");
buildSync({
  entryPoints: [join(ROOT, "test/faults/simulation/main.ts")],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
  sourcemap: true,
});
// Faults make many errors, and their stacks are costly, so only the replay of one seed has them.
if (process.argv.includes("--seed")) process.setSourceMapsEnabled(true);
else Error.stackTraceLimit = 0;
await become(outfile, process.argv.slice(2));
