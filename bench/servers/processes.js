/** Starting servers and reading what they use. Linux only, since the figures come from /proc. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const MICROS_PER_TICK = 10_000;
const children = new Set();
const folders = new Set();

process.once("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
process.once("SIGINT", () => process.exit(130));
process.once("SIGTERM", () => process.exit(143));

/** Peers are installed here, once. */
export const PEER_CACHE = process.env.BENCH_PEERS ?? join(tmpdir(), "busway-bench-peers");

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "busway-bench-"));
  folders.add(folder);
  return folder;
}

export function removeFolder(folder) {
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

export function launch(program, parameters, options = {}) {
  const child = spawn(program, parameters, { stdio: ["ignore", "pipe", "pipe"], ...options });
  child.log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => {
      child.log = (child.log + data).slice(-8000);
    });
  }
  children.add(child);
  child.once("exit", () => children.delete(child));
  return child;
}

export async function stop(child, signal = "SIGTERM") {
  if (!children.has(child)) return;
  child.kill(signal);
  await once(child, "exit");
}

export function isListening(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

export async function waitUntil(child, isReady, deadlineMs = 900_000) {
  const startedAtMs = Date.now();
  while (!(await isReady())) {
    if (!children.has(child) || Date.now() - startedAtMs > deadlineMs)
      throw new Error(`A server failed:\n${child.log}`);
    await sleep(10);
  }
}

/** User and system time of a process, all of its threads and all of its descendants. */
export function cpuMicros(pid) {
  return orZeroIfEnded(() => {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
    const ofEndedChildren = (Number(fields[13]) + Number(fields[14])) * MICROS_PER_TICK;
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
    return children.reduce((sum, child) => sum + cpuMicros(child), ofEndedChildren + ownMicros(pid, fields));
  });
}

/** Ticks are too coarse for a short round. The scheduler counts nanoseconds, but forgets the threads that have ended. */
function ownMicros(pid, fields) {
  const nanosOf = (thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  const nanos = readdirSync(`/proc/${pid}/task`).reduce((sum, each) => sum + orZeroIfEnded(() => nanosOf(each)), 0);
  return Math.max(nanos / 1000, (Number(fields[11]) + Number(fields[12])) * MICROS_PER_TICK);
}

/** A child that has just ended is counted in its parent. */
function orZeroIfEnded(read) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return 0;
    throw error;
  }
}

/** Resident memory now, or with "VmHWM" the most that it has been. */
export function memoryMiB(pid, field = "VmRSS") {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
}

export function folderMiB(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map(
    (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0,
  );
  return sizes.reduce((sum, size) => sum + size, 0) / 2 ** 20;
}
