import assert from "node:assert/strict";
import { type Logger, silentLogger } from "./base/logger.ts";
import { nearest } from "./base/nearest.ts";
import { createThrowaway, injectFault, requireFaults } from "./gateway/operations/test-controls.ts";
import { ownAttempt } from "./model/audit.ts";
import { DEFAULT_NAMESPACE } from "./model/definitions.ts";
import type { Fault } from "./model/fault.ts";
import { DEVELOPMENT_KEY, ROOT_KEY_NAME } from "./model/keys.ts";
import { plaintextConnectionString } from "./server/connection-string.ts";
import { loadConfig } from "./server/load-config.ts";
import { startServer } from "./server/server.ts";

export type { Fault, Logger };

export interface BuswayOptions {
  /** By default, a free one. */
  readonly port?: number;
  /** The path of a `Config.json` in the format of Microsoft's emulator, or of a template. */
  readonly config?: string;
  /** For a template: each is a parameter file or `name=value`. */
  readonly parameters?: readonly string[];
  /** A directory to keep data in. By default nothing is kept. */
  readonly data?: string;
  /** Admits any key for `RootManageSharedAccessKey`, as Microsoft's emulator does. By default keys are checked. */
  readonly acceptAnyKey?: boolean;
  /** A pino logger fits. By default nothing is logged. */
  readonly logger?: Logger;
}

const OPTION_NAMES: readonly string[] = ["port", "config", "parameters", "data", "acceptAnyKey", "logger"];

/** Each acts on one namespace. */
export interface FaultControls {
  /** Refuses the next send as server-busy, loses the next lock that is used, or drops connections now. */
  injectFault(fault: Fault): Promise<void>;
  clearFaults(): Promise<void>;
}

export interface BuswayNamespace extends FaultControls {
  readonly name: string;
  readonly connectionString: string;
  /** The time as this namespace's messages and locks see it. */
  now(): Date;
  /** As the server's `advanceClock`, for this namespace alone. */
  advanceClock(milliseconds: number): Promise<void>;
  /** Deletes the namespace with its entities and messages. */
  delete(): Promise<void>;
}

export interface NamespaceOptions {
  /** By default, a random one. */
  readonly name?: string;
  /** It starts with the entities and keys that `config` gives the default namespace. By default it is empty. */
  readonly fromConfig?: boolean;
}

export interface Busway extends FaultControls {
  /** Serves messaging and administration. */
  readonly connectionString: string;
  readonly port: number;
  /** The time as messages and locks see it, but for those of a namespace that has been advanced by itself. */
  now(): Date;
  /** Moves all namespaces forward. Locks, times to live and schedules that fall due have done so when it resolves. */
  advanceClock(milliseconds: number): Promise<void>;
  /** A namespace that shares nothing with the others. */
  createNamespace(nameOrOptions?: string | NamespaceOptions): Promise<BuswayNamespace>;
  /** What a client must trust to use TLS, as PEM. */
  caCertificate(): Promise<string>;
  stop(): Promise<void>;
}

function warn(warning: string): void {
  process.emitWarning(warning, "BuswayWarning");
}

function warnOfStrays(caller: string, options: object, known: readonly string[]): void {
  for (const name of Object.keys(options).filter((each) => !known.includes(each))) {
    warn(`${caller} has no option '${name}', and ignores it. Did you mean '${nearest(name, known)}'?`);
  }
}

/** Starts a server in this process, on loopback and in development mode. It is ready when the promise resolves. */
export async function startBusway(options: BuswayOptions = {}): Promise<Busway> {
  const { logger = silentLogger } = options;
  warnOfStrays("startBusway", options, OPTION_NAMES);
  const server = await startServer({
    storage: options.data === undefined ? { kind: "memory" } : { kind: "directory", path: options.data },
    host: "localhost",
    ports: [{ port: options.port ?? 0, optional: false }],
    development: "on",
    acceptAnyKey: options.acceptAnyKey,
    logger,
    config: await loadConfig(options, warn),
  });
  const [port = 0] = server.ports;
  const { catalog, runtime, controls } = server;
  assert(controls !== null, "only a broker has none");
  const faultsOf = (namespace: string): FaultControls => ({
    injectFault: (fault) => injectFault(controls, namespace, fault),
    clearFaults: () => requireFaults(controls).clear(namespace),
  });
  return {
    ...faultsOf(DEFAULT_NAMESPACE),
    connectionString: plaintextConnectionString(`localhost:${port}`),
    port,
    now: () => new Date(runtime.messageClock.nowMs()),
    advanceClock: (milliseconds) => server.clock.advance(milliseconds),
    async createNamespace(wanted = {}) {
      const asked = typeof wanted === "string" ? { name: wanted } : wanted;
      warnOfStrays("createNamespace", asked, ["name", "fromConfig"]);
      const name = await catalog.audited(ownAttempt("library", "createNamespace"), (recorded) =>
        createThrowaway(controls, recorded, asked),
      );
      return {
        ...faultsOf(name),
        name,
        connectionString: plaintextConnectionString(`localhost:${port}`, DEVELOPMENT_KEY, `${ROOT_KEY_NAME}@${name}`),
        now: () => new Date(runtime.namespaceClocks.nowMs(name)),
        advanceClock: (milliseconds) => controls.advanceNamespace(name, milliseconds),
        delete: () =>
          catalog.audited(ownAttempt("library", "deleteNamespace"), ({ namespaces }) => namespaces.delete(name)),
      };
    },
    caCertificate: () => server.authority.certificate(),
    stop: server.stop,
  };
}
