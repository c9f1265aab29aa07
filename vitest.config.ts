import { defineConfig } from "vitest/config";
import { PATIENCE, SLOW_FILES } from "./test/support/suites.ts";

export default defineConfig({
  test: {
    ...PATIENCE,
    name: "main",
    include: ["test/**/*.test.ts"],
    exclude: ["test/cluster/long/**", "test/tools/**", ...SLOW_FILES],
    globalSetup: "test/support/global-setup.ts",
    maxWorkers: 2,
    // Loading the server and the SDK afresh for every file would cost more than most files do.
    isolate: false,
  },
});
