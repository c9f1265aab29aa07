/**
 * Joins the compiled modules into a few files. Node spends over a millisecond on each file that it loads.
 * Not with esbuild, which turns every top-level `const` into `var`: V8 then stops inlining them, and a message costs more.
 */

import { build } from "rolldown";

await build({
  input: {
    index: "dist/index.js",
    busway: "dist/cli/main.js",
    entrypoint: "dist/cli/entrypoint.js",
    "sqlite-worker": "dist/store/sqlite/worker/main.js",
  },
  platform: "node",
  external: (id, _importer, isResolved) => !isResolved && /^(?!\.|dist\/)/.test(id),
  output: { dir: "dist/bundle", format: "esm", sourcemap: true, comments: false },
  logLevel: "warn",
});
