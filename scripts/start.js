import { join } from "node:path";
import { become, ensureBuilt, ensureInstalled, ROOT } from "./project.js";

ensureInstalled({ development: false });
ensureBuilt();
await become(join(ROOT, "dist/bundle/busway.js"), ["serve", ...process.argv.slice(2)]);
