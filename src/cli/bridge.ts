import { setTimeout } from "node:timers/promises";
import type { Command } from "commander";
import { parseConnectionString } from "../auth/connection-string.ts";
import { Bridge, type BridgeEnd, type BridgeReport, type EntityReport } from "../bridge/bridge.ts";
import { parseChoice } from "../bridge/entities.ts";
import { saysThrottled } from "../bridge/refusals.ts";
import { VERSION } from "../server/version.ts";
import { AdminClient } from "./admin-client.ts";
import { printJson, stopRequested, wholeUnits } from "./flags.ts";
import { EXIT_INCOMPLETE } from "./operations/connect.ts";
import { escapeControls, formatTable, plural, print, remark } from "./operations/output.ts";
import { ProgressLine } from "./operations/progress.ts";

interface BridgeFlags {
  readonly from: string;
  readonly to: string;
  readonly once?: boolean;
  readonly asActive?: boolean;
  readonly allowDuplicateDetection?: boolean;
  readonly keepSourceSettings?: boolean;
  readonly patienceSeconds: number;
  readonly json?: boolean;
}

const TERMINAL_PROGRESS_MS = 200;
const LOGGED_PROGRESS_MS = 2_000;
const THROTTLED_MS = 2_000;

const EXAMPLES = `
Examples:
  busway bridge --from "$AZURE" --to "$BUSWAY" --once        all that waits now
  busway bridge --from "$AZURE" --to "$BUSWAY" orders events  these two, until it is stopped
  busway bridge --from "$BUSWAY" --to "$AZURE" --once events/Subscriptions/audit=audit-backlog`;

export function define(command: Command): void {
  command
    .argument("[entity...]", "a queue, topic or subscription, or NAME=NAME_AT_TARGET (default: all)")
    .requiredOption("--from <connection-string>", "the source, with a key that has Manage")
    .requiredOption("--to <connection-string>", "the target, with a key that has Manage")
    .option("--once", "end when the source is empty")
    .option("--as-active", "to a target that is not Busway: move deferred messages and dead letters as active ones")
    .option("--allow-duplicate-detection", "to a target that is not Busway: let it drop messages whose ids repeat")
    .option(
      "--keep-source-settings",
      "do not raise MaxDeliveryCount at the source, though a kill may then make dead letters",
    )
    .option(
      "--patience-seconds <time>",
      "how long to wait for a server or a lock",
      wholeUnits("seconds", 1, 86_400),
      120,
    )
    .option("--json", "print JSON, for scripts")
    .addHelpText("after", EXAMPLES)
    .action(run);
}

async function run(entities: readonly string[], flags: BridgeFlags): Promise<void> {
  const stopping = new AbortController();
  void stopRequested().then(() => stopping.abort());
  const line = new ProgressLine();
  const bridge = new Bridge({
    source: endOf("--from", flags.from, stopping.signal),
    target: endOf("--to", flags.to, stopping.signal),
    choices: entities.map(parseChoice),
    once: flags.once === true,
    asActive: flags.asActive === true,
    allowsDuplicateDetection: flags.allowDuplicateDetection === true,
    keepsSourceSettings: flags.keepSourceSettings === true,
    patienceMs: flags.patienceSeconds * 1000,
    version: VERSION,
    stop: stopping.signal,
    say(text) {
      line.erase();
      remark(text);
    },
  });
  let loggedCount = 0;
  const showProgress = (): void => {
    const { moved, expected } = bridge.progress;
    const text = `${moved.toLocaleString("en-US")} of about ${plural(expected, "message")} moved`;
    if (process.stderr.isTTY) line.draw(text);
    else if (moved !== loggedCount) remark(text);
    loggedCount = moved;
  };
  const timer = setInterval(showProgress, process.stderr.isTTY ? TERMINAL_PROGRESS_MS : LOGGED_PROGRESS_MS);
  const report = await bridge
    .run()
    .catch((error: Error) => Promise.reject(new Error(escapeControls(error.message))))
    .finally(() => {
      clearInterval(timer);
      line.erase();
    });
  if (flags.json) printJson(report);
  else await print(describe(report));
  const isLeft = ({ atSource, problems }: EntityReport): boolean =>
    problems.length > 0 || (flags.once === true && atSource !== 0);
  if (report.entities.some(isLeft)) process.exitCode = EXIT_INCOMPLETE;
}

/** An error says which of the two servers it is about. */
function endOf(flag: string, connectionString: string, stop: AbortSignal): BridgeEnd {
  const blame = (error: unknown): never => {
    throw new Error(`${flag}: ${(error as Error).message}`);
  };
  // The client waits between its own attempts, but a large batch can throttle a namespace for longer than they last.
  const patiently = <T>(ask: () => Promise<T>): Promise<T> =>
    ask().catch((error: Error) => (saysThrottled(error) && !stop.aborted ? patiently(ask) : blame(error)));
  try {
    const access = parseConnectionString(connectionString);
    const client = new AdminClient(access);
    const administration: BridgeEnd["administration"] = {
      list: (path) => patiently(() => client.list(path)),
      find: (path) => patiently(() => client.find(path)),
      update: (...request) => patiently(() => client.update(...request).catch(pauseIfThrottled)),
    };
    return { access, administration };
  } catch (error) {
    return blame(error);
  }
}

/** The client does not wait after a change that was refused. */
async function pauseIfThrottled(error: Error): Promise<never> {
  if (saysThrottled(error)) await setTimeout(THROTTLED_MS);
  throw error;
}

function describe({ entities }: BridgeReport): string {
  const table = formatTable(entities, {
    ENTITY: ({ from, to }) => (from === to ? from : `${from}=${to}`),
    ACTIVE: ({ moved }) => moved.active,
    SCHEDULED: ({ moved }) => moved.scheduled,
    DEFERRED: ({ moved }) => moved.deferred,
    DEAD: ({ moved }) => moved.deadLetters,
    STATES: ({ moved }) => moved.sessionStates,
    "AT SOURCE": ({ atSource }) => atSource,
    "AT TARGET": ({ atTarget }) => atTarget,
  });
  const sum = (count: (entity: EntityReport) => number | null): number =>
    entities.reduce((total, entity) => total + (count(entity) ?? Number.NaN), 0);
  const moved = sum(({ moved }) => moved.active + moved.scheduled + moved.deferred + moved.deadLetters);
  const [already, doubtful] = [sum((each) => each.alreadyThere), sum((each) => each.mayBeDoubled)];
  const [left, arrived] = [sum((each) => each.atSource), sum((each) => each.atTarget ?? 0)];
  const sentences = [
    `Moved ${plural(moved, "message")}.`,
    already > 0 && `The target already had ${already} of them, and did not store those again.`,
    doubtful > 0 && `${plural(doubtful, "message")} may have arrived twice.`,
    Number.isNaN(left) ? "What is left is not known." : `The source has ${left} left, and the target has ${arrived}.`,
  ];
  return `${table}${sentences.filter(Boolean).join(" ")}\n`;
}
