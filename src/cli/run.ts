import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { type Logger, silentLogger } from "../base/logger.ts";
import { plaintextConnectionString } from "../server/connection-string.ts";
import { loadConfig } from "../server/load-config.ts";
import { startServer } from "../server/server.ts";
import { parametersOption, warn } from "./flags.ts";

interface RunFlags {
  readonly config?: string;
  readonly parameters?: readonly string[];
  readonly acceptAnyKey?: boolean;
}

const EXAMPLES = `
The command gets BUSWAY_CONNECTION_STRING, BUSWAY_URL for HTTP, and BUSWAY_CA_FILE, the certificate to trust for TLS.

Examples:
  busway run --config Config.json -- dotnet test
  busway run -- pytest -n 4`;

/** As a shell reports them. */
const EXIT = { cannotRun: 126, notFound: 127, signalBase: 128 };
const PASSED_ON = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function define(command: Command): void {
  command
    .usage("[options] -- <command> [arguments...]")
    .argument("<command...>", "the program to run, with its arguments")
    .option("--config <file>", "the entities to start with, as for serve")
    .addOption(parametersOption())
    .option("--accept-any-key", "admit any key for RootManageSharedAccessKey, as the emulator does")
    .passThroughOptions()
    .addHelpText("after", EXAMPLES)
    .action(async (words: string[], flags: RunFlags) => {
      process.exitCode = await runBesideServer(words, flags);
    });
}

async function runBesideServer(words: readonly string[], flags: RunFlags): Promise<number> {
  const server = await startServer({
    storage: { kind: "memory" },
    host: "localhost",
    ports: [{ port: 0, optional: false }],
    development: "on",
    acceptAnyKey: flags.acceptAnyKey,
    logger: ERRORS_ONLY,
    config: await loadConfig(flags, warn),
  });
  const [certificate, directory] = [await server.authority.certificate(), await mkdtemp(join(tmpdir(), "busway-run-"))];
  try {
    const authority = `localhost:${server.ports[0]}`;
    const caFile = join(directory, "ca.pem");
    await writeFile(caFile, certificate);
    return await runToEnd(words, {
      BUSWAY_CONNECTION_STRING: plaintextConnectionString(authority),
      BUSWAY_URL: `http://${authority}`,
      BUSWAY_CA_FILE: caFile,
    });
  } finally {
    await Promise.all([server.stop(), rm(directory, { recursive: true, force: true })]);
  }
}

/** The output is the command's. The server speaks only of its own failures. */
const ERRORS_ONLY: Logger = {
  ...silentLogger,
  error: (fields, message) => console.error(`busway: ${message}`, fields),
};

/** A signal goes to the command, and the server stays up while that cleans up. */
async function runToEnd([program = "", ...args]: readonly string[], variables: NodeJS.ProcessEnv): Promise<number> {
  const child = spawn(program, args, { stdio: "inherit", env: { ...process.env, ...variables } });
  for (const signal of PASSED_ON) {
    // A terminal has sent its Ctrl-C to the command too, and many take a second as "do not clean up".
    process.on(signal, () => (signal === "SIGINT" && process.stdin.isTTY) || child.kill(signal));
  }
  try {
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return code ?? EXIT.signalBase + constants.signals[signal];
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason =
      code === "ENOENT" ? "there is no such program" : code === "EACCES" ? "it is not executable" : message;
    process.stderr.write(`error: Cannot run '${program}': ${reason}.\n`);
    return code === "ENOENT" ? EXIT.notFound : EXIT.cannotRun;
  }
}
