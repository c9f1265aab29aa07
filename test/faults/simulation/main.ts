/** `npm run simulate -- [--seeds N] [--from N]` runs many seeds, and `--seed N` prints all that happens in one. */

import { setImmediate } from "node:timers/promises";
import { parseArgs } from "node:util";
import { formatOperation } from "../checker/history.ts";
import { Tally } from "../checker/tally.ts";
import { findingsOf, type Run, simulate } from "./simulate.ts";

const { values } = parseArgs({
  options: {
    seeds: { type: "string", default: "1000" },
    from: { type: "string", default: "1" },
    seed: { type: "string" },
  },
});
const [first, count] =
  values.seed === undefined ? [Number(values.from), Number(values.seeds)] : [Number(values.seed), 1];
if (!Number.isInteger(first) || !Number.isInteger(count) || count < 1) {
  console.error("--seeds, --from and --seed each take a whole number.");
  process.exit(2);
}

function printStory({ log, history }: Run) {
  const operations = history.operations.map((each) => ({
    atMs: each.kind === "deliver" ? each.endMs : each.startMs,
    line: formatOperation(each),
  }));
  for (const { atMs, line } of [...log, ...operations].sort((a, b) => a.atMs - b.atMs))
    console.log(atMs.toFixed(1), line);
}

async function findingsFor(seed: number) {
  const run = await simulate(seed);
  tally.add(run.faults, run.history);
  if (values.seed !== undefined) printStory(run);
  return findingsOf(run);
}

const tally = new Tally();
let failures = 0;
for (let seed = first; seed < first + count; seed++) {
  const findings = await findingsFor(seed).catch((error: Error) => [String(error.stack)]);
  if (findings.length > 0) {
    failures++;
    console.log(`Seed ${seed} FAILED. Replay it with: npm run simulate -- --seed ${seed}`);
    for (const finding of findings.slice(0, 3)) console.log(`  ${finding}`);
  }
  if ((seed - first + 1) % 1_000 === 0) console.log(`${seed - first + 1} seeds run, ${failures} failed`);
  await setImmediate();
}
const cpuMs = (process.cpuUsage().user + process.cpuUsage().system) / 1000;
console.log(`${tally}\n${count} seeds, ${failures} failed, ${Math.round(cpuMs / count)} ms of CPU each`);
process.exitCode = failures === 0 ? 0 : 1;
