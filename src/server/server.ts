import { delay } from "../base/runtime.ts";
import { Listener } from "../gateway/listener/listener.ts";
import { ownAttempt } from "../model/audit.ts";
import { ClientExit, exitTimingOf } from "./client-exit.ts";
import { brokerFronts, type Fronts, gatewayFronts } from "./fronts.ts";
import { HealthFront } from "./health-front.ts";
import { awaitStorage } from "./open-storage.ts";
import type { ServerOptions } from "./options.ts";
import { Teardown } from "./teardown.ts";
import { AuthorityFront } from "./tls/authority-front.ts";
import { CertificateFiles } from "./tls/certificate-files.ts";
import { LocalAuthority } from "./tls/local-authority.ts";
import { joinUnit, type UnitMember } from "./unit-member.ts";

export interface RunningServer extends UnitMember, Pick<Fronts, "controls"> {
  /** Those that were opened, in the order asked. */
  readonly ports: readonly number[];
  readonly authority: LocalAuthority;
  /** Closes connections in good order, lets pending commits finish, and releases ports and stores. */
  stop(): Promise<void>;
}

const REQUEST_GRACE_MS = 3_000;
const BROKER_POLL_MS = 50;

/** Ports open last, so a start that fails has served no client. It then rejects with one line, and leaves nothing open. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const teardown = new Teardown();
  try {
    return await start(options, teardown);
  } catch (error) {
    await teardown.run().catch((cause) => options.logger.error({ err: cause }, "could not undo a failed start"));
    throw error;
  }
}

async function start(options: ServerOptions, teardown: Teardown): Promise<RunningServer> {
  const { logger, hostnames = [] } = options;
  const files = options.tls && (await CertificateFiles.open(options.tls, logger));
  const { stores, takePorts } = await awaitStorage(options, files, teardown);
  teardown.add(() => stores.close());
  const member = await joinUnit(options, stores, teardown);
  await applyConfigFile(member, options);

  const isBroker = options.role === "broker";
  const authority = new LocalAuthority(stores.gatewayStore, hostnames, logger);
  const fronts = isBroker ? brokerFronts(member, options) : gatewayFronts(member, options);
  const listener = new Listener({
    clock: member.runtime.steadyClock,
    logger,
    certificates: files ?? authority,
    amqp: fronts.amqp,
    routes: {
      health: new HealthFront(() => !teardown.hasBegun && member.node.isHealthy()),
      requests: isBroker ? fronts.requests : [new AuthorityFront(files ? null : authority), ...fronts.requests],
      upgrades: fronts.upgrades,
    },
    hostnames,
    proxies: options.proxies,
    allowPlaintext: member.isDevelopment || options.allowPlaintext === true,
  });
  teardown.add(() => listener.close());
  teardown.add(() => Promise.all([fronts.close(), listener.finishRequests(REQUEST_GRACE_MS)]));
  teardown.add(() => listener.stopAccepting());
  const ports = await listener.listen(options.host, takePorts());
  const { runtime, node } = member;
  const exit = new ClientExit({ clock: runtime.steadyClock, logger, node, listener, fronts }, exitTimingOf(options));
  teardown.add(() => exit.leave());

  // A gateway must be able to offer TLS while the gateway store is down. An embedded server can wait for a client.
  if (options.storage.kind === "postgres" && !isBroker && !files) {
    authority.current().catch((error) => logger.warn({ err: error }, "could not get the local certificate yet"));
  }
  return { ...member, ports, authority, controls: fronts.controls, stop: () => teardown.run() };
}

async function applyConfigFile(
  { catalog, node, runtime, logger }: UnitMember,
  { config, storage }: ServerOptions,
): Promise<void> {
  if (config === undefined) return;
  const { applyConfig } = await import("../topology/apply.ts");
  if (storage.kind === "postgres" && !node.isHealthy()) {
    logger.info({}, "waiting for a broker, to apply the config file");
    while (!node.isHealthy()) await delay(runtime.steadyClock, BROKER_POLL_MS);
  }
  await catalog.audited(ownAttempt("config", "importConfig"), (recorded) =>
    applyConfig(recorded, config, (warning) => logger.warn({}, warning)),
  );
}
