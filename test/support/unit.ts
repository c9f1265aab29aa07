import { afterAll, beforeAll, beforeEach } from "vitest";
import { LocalUnit } from "../../scripts/local-unit.js";

export { type LocalUnit, startHaproxy, type UnitNode, waitFor } from "../../scripts/local-unit.js";

/** One unit for the enclosing suite. Call the result inside tests. A test that fails prints what the nodes logged. */
export function useUnit(options = {}): () => LocalUnit {
  let unit: LocalUnit;
  let log: string[] = [];
  beforeAll(async () => {
    unit = await LocalUnit.start({ ...options, onLog: (line: string) => log.push(line.slice(0, 500)) });
  });
  beforeEach(({ onTestFailed }) => {
    log = [];
    onTestFailed(() => void process.stderr.write(`${log.slice(-150).join("\n")}\n`));
  });
  afterAll(() => unit?.destroy());
  return () => unit;
}
