import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe } from "vitest";

export const run = promisify(execFile);

/** A suite that needs these programs. Without one it says that it did not run, and in CI it fails. */
export function describeWithPrograms(programs: string[], title: string, body: () => void) {
  const missing = programs.filter((program) => spawnSync(program, ["--help"], { stdio: "ignore" }).error);
  if (missing.length > 0) {
    const notice = `The suite "${title}" DID NOT RUN: it needs ${missing.join(", ")}. Run \`.ci/run install\`.`;
    if (process.env.CI === "true") throw new Error(notice);
    process.stderr.write(`\n${notice}\n`);
  }
  describe.runIf(missing.length === 0)(title, body);
}

/** A folder that goes when the enclosing suite ends. The first call of the result makes it. */
export function useFolder() {
  let folder: string | undefined;
  afterAll(() => folder && rmSync(folder, { recursive: true, force: true }));
  return () => (folder ??= mkdtempSync(join(tmpdir(), "busway-deploy-")));
}

/** A server's process, which does not outlive this one. */
export function startProcess(command: string, args: string[], options: { env?: NodeJS.ProcessEnv; cwd?: string }) {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const exited = once(child, "close").then(([code]) => {
    process.off("exit", kill);
    return code;
  });
  const started = {
    log: "",
    exited,
    /** Gives the exit code. */
    end(signal: NodeJS.Signals) {
      child.kill(signal);
      return exited;
    },
  };
  child.stderr.on("data", (text) => {
    started.log += text;
  });
  return started;
}
