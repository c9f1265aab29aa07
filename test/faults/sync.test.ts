/** Killing a process does not test a power cut. Watching its system calls does. */

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect, receive } from "../cluster/clients.ts";
import { MAIN, ServerProcess, temporaryDirectory } from "../support/server.ts";

const COUNT = 25;
/** The start of an AMQP disposition, as strace prints it. */
const DISPOSITION = String.raw`\0S\25\3`;

const hasStrace = spawnSync("strace", ["-o", "/dev/null", "true"]).status === 0;
if (!hasStrace) {
  const notice = "The test that acknowledgements wait for a sync DID NOT RUN: strace is missing or may not trace.";
  if (process.env.CI === "true") throw new Error(notice);
  process.stderr.write(`\n${"!".repeat(100)}\n${notice}\n${"!".repeat(100)}\n`);
}

interface Call {
  readonly text: string;
  readonly began: number;
  ended: number;
}

/** A call that another thread interrupts is printed in two halves. */
function callsIn(trace: string) {
  const calls: Call[] = [];
  const unfinished = new Map<string, Call>();
  for (const [index, line] of trace.split("\n").entries()) {
    const [thread = ""] = line.split(" ", 1);
    const start = unfinished.get(thread);
    const call = { text: (start?.text ?? "") + line, began: start?.began ?? index, ended: index };
    unfinished.delete(thread);
    if (line.endsWith("<unfinished ...>")) unfinished.set(thread, call);
    else calls.push(call);
  }
  return calls;
}

const isRead = ({ text }: Call) => /^\d+ +read\(\d+<socket:/.test(text);
const isAcknowledgement = ({ text }: Call) => /^\d+ +writev?\(\d+<socket:/.test(text) && text.includes(DISPOSITION);
const isLogWrite = ({ text }: Call) => /^\d+ +pwrite64\(\d+<[^>]*messaging\.db-wal>/.test(text);
const isLogSync = ({ text }: Call) => /^\d+ +f(data)?sync\(\d+<[^>]*messaging\.db-wal>.* = 0$/.test(text);

/** Whether a write and then a whole sync lie between a request and the next acknowledgement. */
function waitedForSync(calls: Call[], request: Call, holds: (write: Call) => boolean) {
  const next = (previous: Call | undefined, matches: (call: Call) => boolean) =>
    previous && calls.find((call) => call.began > previous.ended && matches(call));
  const sync = next(
    next(request, (call) => isLogWrite(call) && holds(call)),
    isLogSync,
  );
  return sync !== undefined && sync.ended < next(request, isAcknowledgement)!.began;
}

test.runIf(hasStrace)("an embedded server acknowledges each send and completion after a sync of its own", async () => {
  const file = join(temporaryDirectory(), "trace");
  // With -D the server stays our own child, so ending it ends the trace too.
  const strace = [
    "strace",
    "-D",
    "-f",
    "-y",
    "-s",
    "70000",
    "-o",
    file,
    "-e",
    "read,write,writev,pwrite64,fsync,fdatasync",
  ];
  const server = await ServerProcess.start([], { command: [...strace, process.execPath, MAIN, "serve"] });
  const request = { method: "PUT", headers: { "Content-Type": "application/json" }, body: '{"kind":"queue"}' };
  expect((await fetch(server.url("/$api/entities/orders"), request)).ok).toBe(true);
  const client = connect(server);
  const [sender, receiver] = [client.createSender("orders"), client.createReceiver("orders")];
  const bodies = Array.from({ length: COUNT }, (_, index) => `order-${index}-of-the-trace`);

  for (const body of bodies) await sender.sendMessages({ body });
  for (const message of await receive(receiver, COUNT)) await receiver.completeMessage(message);
  await client.close();
  await server.stop();

  const calls = callsIn(readFileSync(file, "latin1"));
  const sends = bodies.map((body) => calls.find((call) => isRead(call) && call.text.includes(body))!);
  const completions = calls.filter((call) => isRead(call) && call.text.includes(DISPOSITION)).slice(-COUNT);
  const all = Array(COUNT).fill(true);
  expect(calls.filter((call) => call.began > sends[0]!.ended && isLogSync(call)).length).toBeGreaterThanOrEqual(
    2 * COUNT,
  );
  expect(sends.map((send, index) => waitedForSync(calls, send, ({ text }) => text.includes(bodies[index]!)))).toEqual(
    all,
  );
  expect(completions.map((completion) => waitedForSync(calls, completion, () => true))).toEqual(all);
});
