/** Runs the tests with Azure's tools and management SDKs where there is only loopback, so that none can reach Azure. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { installDotnet } from "../interop/runner/dotnet.js";
import { binOf, ensureBuilt, ensureInstalled, ROOT } from "./project.js";

// Installing needs the network.
ensureInstalled({ development: true });
ensureBuilt();
await installDotnet("interop/dotnet/ResourceManager/ResourceManager.csproj");

const asRoot = process.getuid?.() === 0 ? [] : ["--map-root-user"];
const withLoopback = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"];
const vitest = [process.execPath, binOf("vitest", "vitest"), "run", "--config", "test/tools/vitest.config.ts"];
const child = spawn("unshare", ["--net", ...asRoot, ...withLoopback, ...vitest, ...process.argv.slice(2)], {
  cwd: ROOT,
  stdio: "inherit",
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
const [code] = await once(child, "exit").catch((error) => {
  console.error(`These tests need Linux, with unshare and ip: ${error.message}`);
  return [1];
});
process.exitCode = code ?? 1;
