import { Authenticator } from "../../auth/authenticator.ts";
import { delay } from "../../base/runtime.ts";
import { repeat } from "../../base/scheduling.ts";
import { Listener } from "../../gateway/listener/listener.ts";
import type { Certificates } from "../../gateway/listener/tls-terminator.ts";
import { messageOf, StoreSetupError } from "../../store/errors.ts";
import { DamagedStoreError } from "../../store/messaging-store.ts";
import { mayPass } from "../../store/postgres/open-postgres.ts";
import { SqlGatewayStore } from "../../store/sql/gateway-store.ts";
import type { Stores } from "../../store/stores.ts";
import { HealthFront } from "../health-front.ts";
import type { PostgresStorage, ServerOptions } from "../options.ts";
import { SystemRuntime } from "../system-runtime.ts";
import { Teardown } from "../teardown.ts";
import { AuthorityFront } from "../tls/authority-front.ts";
import { LocalAuthority } from "../tls/local-authority.ts";
import type { SettingStore } from "../tls/stored-authorities.ts";
import { StandbyFront } from "./standby-front.ts";
import { StandbyKeys } from "./standby-keys.ts";
import { StandbyWatch } from "./standby-watch.ts";

const CHECK_EVERY_MS = 50;
const REOPEN_PAUSE_MS = 500;
const KEYS_EVERY_MS = 1_000;

/** A node whose gateway store is a standby. It writes nothing, and holds its ports until the node proper takes them. */
export class StandbyNode {
  ports: readonly number[] = [];
  private readonly runtime = new SystemRuntime();
  private readonly teardown = new Teardown();
  private readonly watch: StandbyWatch;
  private listener: Listener | null = null;

  constructor(
    private readonly options: ServerOptions,
    storage: PostgresStorage,
  ) {
    this.watch = new StandbyWatch(storage, this.runtime.steadyClock, options.logger);
    this.teardown.add(() => this.runtime.cancelTimers());
    this.teardown.add(() => this.watch.close());
  }

  /** False if the gateway store is read-only for another reason than that it is a standby, which no promotion would end. */
  async start(files: Certificates | undefined): Promise<boolean> {
    const { watch, runtime, options } = this;
    await watch.look();
    if (watch.gatewayStore.state !== "standby") return false;
    await watch.forgetRemovedStores();
    // Better now than on the day that this site is needed.
    for (const { error } of watch.stores) if (error !== null && !mayPass(error)) throw error;
    watch.keepLooking();
    const keys = new StandbyKeys();
    const refreshKeys = (): Promise<void> => keys.refresh(watch.gatewayStore.host.database);
    await refreshKeys();
    const refreshing = repeat(runtime.steadyClock, KEYS_EVERY_MS, refreshKeys);
    this.teardown.add(() => refreshing.cancel());
    this.listener = this.createListener(keys, files);
    this.teardown.add(() => this.closePorts());
    this.ports = await this.listener.listen(options.host, options.ports);
    options.logger.info({ standbys: watch.status() }, "Waiting for the gateway store's standby to be promoted");
    return true;
  }

  /** Rejects with the signal's reason if that comes first. */
  async openWhenPromoted(open: () => Promise<Stores>, signal: AbortSignal | undefined): Promise<Stores> {
    const { steadyClock } = this.runtime;
    const { logger } = this.options;
    for (let lastReason = ""; ; await delay(steadyClock, CHECK_EVERY_MS)) {
      signal?.throwIfAborted();
      if (!(await this.isPromoted())) continue;
      try {
        return await open();
      } catch (error) {
        if (error instanceof StoreSetupError || error instanceof DamagedStoreError) throw error;
        const reason = messageOf(error);
        if (reason !== lastReason) logger.error({ reason }, "The gateway store is promoted, but cannot be used yet");
        lastReason = reason;
        await delay(steadyClock, REOPEN_PAUSE_MS);
      }
    }
  }

  closePorts(): void {
    this.listener?.close();
    this.listener = null;
  }

  close(): Promise<void> {
    return this.teardown.run();
  }

  /** A store that is still a standby may alone know that a container has left one of the others. */
  private async isPromoted(): Promise<boolean> {
    const { watch } = this;
    const hasStandby = (): boolean => watch.stores.some(({ state }) => state === "standby");
    if (watch.gatewayStore.state !== "primary") return false;
    // Nobody promotes a store that was removed while this node waited. If that cannot be read, it is asked again.
    if (hasStandby()) await watch.forgetRemovedStores().catch(() => {});
    return !hasStandby();
  }

  private createListener(directory: StandbyKeys, files: Certificates | undefined): Listener {
    const { runtime, watch, options } = this;
    const { logger, hostnames = [], acceptAnyKey } = options;
    const isDevelopment = options.development === "on";
    const keys = { directory, development: isDevelopment, acceptAnyKey, issuer: null };
    const authenticator = new Authenticator({ ...keys, runtime, logger });
    const authority = new LocalAuthority(this.settings(), hostnames, logger);
    const front = new StandbyFront({ authenticator, logger, isDevelopment, standbys: () => watch.status() });
    return new Listener({
      clock: runtime.steadyClock,
      logger,
      certificates: files ?? authority,
      amqp: null,
      routes: {
        health: new HealthFront(() => false),
        requests: options.role === "broker" ? [front] : [new AuthorityFront(files ? null : authority), front],
        upgrades: new Map(),
      },
      hostnames,
      proxies: options.proxies,
      allowPlaintext: isDevelopment || options.allowPlaintext === true,
    });
  }

  private settings(): SettingStore {
    return {
      readSetting: (name) => new SqlGatewayStore(this.watch.gatewayStore.host.database, "").readSetting(name),
      swapSetting: async () => {
        throw new Error(
          "A standby can only offer certificates that the unit has. Give it the first site's --hostname.",
        );
      },
    };
  }
}
