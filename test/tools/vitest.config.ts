import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { PATIENCE } from "../support/suites.ts";

/** `npm run test:tools`: az and OpenTofu, which take seconds to start and need a network namespace. */
export default defineConfig({
  test: {
    ...PATIENCE,
    root: fileURLToPath(new URL("../..", import.meta.url)),
    include: ["test/tools/*.test.ts"],
    maxWorkers: 3,
    testTimeout: 900_000,
  },
});
