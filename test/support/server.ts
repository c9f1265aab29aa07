import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, inject, onTestFinished } from "vitest";
import { freePort } from "../../scripts/postgres.js";
import { type Busway, type BuswayOptions, startBusway } from "../../src/index.ts";

declare module "vitest" {
  interface ProvidedContext {
    /** A project that provides this runs its tests against that server, which must be in development mode. */
    connectionString?: string;
  }
}

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN = join(ROOT, "dist/bundle/busway.js");

export function portOf(connectionString: string) {
  return Number(/:(\d+)\/?;/.exec(connectionString)![1]);
}

/** Removed when the test ends. */
export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "busway-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A server in this process, in memory and on a free port. Called within a test, and stopped when the test ends. */
export async function startServer(options: BuswayOptions = {}) {
  const server = await startBusway(options);
  onTestFinished(() => server.stop());
  return server;
}

/** One server for all the tests of a file: its own, or the one that the project provides. Call it at the top. */
export function useServer() {
  let own: Busway | undefined;
  let connectionString = "";
  let offsetMs = 0;
  const url = (path: string) => `http://${/sb:\/\/([^/;]+)/.exec(connectionString)![1]}${path}`;
  const request = async (path: string, init?: RequestInit) => {
    const response = await fetch(url(path), init);
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response;
  };
  const useClock = async (init?: RequestInit) => {
    ({ offsetMs } = (await (await request("/$dev/clock", init)).json()) as { offsetMs: number });
  };

  beforeAll(async () => {
    const provided = inject("connectionString");
    own = provided === undefined ? await startBusway() : undefined;
    connectionString = provided ?? own!.connectionString;
    await useClock();
  });
  afterAll(() => own?.stop());

  return {
    get connectionString() {
      return connectionString;
    },
    get port() {
      return portOf(connectionString);
    },
    url,
    now: () => new Date(Date.now() + offsetMs),
    advanceClock: (advanceMs: number) => useClock({ method: "POST", body: JSON.stringify({ advanceMs }) }),
    caCertificate: async () => (await request("/$ca")).text(),
  };
}

export interface RunOptions {
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** What is run, before the arguments. By default, this Node with the built command line. */
  readonly command?: readonly string[];
}

/** A child process whose output is kept. It inherits none of the developer's own BUSWAY_ settings. */
export class Program {
  stdout = "";
  stderr = "";
  readonly child: ChildProcess;
  /** The exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;

  constructor(args: readonly string[], { env, cwd, command = [process.execPath, MAIN] }: RunOptions = {}) {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("BUSWAY_"));
    this.child = spawn(command[0]!, [...command.slice(1), ...args], {
      cwd,
      env: { ...Object.fromEntries(inherited), ...env },
    });
    this.child.stdout!.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.child.stderr!.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.exited = once(this.child, "close").then(([code]) => code);
  }

  /** Rejects, with what the program said, if it ends first. */
  async printed(pattern: RegExp) {
    while (!pattern.test(this.stdout)) {
      const ended = await Promise.race([
        once(this.child.stdout!, "data").then(() => false),
        this.exited.then(() => true),
      ]);
      if (ended && !pattern.test(this.stdout)) throw new Error(`It ended without printing ${pattern}:\n${this.stderr}`);
    }
  }

  end(signal: NodeJS.Signals) {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Runs `busway` to its end. Called within a test. */
export async function runBusway(args: readonly string[], options?: RunOptions) {
  const program = new Program(args, options);
  onTestFinished(() => void program.end("SIGKILL"));
  const code = await program.exited;
  return { code, stdout: program.stdout, stderr: program.stderr };
}

/** A real `busway serve`. Unless told otherwise it takes a free port, and has a directory of its own for its data. */
export class ServerProcess {
  program!: Program;
  port = 0;
  connectionString = "";
  /** Its working directory. */
  readonly directory = mkdtempSync(join(tmpdir(), "busway-"));
  readonly dataDirectory = join(this.directory, "busway-data");

  private constructor(
    private readonly options: RunOptions,
    private args: readonly string[],
  ) {}

  /** Called within a test, and disposed of when the test ends. */
  static async start(args: readonly string[] = [], options: RunOptions = {}) {
    const server = await ServerProcess.launch(args, options);
    onTestFinished(() => server.dispose());
    return server;
  }

  /** For hooks and scripts: the caller disposes of it. */
  static async launch(args: readonly string[] = [], options: RunOptions = {}) {
    const server = new ServerProcess(options, args);
    await server.restart().catch(async (error) => {
      await server.dispose();
      throw error;
    });
    return server;
  }

  url(path: string) {
    return `http://localhost:${this.port}${path}`;
  }

  /** Kills it if it still runs, and starts it on the same port and data, with the same arguments or new ones. */
  async restart(args = this.args) {
    await this.program?.end("SIGKILL");
    this.args = args;
    this.port ||= await freePort();
    const port = args.includes("--port") ? [] : ["--port", String(this.port)];
    const { command = [process.execPath, MAIN, "serve"], env, cwd = this.directory } = this.options;
    this.program = new Program([...port, ...args], { command, env, cwd });
    await this.program.printed(/is ready\.\n/);
    this.port = Number(/Ports: +(\d+)/.exec(this.program.stdout)![1]);
    const rootKey = args.includes("--root-key") ? args[args.indexOf("--root-key") + 1] : env?.BUSWAY_ROOT_KEY;
    const printed = /Endpoint=.*/.exec(this.program.stdout)?.[0] ?? "";
    this.connectionString = printed.replace("<your root key>", (placeholder) => rootKey ?? placeholder);
  }

  /** SIGKILL. */
  kill() {
    return this.program.end("SIGKILL");
  }

  /** Gives the exit code. */
  stop(signal: NodeJS.Signals = "SIGTERM") {
    return this.program.end(signal);
  }

  async dispose() {
    await this.kill();
    rmSync(this.directory, { recursive: true, force: true });
  }
}
