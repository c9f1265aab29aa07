import { become, binOf, ensureInstalled } from "./project.js";

ensureInstalled({ development: true });
await become(binOf("vitest", "vitest"), ["run", ...process.argv.slice(2)]);
