import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export const SLOW_FILES = [
  "test/console/console.test.ts",
  "test/faults/simulation.test.ts",
  "test/store/carrying-data.test.ts",
];

export const PATIENCE = {
  testTimeout: 60_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 20_000, interval: 25 } },
};

/** `npm run test:slow`: what would take `npm test` past five minutes. */
export default defineConfig({
  test: {
    ...PATIENCE,
    root: fileURLToPath(new URL("..", import.meta.url)),
    include: SLOW_FILES,
    globalSetup: "test/support/global-setup.ts",
    maxWorkers: 2,
  },
});
