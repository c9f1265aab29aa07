import { build, ensureBuilt } from "./project.js";

if (process.argv.includes("--if-stale")) ensureBuilt();
else build({ checkTypes: true });
