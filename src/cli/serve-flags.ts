import { isIP } from "node:net";
import { type Command, InvalidArgumentError, Option } from "commander";
import { isLoopback, unbracketed } from "../base/hosts.ts";
import type { NodeRole } from "../cluster/peers/peers.ts";
import { spellDuration } from "../model/durations.ts";
import type { PortRequest } from "../model/fronts.ts";
import { DURATION, wholeNumber } from "../model/readers.ts";
import { SETTINGS } from "../model/setting-table.ts";
import type { ServerOptions } from "../server/options.ts";
import { type AuditFlags, addAuditFlags, auditLimitsOf } from "./audit-flags.ts";
import { parametersOption, parserOf, repeatable, wholeUnits } from "./flags.ts";
import { addIssuerFlags, type IssuerFlags, issuerOf } from "./issuer-flags.ts";
import { addProxyFlags, type ProxyFlags, proxiesOf } from "./proxy-flags.ts";
import { addRelayFlags, type RelayFlags, relayConfigurationOf } from "./relay-flags.ts";
import { addStorageFlags, type StorageFlags, storageOf } from "./storage-flags.ts";

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;

function historyMs(text: string): number {
  const { least, most } = SETTINGS.historyMs;
  const spanMs = text === "off" ? 0 : parserOf(DURATION)(text);
  if (spanMs === 0 || (spanMs >= least && spanMs <= most)) return spanMs;
  throw new InvalidArgumentError(`It must be off, or from ${spellDuration(least)} to ${spellDuration(most)}.`);
}

export interface ServeFlags extends StorageFlags, IssuerFlags, RelayFlags, ProxyFlags, AuditFlags {
  readonly port?: readonly number[];
  readonly host: string;
  readonly config?: string;
  readonly parameters?: readonly string[];
  readonly role: NodeRole;
  readonly nodeId?: string;
  readonly peerPort?: number;
  readonly peerAddress?: string;
  readonly leaseMs?: number;
  readonly stopNoticeMs?: number;
  readonly stopGraceMs?: number;
  readonly cacheMb?: number;
  readonly history?: number;
  readonly rootKey?: string;
  readonly dev?: boolean;
  readonly acceptAnyKey?: boolean;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly hostname?: readonly string[];
  readonly allowPlaintext?: boolean;
  readonly resourceManager: boolean;
  readonly logLevel: (typeof LOG_LEVELS)[number];
}

export const AMQP_PORT = 5672;
export const AMQPS_PORT = 5671;
export const EMULATOR_HTTP_PORT = 5300;

const DEFAULT_PORTS: readonly PortRequest[] = [
  { port: AMQP_PORT, optional: false },
  { port: AMQPS_PORT, optional: true },
  { port: EMULATOR_HTTP_PORT, optional: true },
];

export const PORT = wholeNumber(0, 65_535);
const parsePort = parserOf(PORT);

export function addServeFlags(command: Command): Command {
  command
    .option(
      "--port <number>",
      "a port for all protocols; repeatable; 0 picks a free one (default: 5672, and 5671 and 5300 if free)",
      repeatable(parsePort),
    )
    .option("--host <address>", "the address to listen on; 0.0.0.0 for all", unbracketed, "localhost")
    .option(
      "--config <file>",
      "entities to create or update: Config.json, an ARM template, Bicep, or Service Bus Explorer's XML",
    )
    .addOption(parametersOption())
    .addOption(new Option("--in-memory", "keep nothing once the server stops").conflicts(["data", "store"]));
  addIssuerFlags(addStorageFlags(command))
    .addOption(
      new Option("--role <role>", "this node's part in a scale unit")
        .choices(["all", "gateway", "broker"])
        .default("all"),
    )
    .option("--node-id <id>", "this node's name in a scale unit (default: a new one at each start)", parseNodeId)
    .option("--peer-port <number>", "the port on which other nodes reach this one (default: a free one)", parsePort)
    .option("--peer-address <host[:port]>", "what other nodes dial (default: the address listened on)")
    .option(
      "--lease-ms <number>",
      "how long a silent broker keeps its containers (default: 3000)",
      wholeUnits("milliseconds", 500, 600_000),
    )
    .option(
      "--stop-notice-ms <number>",
      "how long a gateway serves on after it turns unhealthy, for the load balancer to notice (default: 3000; embedded: 0)",
      wholeUnits("milliseconds", 0, 600_000),
    )
    .option(
      "--stop-grace-ms <number>",
      "how long its clients then have to finish what is under way (default: 10000; embedded: 0)",
      wholeUnits("milliseconds", 0, 600_000),
    )
    .option(
      "--cache-mb <number>",
      "how much of the waiting messages and their index a broker keeps in memory (default: 16)",
      parserOf(wholeNumber(1, 65_536)),
    )
    .option(
      "--history <duration>",
      "keep this much history of every queue and topic that does not say (default: off)",
      historyMs,
    )
    .option("--root-key <key>", "the key of RootManageSharedAccessKey in the default namespace; a new one replaces it")
    .option("--dev", "development mode: anyone who can connect may use the key SAS_KEY_VALUE")
    .option(
      "--accept-any-key",
      "in development mode, admit any key for RootManageSharedAccessKey, as the emulator does",
    )
    .option("--tls-cert <file>", "a PEM certificate chain, reloaded on change (default: from the local authority)")
    .option("--tls-key <file>", "the PEM key of --tls-cert")
    .option(
      "--hostname <name>",
      "a name or address by which clients reach this server; repeatable",
      repeatable(parseHostname),
    )
    .option("--allow-plaintext", "let other machines connect without TLS outside development mode")
    .option("--no-resource-manager", "do not serve Azure Resource Manager, and leave its paths to entities")
    .addOption(
      new Option("--log-level <level>", "the least that is logged, as JSON on standard error")
        .choices(LOG_LEVELS)
        .default("info"),
    );
  return addRelayFlags(addAuditFlags(addProxyFlags(command)));
}

