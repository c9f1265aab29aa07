/** Joins the compiled modules into a few files. Node spends over a millisecond on each file that it loads. */

import { buildSync } from "esbuild";

buildSync({
  entryPoints: {
    index: "dist/index.js",
    busway: "dist/cli/main.js",
    entrypoint: "dist/cli/entrypoint.js",
    "sqlite-worker": "dist/store/sqlite/worker/main.js",
  },
  outdir: "dist/bundle",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  packages: "external",
  sourcemap: true,
  logLevel: "warning",
});
