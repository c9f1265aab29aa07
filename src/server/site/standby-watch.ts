import type { Logger } from "../../base/logger.ts";
import type { Clock, Timer } from "../../base/runtime.ts";
import { repeat, within } from "../../base/scheduling.ts";
import type { StandbyStatus } from "../../cluster/status.ts";
import { type HostState, StoreHost } from "../../store/postgres/standby.ts";
import { SqlLayoutStore } from "../../store/sql/store-layout.ts";
import type { PostgresStorage } from "../options.ts";

const LOOK_EVERY_MS = 250;
/** A host that is silent for longer is shown as down, rather than with the lag that it last had. */
const PATIENCE_MS = 2_000;
const DOWN: HostState = { state: "down", lagMs: null, progress: null, error: new Error("it does not answer") };

/** One store, as the best of its URL's hosts shows it. */
export interface WatchedStore extends HostState {
  /** Null for the gateway store. */
  readonly name: string | null;
  readonly host: StoreHost;
}

/** Follows what each store of a site is: a standby and how far behind, a primary, or down. */
export class StandbyWatch {
  private readonly hosts: Map<string | null, readonly StoreHost[]>;
  private readonly states = new Map<StoreHost, HostState>();
  private readonly timers: Timer[] = [];

  constructor(
    storage: PostgresStorage,
    private readonly clock: Clock,
    logger: Logger,
  ) {
    const urls = [[null, storage.url] as const, ...storage.messaging];
    this.hosts = new Map(urls.map(([name, url]) => [name, StoreHost.allOf(name, url, logger)]));
  }

  get gatewayStore(): WatchedStore {
    return this.storeNamed(null);
  }

  /** The gateway store first. */
  get stores(): WatchedStore[] {
    return [...this.hosts.keys()].map((name) => this.storeNamed(name));
  }

  status(): StandbyStatus[] {
    return this.stores.map(({ name, state, lagMs }) => ({ store: name, state, lagMs }));
  }

  /** Waits for every host, for as long as a connection may take. */
  async look(): Promise<void> {
    await Promise.all(this.allHosts().map(async (host) => this.states.set(host, await host.look())));
  }

  /** A node may still be given a store that its unit has removed, and whose database is gone. */
  async forgetRemovedStores(): Promise<void> {
    const { host } = this.gatewayStore;
    if ((await host.stamp()) === null) return;
    const { stores, removed } = await new SqlLayoutStore(host.database).read();
    for (const { name } of removed.filter((store) => !stores.includes(store.name))) {
      await Promise.all((this.hosts.get(name) ?? []).map(({ database }) => database.close()));
      this.hosts.delete(name);
    }
  }

  /** Each host by itself, so that a silent one delays no other. */
  keepLooking(): void {
    for (const host of this.allHosts()) {
      const look = async (): Promise<void> => {
        const looking = host.look();
        await within(this.clock, PATIENCE_MS, looking).catch(() => this.states.set(host, DOWN));
        this.states.set(host, await looking);
      };
      this.timers.push(repeat(this.clock, LOOK_EVERY_MS, look));
    }
  }

  async close(): Promise<void> {
    for (const timer of this.timers) timer.cancel();
    await Promise.all(this.allHosts().map(({ database }) => database.close()));
  }

  private allHosts(): StoreHost[] {
    return [...this.hosts.values()].flat();
  }

  private storeNamed(name: string | null): WatchedStore {
    const rank = ({ state, lagMs }: HostState): number => (state === "primary" ? -1 : (lagMs ?? Number.MAX_VALUE));
    const seen = (this.hosts.get(name) ?? []).map((host) => ({ name, host, ...(this.states.get(host) ?? DOWN) }));
    return seen.reduce((best, each) => (rank(each) < rank(best) ? each : best));
  }
}
