/** Runs real processes through `--faults N` faults. `--only embedded` or `--only unit` runs that share of them,
 * `--only site` the loss of a site, and `--only staged` the faults that strike alone. */

import { parseArgs } from "node:util";
import { become, binOf, ensureInstalled } from "./project.js";

const { values } = parseArgs({ options: { faults: { type: "string", default: "25" }, only: { type: "string" } } });
if (!/^[1-9]\d*$/.test(values.faults) || ![undefined, "embedded", "unit", "site", "staged"].includes(values.only)) {
  console.error("Usage: npm run chaos -- [--faults N] [--only embedded|unit|site|staged]");
  process.exit(2);
}
process.env.CHAOS_FAULTS = values.faults;
ensureInstalled({ development: true });
const filter = values.only === undefined ? [] : ["--testNamePattern", values.only];
await become(binOf("vitest", "vitest"), ["run", "--config", "test/faults/chaos/vitest.config.ts", ...filter]);
