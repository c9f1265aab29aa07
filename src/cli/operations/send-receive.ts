import { type Command, Option } from "commander";
import { dropNotes, NONE_SENT, withReply } from "../../api/outcome-notes.ts";
import type { Message } from "../../api/types.ts";
import { LIMITS } from "../../model/limits.ts";
import { TIME } from "../../model/readers.ts";
import { parserOf, wholeNumber } from "../flags.ts";
import { EXIT_INCOMPLETE, type Invocation, runs } from "./connect.ts";
import { interruptible } from "./interruption.ts";
import {
  addPropertyFlags,
  addSourceFlags,
  type PropertyFlags,
  pathOf,
  propertiesOf,
  type SourceFlags,
} from "./message-flags.ts";
import { MessagePrinter } from "./message-printer.ts";
import { formatSpan, plural, remark } from "./output.ts";
import { duration, readInput } from "./parsers.ts";
import { reportSent } from "./sent.ts";

interface SendFlags extends PropertyFlags {
  readonly file?: string;
  readonly ttl?: number;
  readonly delay?: number;
  readonly at?: number;
  readonly count: number;
}

interface ReceiveFlags extends SourceFlags {
  readonly count: number;
  readonly wait: number;
  readonly session?: string;
}

const SENDS_AT_ONCE = 32;
const LONGEST_WAIT_MS = 30_000;
const many = wholeNumber(1, 1_000_000);

export function send(command: Command): void {
  command
    .argument("<entity>", "a queue or topic")
    .argument("[body]", "the body, as text")
    .option("-f, --file <file>", "take the body from a file, or with -, from standard input")
    .option("--ttl <duration>", "how long it lives", duration)
    .option("--delay <duration>", "schedule it for this much later", duration)
    .addOption(new Option("--at <time>", "schedule it for this time").argParser(parserOf(TIME)).conflicts("delay"))
    .option("-n, --count <count>", "send this many copies", many, 1);
  const examples = [
    `send orders '{"id":1}' --content-type application/json`,
    "send events hello --subject greeting -p region=eu -p total:=1500",
    "send orders --file photo.png --delay 10m",
  ];
  runs<SendFlags>(addPropertyFlags(command), examples, async ({ api, flags, args: [path = "", text] }) => {
    const { delay, count } = flags;
    const scheduledAtMs = delay === undefined ? flags.at : (await api.call("getServer", {})).nowMs + delay;
    const body = await bodyOf(text, flags.file);
    const messages = [{ ...propertiesOf(flags), ...body, timeToLiveMs: flags.ttl, scheduledAtMs }];
    const messageIds: string[] = [];
    let counts = NONE_SENT;
    const sendOne = async (): Promise<void> => {
      const reply = await api.call("send", { path }, { messages });
      messageIds.push(...reply.messageIds);
      counts = withReply(counts, reply);
    };
    await interruptible(async (stop) => {
      while (messageIds.length < count && !stop.aborted) {
        const length = Math.min(SENDS_AT_ONCE, count - messageIds.length);
        const sends = await Promise.allSettled(Array.from({ length }, sendOne));
        const failure = sends.find((result) => result.status === "rejected");
        if (failure === undefined) continue;
        if (messageIds.length > 0) remark([`Sent ${messageIds.length} of ${count}.`, ...dropNotes(counts)].join(" "));
        throw failure.reason;
      }
    });
    await reportSent(flags, path, counts, { messageIds }, messageIds.length < count);
    if (counts.duplicates > 0) remark("Without --message-id, each message gets a new id.");
  });
}

async function bodyOf(
  text: string | undefined,
  file: string | undefined,
): Promise<Pick<Message, "body" | "bodyEncoding">> {
  if (file === undefined && text !== undefined) return { body: text };
  if (file === undefined || text !== undefined) throw new Error("Give the body either as an argument or with --file.");
  return { body: (await readInput(file)).toString("base64"), bodyEncoding: "base64" };
}

export function receive(command: Command): void {
  addSourceFlags(command)
    .option("-n, --count <count>", "take up to this many", many, 1)
    .addOption(
      new Option("--wait <duration>", "give up when none comes for this long").argParser(duration).default(2000, "2s"),
    )
    .option("--session <id>", "take from this session, not from any that is free");
  const examples = ["receive orders", "receive events -s audit -n 100 --json", "receive orders --wait 5m"];
  runs<ReceiveFlags>(command, examples, async (invocation) => {
    const { flags } = invocation;
    const printer = new MessagePrinter(flags.json ? "array" : "table");
    const wasStopped = await interruptible((stop) => receiveInto(printer, invocation, stop).then(() => stop.aborted));
    await printer.end();
    if (wasStopped) return remark(`Stopped. Received ${plural(printer.count, "message")}.`);
    if (printer.count > 0) return;
    remark(flags.wait === 0 ? "There is no message." : `No message came in ${formatSpan(flags.wait)}.`);
    process.exitCode = EXIT_INCOMPLETE;
  });
}

async function receiveInto(
  printer: MessagePrinter,
  { api, flags, args }: Invocation<ReceiveFlags>,
  stop: AbortSignal,
): Promise<void> {
  const path = pathOf(args, flags);
  for (let deadlineMs = Date.now() + flags.wait; printer.count < flags.count && !stop.aborted; ) {
    const count = Math.min(flags.count - printer.count, LIMITS.messagesPerPeek);
    const waitMs = Math.min(Math.max(deadlineMs - Date.now(), 0), LONGEST_WAIT_MS);
    const { items, receipt } = await api
      .call("receive", { path }, { count, waitMs, sessionId: flags.session }, stop)
      .catch((error: unknown) => (stop.aborted ? { items: [], receipt: null } : Promise.reject(error)));
    if (receipt === null) {
      if (waitMs < LONGEST_WAIT_MS) break;
      continue;
    }
    // A message is removed only once it has been written out.
    await printer
      .add(items.map((message) => ({ ...message, state: "active", lock: null })))
      .catch(async (error: unknown) => {
        await api.call("settle", { path }, { receipt, outcome: "release" });
        throw error;
      });
    await api.call("settle", { path }, { receipt, outcome: "complete" });
    deadlineMs = Date.now() + flags.wait;
  }
}
