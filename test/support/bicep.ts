import { existsSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { describe } from "vitest";
import { temporaryDirectory } from "./server.ts";

/** Where `.ci/run install` puts Microsoft's compiler. */
const BICEP = join(homedir(), ".cache", "busway-bicep", "bicep");

/** Without the compiler the suite says that it did not run, and in CI it fails. */
export function describeWithBicep(title: string, body: () => void) {
  if (existsSync(BICEP)) return describe(title, body);
  const notice = `"${title}" DID NOT RUN: it needs the Bicep compiler, which \`.ci/run install\` installs.`;
  if (process.env.CI === "true") throw new Error(notice);
  console.error(notice);
  return describe.skip(title, body);
}

/** Variables under which `bicep` is the real compiler, with no network and no telemetry. Called within a test. */
export function withOfflineBicep() {
  const directory = temporaryDirectory();
  const script = `#!/bin/sh\nexec unshare --map-root-user --net '${BICEP}' "$@"\n`;
  writeFileSync(join(directory, "bicep"), script, { mode: 0o755 });
  return { PATH: directory + delimiter + process.env.PATH, DOTNET_CLI_TELEMETRY_OPTOUT: "1" };
}
