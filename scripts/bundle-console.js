/** Builds the web console into dist/console. */

import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const { metafile } = buildSync({
  entryPoints: ["console/main.tsx", "console/main.css", "console/oidc.ts"],
  // Only a server that signs people in makes browsers load this.
  external: ["/$console/oidc.js"],
  outdir: "dist/console",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox125", "safari17.5"],
  metafile: true,
  logLevel: "warning",
});
for (const file of ["index.html", "icon.svg"]) copyFileSync(`console/${file}`, `dist/console/${file}`);

// The console's script holds copies of its libraries, so their licences travel with it.
const libraries = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
);
const licences = [...new Set(libraries)].map((directory) => {
  const file = readdirSync(directory).find((name) => /^licen[cs]e/i.test(name));
  return `${directory.replace(/.*node_modules\//, "")}\n\n${readFileSync(`${directory}/${file}`, "utf8")}`;
});
writeFileSync("dist/console/licences.txt", licences.join("\n\n"));
