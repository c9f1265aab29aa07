/** The stores as a node finds them: at the far end of a network, and not always well. */

import { snapshotOf } from "../../../src/cluster/stores/commit-backlog.ts";
import type { MessagingStore } from "../../../src/store/messaging-store.ts";
import type { SqlDatabase, SqlSession, SqlValue } from "../../../src/store/sql/database.ts";
import { SqlGatewayStore } from "../../../src/store/sql/gateway-store.ts";
import { driver, type Statement } from "../../../src/store/sqlite/driver.ts";
import { GATEWAY_MIGRATIONS } from "../../../src/store/sqlite/migrations/index.ts";
import type { Dice } from "../workload/dice.ts";
import type { EpochWatch } from "./epoch-watch.ts";
import type { MemoryStore } from "./memory-store.ts";
import { InjectedFault, type Network } from "./network.ts";
import type { Scheduler, SimulatedProcess } from "./scheduler.ts";
import type { StepWatch } from "./step-watch.ts";
import type { MoveWatch } from "./store-moves.ts";

/** After this long a node gives a call up, although it may still land. */
const SILENCE_MS = 5_000;
const LATEST_LANDING_MS = 3_000;

export class DatabaseServer {
  downUntilMs = 0;
  /** Until then some calls end in an error, and are applied never, at once or late. */
  unreliableUntilMs = 0;

  constructor(
    readonly name: string,
    private readonly scheduler: Scheduler,
    private readonly network: Network,
    private readonly dice: Dice,
  ) {}

  call<T>(caller: SimulatedProcess, work: () => Promise<T>) {
    const { name, scheduler, network, dice } = this;
    return new Promise<T>((resolve, reject) => {
      const fail = () => reject(new InjectedFault(`${name} did not answer.`));
      const patience = scheduler.after(SILENCE_MS, fail, caller);
      const answer = (settle: () => void) =>
        network.travel(name, caller, () => {
          patience.cancel();
          settle();
        });
      network.travel(caller.name, name, () => {
        if (scheduler.nowMs < this.downUntilMs) return answer(fail);
        if (scheduler.nowMs < this.unreliableUntilMs && dice.chance(0.2)) {
          const landingMs = dice.pick([null, 0, dice.between(0, 50), dice.between(0, LATEST_LANDING_MS)]);
          if (landingMs !== null) scheduler.after(landingMs, () => void work());
          return answer(fail);
        }
        work().then(
          (value) => answer(() => resolve(value)),
          (error) => answer(() => reject(error)),
        );
      });
    });
  }
}

/** A node's connection for its lease. When it is reset, the store finds it closed at once, and the node a moment later. */
export class LeaseConnection {
  owner = "";
  closed = () => {};

  constructor(
    private readonly store: MemoryStore,
    private readonly process: SimulatedProcess,
  ) {}

  reset() {
    this.store.connected.delete(this.owner);
    this.process.steadyClock.after(this.process.random.between(0, 60), () => this.closed());
  }
}

export function remoteMessagingStore(
  store: MemoryStore,
  server: DatabaseServer,
  caller: SimulatedProcess,
  { watch, epochs, moves, scheduler }: { watch: StepWatch; epochs: EpochWatch; moves: MoveWatch; scheduler: Scheduler },
  leaseConnections: LeaseConnection[],
) {
  const leaseConnection = new LeaseConnection(store, caller);
  leaseConnections.push(leaseConnection);
  const remote =
    <Given extends unknown[], T>(method: (...given: Given) => Promise<T>) =>
    (...given: Given) =>
      server.call(caller, () => method.apply(store, given));
  return {
    name: store.name,
    exclusive: false,
    isFull: false,
    isShortOfRoom: false,
    upgrade: remote(store.upgrade),
    isUpgraded: remote(store.isUpgraded),
    beginLease(owner, durationMs) {
      leaseConnection.owner = owner;
      return remote(store.beginLease)(owner, durationMs);
    },
    renewLease: remote(store.renewLease),
    endLease: remote(store.endLease),
    shortenLeaseIfDisconnected: remote(store.shortenLeaseIfDisconnected),
    onLeaseDisconnected(listener) {
      leaseConnection.closed = listener;
    },
    claim: remote(store.claim),
    release(claim, handover) {
      epochs.released(claim);
      return remote(store.release)(claim, handover);
    },
    ownerships: remote(store.ownerships),
    commit(fence, writes) {
      watch.committing(writes);
      const [snapshot, begunAtMs] = [snapshotOf(writes), scheduler.nowMs];
      return server.call(caller, async () => {
        const outcome = await store.commit(fence, snapshot);
        if (outcome === "committed") epochs.committed(fence, begunAtMs);
        return outcome;
      });
    },
    load: remote(store.load),
    readChunks: remote(store.readChunks),
    readRecords: remote(store.readRecords),
    readRange: remote(store.readRange),
    hasBulk: remote(store.hasBulk),
    readIds: remote(store.readIds),
    moves: {
      rows: remote(store.rows),
      change(container, expected, changed) {
        if (changed.residence.state === "departed") epochs.released({ container, epoch: changed.epoch });
        return server.call(caller, () => moves.change(store, caller, container, expected, changed));
      },
      scan: remote(store.scan),
      write: remote(store.write),
      clearSome: remote(store.clearSome),
    },
    close: async () => {},
  } satisfies MessagingStore;
}

/** The real gateway store's SQL, on SQLite in this thread and with the simulated time. */
export class GatewayDatabase implements SqlSession {
  private readonly database = new (driver().DatabaseSync)(":memory:");
  private readonly statements = new Map<string, { statement: Statement; positions: number[] }>();
  /** Nodes poll all the time for definitions that do not change. */
  private readonly answers = new Map<string, unknown[]>();

  constructor(private readonly scheduler: Scheduler) {
    for (const migration of GATEWAY_MIGRATIONS) this.database.exec(migration);
  }

  async query<Row>(sql: string, parameters: readonly SqlValue[] = []) {
    if (sql.includes("registry")) return this.execute<Row>(sql, parameters);
    if (!sql.startsWith("SELECT")) {
      this.answers.clear();
      return this.execute<Row>(sql, parameters);
    }
    const question = sql + JSON.stringify(parameters);
    if (!this.answers.has(question)) this.answers.set(question, this.execute(sql, parameters));
    return [...this.answers.get(question)!] as Row[];
  }

  private execute<Row>(sql: string, parameters: readonly SqlValue[]) {
    let prepared = this.statements.get(sql);
    if (prepared === undefined) {
      const positions = [...sql.matchAll(/\$(\d+)/g)].map(([, position]) => Number(position));
      prepared = { statement: this.database.prepare(sql.replace(/\$\d+/g, "?")), positions };
      this.statements.set(sql, prepared);
    }
    const values = [this.scheduler.nowMs, ...parameters];
    return prepared.statement.all<Row>(...prepared.positions.map((position) => values[position] ?? null));
  }

  async script(sql: string) {
    this.database.exec(sql);
  }

  /** Work that only awaits this database ends within one task of the scheduler, so it needs no transaction. */
  storeFor(server: DatabaseServer, caller: SimulatedProcess) {
    const call = <T>(work: (session: SqlSession) => Promise<T>) => server.call(caller, () => work(this));
    const remote: SqlDatabase = {
      label: server.name,
      nowMsSql: "$0",
      query: (sql, parameters) => call(() => this.query(sql, parameters)),
      script: (sql) => call(() => this.script(sql)),
      read: call,
      write: call,
      close: async () => {},
    };
    return new SqlGatewayStore(remote, "simulated");
  }

  close() {
    this.database.close();
  }
}
