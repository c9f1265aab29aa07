import { execFile } from "node:child_process";
import { statSync } from "node:fs";
import { promisify } from "node:util";

const run = promisify(execFile);

/** Runs a program as the owner of a directory, who for PostgreSQL's is not always us. */
export function runAsOwnerOf(directory: string, program: string, args: readonly string[]) {
  const { uid, gid } = statSync(directory);
  return run(program, args, { cwd: "/", ...(uid === process.getuid?.() ? {} : { uid, gid }) });
}

/** At 0 a process can write to no file, as on a full disk. Unlike mounting a small disk, this needs no privilege. */
export function limitFileSize(directory: string, processId: number, bytes: 0 | "unlimited") {
  return runAsOwnerOf(directory, "prlimit", ["--pid", String(processId), `--fsize=${bytes}:`]);
}
