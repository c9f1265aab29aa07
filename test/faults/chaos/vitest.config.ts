import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

/** `npm run chaos`. A run lasts as long as its faults do. */
export default defineConfig({
  test: {
    root: fileURLToPath(new URL("../../..", import.meta.url)),
    include: ["test/faults/chaos/*.chaos.ts"],
    globalSetup: "test/support/global-setup.ts",
    testTimeout: 300_000 + 10_000 * Number(process.env.CHAOS_FAULTS),
    maxWorkers: 1,
    hookTimeout: 60_000,
    disableConsoleIntercept: true,
  },
});
