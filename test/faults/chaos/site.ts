import { expect, onTestFinished } from "vitest";
import { UnitNode, waitFor } from "../../../scripts/local-unit.js";
import { type PostgresServer, startPostgres } from "../../../scripts/postgres.js";
import { runBusway } from "../../support/server.ts";
import { makeStandby } from "./database-pair.ts";
import { TcpProxy } from "./proxy.ts";

export const STORES = ["gateway", "store-1", "store-2"] as const;
export type StoreName = (typeof STORES)[number];

// Every server and node has a listener that ends it with this process.
process.setMaxListeners(30);

const settings = { wal_keep_size: "512MB", wal_retrieve_retry_interval: "100ms", shared_buffers: "16MB" };

/** A gateway, two brokers, and a PostgreSQL server for each of three stores, so that each can fall behind by itself. */
export class Site {
  private readonly nodes: UnitNode[];
  /** Between each of its standbys and the other site's primary. */
  private readonly links = new Map<StoreName, TcpProxy>();
  private starts: Promise<unknown> = Promise.resolve();

  private constructor(
    name: string,
    private readonly servers: Record<StoreName, PostgresServer>,
    log: string[],
  ) {
    const stores = new Map(STORES.slice(1).map((store) => [store, servers[store].url()]));
    const options = { flags: ["--stop-notice-ms", "100", "--stop-grace-ms", "1000"], onLog: log.push.bind(log) };
    const unit = { gatewayStore: servers.gateway.url(), stores, options };
    this.nodes = ["gateway", "broker", "broker"].map((role, index) => new UnitNode(unit, `${name}-${index}`, role));
    onTestFinished(() => this.killNodes());
  }

  static async create(name: string, log: string[]) {
    const servers = {} as Record<StoreName, PostgresServer>;
    for (const store of STORES) {
      servers[store] = await startPostgres({ settings });
      onTestFinished(() => servers[store].destroy());
    }
    return new Site(name, servers, log);
  }

  get port(): number {
    return this.nodes[0]!.port;
  }

  /** On standbys, the nodes are ready only after a promotion. */
  startNodes() {
    this.starts = Promise.all(this.nodes.map((node) => node.start()));
    this.starts.catch(() => {});
  }

  async serving() {
    await this.starts;
    await waitFor("every container to be served", async () => {
      const { containers } = await this.status();
      const stores = new Set(containers.map(({ store }) => store));
      return stores.size === 2 && containers.every(({ owner }) => owner !== null);
    });
  }

  /** Makes its servers standbys of the other site's, and starts its nodes on them. */
  async follow(other: Site, isSynchronous: boolean) {
    const followOne = async (store: StoreName) => {
      const primary = other.servers[store];
      const link = await TcpProxy.start(() => primary.port);
      onTestFinished(() => link.close());
      this.links.set(store, link);
      await makeStandby(this.servers[store], `postgres://postgres@127.0.0.1:${link.port}/postgres`);
      if (!isSynchronous) return;
      // Only now, or the standby would inherit it and wait for one of its own after its promotion.
      await primary.query("ALTER SYSTEM SET synchronous_standby_names = '*'");
      await primary.query("SELECT pg_reload_conf()");
      const sql = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'";
      await waitFor("a synchronous standby", async () => (await primary.query(sql)).length > 0);
    };
    for (const result of await Promise.allSettled(STORES.map(followOne)))
      if (result.status === "rejected") throw result.reason;
    this.startNodes();
    for (const node of this.nodes) {
      await waitFor(`${node.id} to wait warm`, async () => (await this.status(node.port)).standbys?.length === 3);
      expect((await fetch(`http://127.0.0.1:${node.port}/health`)).status).toBe(503);
    }
  }

  /** Resolves when it has all that the other site's store has now. */
  async catchUp(other: Site, store: StoreName) {
    const [{ lsn }] = await other.servers[store].query("SELECT pg_current_wal_flush_lsn() AS lsn");
    const sql = `SELECT WHERE pg_last_wal_replay_lsn() >= '${lsn}'`;
    await waitFor("the standby to catch up", async () => (await this.servers[store].query(sql)).length > 0);
  }

  cutOff(store: StoreName) {
    this.links.get(store)!.cutUntilMended();
  }

  /** All at once. Its nodes only fall silent, as behind a cut cable, so that their leases must run out. */
  async lose() {
    for (const node of this.nodes) node.freeze();
    await Promise.all(Object.values(this.servers).map((server) => server.kill()));
  }

  async killNodes() {
    await Promise.all(this.nodes.map((node) => node.kill()));
  }

  /** As the runbook has it for failing back: gateways, brokers, and then PostgreSQL, which first sends all of its log. */
  async stop() {
    const [gateway, ...brokers] = this.nodes;
    await gateway!.stop();
    await Promise.all(brokers.map((node) => node.stop()));
    await Promise.all(Object.values(this.servers).map((server) => server.stop()));
  }

  /** Tells Busway nothing. */
  async promoteWithPostgres() {
    await Promise.all(Object.values(this.servers).map((server) => server.query("SELECT pg_promote()")));
  }

  async promoteWithBusway() {
    const stores = STORES.slice(1).flatMap((store) => ["--messaging-store", `${store}=${this.servers[store].url()}`]);
    const { code, stderr } = await runBusway(["promote", "--store", this.servers.gateway.url(), ...stores]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  }

  /** Resolves when the gateway store has become a primary. */
  async promoted() {
    const sql = "SELECT WHERE NOT pg_is_in_recovery()";
    await waitFor("the promotion", async () => (await this.servers.gateway.query(sql)).length > 0);
  }

  async status(port = this.port) {
    return (await fetch(`http://127.0.0.1:${port}/$api/status`)).json();
  }
}
