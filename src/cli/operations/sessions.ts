import { type Command, Option } from "commander";
import { bytesToJson } from "../../api/messages/message-json.ts";
import type { BodyOf } from "../../api/types.ts";
import { runs } from "./connect.ts";
import { addSourceFlags, pathOf, type SourceFlags } from "./message-flags.ts";
import {
  addYesFlag,
  type ConfirmFlags,
  confirm,
  escapeControls,
  formatTime,
  plural,
  remark,
  report,
  reportList,
} from "./output.ts";
import { allPages } from "./pages.ts";
import { readInput } from "./parsers.ts";

export function sessions(command: Command): void {
  addSourceFlags(command, { deadLetters: false }).option("--session <id>", "print this session's state instead");
  const examples = ["sessions orders", "sessions orders --session customer-7"];
  runs<SourceFlags & { session?: string }>(command, examples, async ({ api, flags, args }) => {
    const path = pathOf(args, flags);
    if (flags.session !== undefined) {
      const reply = await api.call("getSessionState", { path, sessionId: flags.session });
      if (reply.state === null && !flags.json) return remark("The session has no state.");
      return report(
        flags,
        reply,
        escapeControls(`${reply.state?.bodyEncoding === "base64" ? "base64:" : ""}${reply.state?.body}`),
      );
    }
    await reportList(
      flags,
      await allPages((page) => api.call("listSessions", { path, ...page })),
      {
        SESSION: (session) => session.sessionId,
        MESSAGES: (session) => session.messageCount,
        "STATE BYTES": (session) => session.stateBytes,
        "LOCKED UNTIL": ({ lock }) => lock && formatTime(lock.untilMs),
        HOLDER: ({ lock }) => lock?.holder,
        CONNECTION: ({ lock }) => lock?.connectionId,
      },
      "There are no sessions.",
    );
  });
}

interface ReleaseFlags extends SourceFlags, ConfirmFlags {
  readonly session: string;
  readonly clearState?: boolean;
  readonly setState?: string;
  readonly stateFile?: string;
  readonly deadLetter?: boolean;
  readonly because?: string;
}

export function release(command: Command): void {
  addYesFlag(addSourceFlags(command, { deadLetters: false }))
    .requiredOption("--session <id>", "the session to take from its holder")
    .addOption(new Option("--clear-state", "remove its state").conflicts(["setState", "stateFile"]))
    .addOption(new Option("--set-state <text>", "replace its state").conflicts("stateFile"))
    .option("--state-file <file>", "replace its state with a file's bytes; - is standard input")
    .option("--dead-letter", "dead-letter its active, locked and deferred messages")
    .option("--because <reason>", "the reason to give them");
  const examples = [
    "release orders --session customer-7 --clear-state",
    "release events -s audit --session customer-7 --dead-letter --because Poison",
  ];
  runs<ReleaseFlags>(command, examples, async ({ api, flags, args }) => {
    const { session: sessionId, deadLetter, because } = flags;
    if (because !== undefined && !deadLetter) throw new Error("--because is only for --dead-letter.");
    const path = pathOf(args, flags);
    const state = await stateOf(flags);
    const steps = [
      `Take the session '${sessionId}' of '${path}' from its holder`,
      state !== undefined && `${state === null ? "clear" : "replace"} its state`,
      deadLetter && "dead-letter its messages",
    ];
    await confirm(flags, `${steps.filter(Boolean).join(" and ")}?`);
    const released = await api.call(
      "releaseSession",
      { path, sessionId },
      { state, deadLetter, deadLetterReason: because },
    );
    const outcomes = [
      released.takenFrom === null ? "Nobody held the session." : `Took the session from ${released.takenFrom.holder}.`,
      state !== undefined && `${state === null ? "Cleared" : "Replaced"} its state.`,
      deadLetter && `Dead-lettered ${plural(released.deadLettered, "message")}.`,
    ];
    await report(flags, released, outcomes.filter(Boolean).join(" "));
  });
}

async function stateOf({ clearState, setState, stateFile }: ReleaseFlags): Promise<BodyOf<"releaseSession">["state"]> {
  if (clearState) return null;
  const given = stateFile === undefined ? setState : await readInput(stateFile);
  if (given === undefined) return undefined;
  return given.length === 0 ? null : bytesToJson(Buffer.from(given));
}
