import type { Command } from "commander";
import { pino } from "pino";
import { exitTimingOf } from "../server/client-exit.ts";
import { loadConfig } from "../server/load-config.ts";
import type { ServerOptions } from "../server/options.ts";
import { startServer } from "../server/server.ts";
import { strayVariableWarnings } from "./environment.ts";
import { stopRequested, warn } from "./flags.ts";
import { keepHeapHeadroom } from "./heap-headroom.ts";
import { addServeFlags, idleFlagWarnings, type ServeFlags, serverOptionsOf } from "./serve-flags.ts";
import { startupLines } from "./startup-lines.ts";
import { limitYoungGeneration } from "./young-generation.ts";

/** Orchestrators kill after 30 seconds. Nothing is lost either way: what is not committed was not acknowledged. */
const STOP_DEADLINE_MS = 25_000;
/** What is left of that after a gateway's default notice and grace. Longer ones put the deadline off. */
const LAST_STEPS_MS = 12_000;

const STOPPED = "Busway has stopped.\n";

const EXAMPLES = `
Examples:
  busway serve                                   a development server, with its data in ./busway-data
  busway serve --in-memory --config Config.json  in place of Microsoft's emulator
  BUSWAY_ROOT_KEY=... busway serve --host 0.0.0.0 --hostname bus.example.com
  BUSWAY_ROOT_KEY=... busway serve --store postgres://db/busway --role gateway`;

export function define(command: Command): void {
  addServeFlags(command)
    .addHelpText("after", EXAMPLES)
    .action(() => serve(command));
}

/** Runs a server until the process is told to stop. */
export async function serve(
  command: Command,
  overrides: Partial<ServerOptions> = {},
  lastLines: readonly string[] = [],
): Promise<void> {
  const flags = command.opts<ServeFlags>();
  for (const warning of [...strayVariableWarnings(command), ...idleFlagWarnings(flags)]) warn(warning);
  const settings = { ...serverOptionsOf(flags), ...overrides };
  // A reader of our output that goes away is no reason to stop serving.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  const logger = pino(
    {
      level: flags.logLevel,
      base: flags.nodeId === undefined ? null : { node: flags.nodeId },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level: string): object => ({ level }) },
    },
    process.stderr,
  );
  const config = await loadConfig(flags, warn);

  const waiting = new AbortController();
  let stop: Promise<void> | undefined;
  const onStandby = (ports: readonly number[]): AbortSignal => {
    stop = stopRequested().then(() => waiting.abort());
    process.stdout.write(`Busway waits for its standby to be promoted. Ports: ${ports.join(", ")}.\n`);
    return waiting.signal;
  };
  const options = { ...settings, logger, config, onStandby };
  const server = await startServer(options).catch((error: unknown) => {
    if (waiting.signal.aborted && error === waiting.signal.reason) return null;
    throw error;
  });
  if (server === null) return void process.stdout.write(STOPPED);
  stop ??= stopRequested();
  keepHeapHeadroom(() => server.broker?.cachedBytes ?? 0);
  limitYoungGeneration();
  process.stdout.write(`${[...startupLines(options, server), ...lastLines].join("\n")}\n`);

  await stop;
  const { noticeMs, graceMs } = exitTimingOf(options);
  const deadlineMs = Math.max(STOP_DEADLINE_MS, noticeMs + graceMs + LAST_STEPS_MS);
  setTimeout(() => {
    logger.error({ deadlineMs }, "gave up waiting for a clean stop");
    process.exit(1);
  }, deadlineMs).unref();
  await server.stop();
  process.stdout.write(STOPPED);
}