function parseNodeId(text: string): string {
  if (/^[\w.-]{1,100}$/.test(text)) return text;
  throw new InvalidArgumentError("It must be 1 to 100 letters, digits and . - _");
}

function parseHostname(text: string): string {
  const name = unbracketed(text.toLowerCase());
  if (isIP(name) !== 0 || /^(?=.{1,253}$)[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*$/.test(name)) return name;
  throw new InvalidArgumentError("It must be a host name or an address, without scheme, port or wildcard.");
}

export function requiredPorts(ports: readonly number[]): PortRequest[] {
  return ports
    .filter((port, index) => port === 0 || ports.indexOf(port) === index)
    .map((port) => ({ port, optional: false }));
}

/** Settings are often shared between deployments, so those that do nothing here are named and do not stop the start. */
export function idleFlagWarnings(flags: ServeFlags): string[] {
  const forUnits = { "--peer-port": flags.peerPort, "--peer-address": flags.peerAddress };
  return Object.entries(flags.store === undefined ? forUnits : {})
    .filter(([, value]) => value !== undefined)
    .map(([flag]) => `${flag} is ignored without --store, since an embedded server has no peers.`);
}

export function serverOptionsOf(flags: ServeFlags): Omit<ServerOptions, "logger" | "config"> {
  const storage = storageOf(flags);
  const isEmbedded = storage.kind !== "postgres";
  if (isEmbedded && flags.role !== "all")
    throw new Error(`--role ${flags.role} needs --store: it is a part of a scale unit.`);
  const { tlsCert, tlsKey } = flags;
  if ((tlsCert === undefined) !== (tlsKey === undefined)) throw new Error("Give --tls-cert and --tls-key together.");
  return {
    storage,
    host: flags.host,
    ports: flags.port === undefined ? DEFAULT_PORTS : requiredPorts(flags.port),
    development: flags.dev ? "on" : isEmbedded && isLoopback(flags.host) ? "ifNoRootKey" : "off",
    acceptAnyKey: flags.acceptAnyKey,
    rootKey: flags.rootKey,
    role: flags.role,
    nodeId: flags.nodeId,
    peerPort: flags.peerPort,
    peerAddress: flags.peerAddress,
    leaseMs: flags.leaseMs,
    stopNoticeMs: flags.stopNoticeMs,
    stopGraceMs: flags.stopGraceMs,
    historyMs: flags.history,
    cacheBytes: flags.cacheMb === undefined ? undefined : flags.cacheMb * 1024 * 1024,
    tls: tlsCert === undefined || tlsKey === undefined ? undefined : { cert: tlsCert, key: tlsKey },
    hostnames: flags.hostname,
    allowPlaintext: flags.allowPlaintext,
    auditLimits: auditLimitsOf(flags),
    proxies: proxiesOf(flags),
    issuer: issuerOf(flags),
    resourceManager: flags.resourceManager,
    relay: relayConfigurationOf(flags),
  };
}
