import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { Broker, type BrokerOptions } from "../../src/broker/broker.ts";
import { buildMessage, readBody } from "../../src/message/index.ts";
import type {
  BrokerChannel,
  Claim,
  Directory,
  FromBroker,
  LeaseState,
  SessionReceipts,
} from "../../src/model/broker-port.ts";
import type { Command, Exchanges, FragmentAddress, StoredMessage } from "../../src/model/commands.ts";
import type { MessagingDefinition, TopicChange } from "../../src/model/definitions.ts";
import { type Result, unwrap } from "../../src/model/errors.ts";
import type { DemandTarget, Router } from "../../src/model/router.ts";
import type { QueueSettings, SubscriptionSettings } from "../../src/model/setting-table.ts";
import { queueSettings, subscriptionSettings, topicSettings } from "../../src/model/settings.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";
import type { MessagingStore } from "../../src/store/messaging-store.ts";
import { openEmbeddedStores } from "../../src/store/open.ts";
import { copyOf } from "../faults/simulation/memory-store.ts";

export const MAIN = { subscription: null, subQueue: "main" } as const;
export const DEAD_LETTERS = { subscription: null, subQueue: "deadLetter" } as const;
export const COMPLETE = { kind: "complete" } as const;
export const ABANDON = { kind: "abandon", patch: [] } as const;
const OWNER = "rig";

interface RigOptions extends Partial<BrokerOptions> {
  /** Its containers cannot move, so it stores no locks. */
  readonly isEmbedded?: boolean;
}

interface MessageOptions {
  readonly padTo?: number;
  readonly sessionId?: string;
  readonly timeToLiveMs?: number;
  readonly scheduledAtMs?: number;
}

/** A message whose id and body are its name. */
export function message(name: string, { padTo = 0, sessionId, timeToLiveMs, scheduledAtMs }: MessageOptions = {}) {
  const fields = { messageId: name, ...(sessionId === undefined ? {} : { sessionId }) };
  const body = Buffer.alloc(Math.max(padTo, name.length), " ");
  body.write(name);
  return buildMessage(
    { fields, timeToLiveMs: timeToLiveMs ?? null, scheduledAtMs: scheduledAtMs ?? null, application: new Map() },
    body,
  );
}

export const nameOf = ({ bytes }: StoredMessage) => readBody(bytes).bytes.toString("utf8", 0, 40).trimEnd();

/** One broker on a real store, with the test in the place of cluster and gateway. Its cache holds nothing. */
export class Rig implements Directory {
  readonly runtime = new SystemRuntime();
  readonly broker: Broker;
  readonly heard: FromBroker[] = [];
  readonly asked: Command[] = [];
  readonly losses: string[] = [];
  leaseState: LeaseState = "valid";
  /** Stands between the broker and each commit. */
  aroundCommit = (commit: () => ReturnType<MessagingStore["commit"]>) => commit();
  /** Awaited before each read of a chunk or a record. */
  beforeRead = async () => {};
  readonly packBytes = new Map<string, number>();
  largestCommitBytes = 0;
  /** Of chunks and records, loads included. */
  readBytes = 0;
  /** The rows that each step has read or written. */
  readonly steps: number[] = [];
  readonly logged: Array<{ message: string; fields: object }> = [];
  readonly commits: Array<Parameters<MessagingStore["commit"]>[1]> = [];
  private readonly channel: BrokerChannel;
  private readonly claims = new Map<number, Claim>();
  private readonly entities = new Map<string, { definition: MessagingDefinition; changes: TopicChange[] } | null>();
  private readonly listeners = new Set<(message: FromBroker) => void>();
  private nextId = 1;

  private constructor(
    readonly store: MessagingStore,
    { isEmbedded = false, ...brokerOptions }: RigOptions,
  ) {
    const count = <Values extends ReadonlyArray<Buffer | null>>(values: Values) => {
      for (const value of values) this.readBytes += value?.length ?? 0;
      return values;
    };
    const watched: MessagingStore = Object.create(store, {
      exclusive: { value: isEmbedded },
      commit: {
        value: (...[fence, given]: Parameters<MessagingStore["commit"]>) => {
          const writes = given.map((scope) => ({ ...scope, putRecords: scope.putRecords.map(copyOf) }));
          this.countPacks(writes);
          this.commits.push(writes);
          return this.aroundCommit(() => store.commit(fence, writes));
        },
      },
      load: {
        value: async (container: number) => {
          const scopes = await store.load(container);
          count(scopes.flatMap(({ records }) => records.map(({ value }) => value)));
          return scopes;
        },
      },
      readChunks: {
        value: (...at: Parameters<MessagingStore["readChunks"]>) =>
          this.beforeRead()
            .then(() => store.readChunks(...at))
            .then(count),
      },
      readRecords: {
        value: (...at: Parameters<MessagingStore["readRecords"]>) =>
          this.beforeRead()
            .then(() => store.readRecords(...at))
            .then(count),
      },
    });
    const router = {
      submit: (container, command, done) => void this.ask(container, command as Command).then(done as never),
    } as Router;
    this.broker = new Broker({
      runtime: this.runtime,
      logger: { ...silentLogger, error: (fields, message) => void this.logged.push({ message, fields }) },
      directory: this,
      router,
      cacheBytes: 0,
      onStep: (_kind, rows) => void (rows > 0 && this.steps.push(rows)),
      stores: new Map([[store.name, watched]]),
      ...brokerOptions,
    });
    this.channel = this.broker.connect((message) => {
      this.heard.push(message);
      for (const listener of [...this.listeners]) listener(message);
    });
  }

  static async start(options: RigOptions = {}) {
    const rig = await Rig.open(options);
    onTestFinished(() => rig.close());
    return rig;
  }

  static async open(options: RigOptions = {}) {
    const stores = await openEmbeddedStores({ inMemory: true });
    const rig = new Rig([...stores.messagingStores.values()][0]!, options);
    rig.close = async () => {
      for (const container of rig.claims.keys()) rig.broker.drop(container);
      rig.runtime.cancelTimers();
      await stores.close();
    };
    await rig.store.beginLease(OWNER, 60_000);
    await Promise.all([rig.load(0), rig.load(1)]);
    return rig;
  }

  close = async () => {};

  /** Takes a new epoch with nothing handed over, as after a crash. */
  async load(container = 0) {
    this.broker.drop(container);
    const claim = (await this.store.claim(container, OWNER))!;
    this.claims.set(container, claim);
    await this.broker.load({
      claim,
      storeName: this.store.name,
      leaseState: () => this.leaseState,
      lost: (why, cause) => this.losses.push(cause === undefined ? why : `${why}: ${(cause as Error).stack}`),
    });
  }

  async move(container = 0, keepLocks = true) {
    await this.store.release(this.claims.get(container)!, await this.broker.handOver(container, keepLocks));
    await this.load(container);
  }

  /** Lets 100 ms pass, and waits for what that makes the entity write. */
  async age(entity: FragmentAddress) {
    for (const _ of [1, 2]) {
      this.advance(50);
      await this.stats(entity);
    }
  }

  now() {
    return this.runtime.messageClock.nowMs();
  }

  advance(ms: number) {
    this.runtime.raiseClockOffset(this.runtime.clockOffsetMs + ms);
  }

  queue(name: string, settings: Partial<QueueSettings> = {}, container = 0, namespace = "default") {
    return this.define({ kind: "queue", namespace, settings: queueSettings(settings) }, name, container, []);
  }

  topic(
    name: string,
    subscriptions: Record<string, Partial<SubscriptionSettings>>,
    own: Partial<QueueSettings> = {},
    actionText?: string,
  ) {
    const times = { createdAtMs: 0, updatedAtMs: 0 };
    const action = actionText === undefined ? null : { expression: actionText, parameters: [] };
    const rule = { name: "all", filter: { kind: "true" }, action, createdAtMs: 0 } as const;
    const changes = Object.entries(subscriptions).flatMap(([id, settings]): TopicChange[] => [
      {
        part: "subscription",
        subscriptionId: id,
        definition: { id, name: id, settings: subscriptionSettings(settings), ...times },
      },
      { part: "rule", subscriptionId: id, ruleKey: "all", definition: rule },
    ]);
    return this.define({ kind: "topic", settings: topicSettings(own) }, name, 0, changes);
  }

  async delete(entity: FragmentAddress) {
    this.entities.set(entity.entityId, null);
    await this.run({ ...entity, version: 2 }, "sync", {});
  }

  send(message: Parameters<BrokerChannel["send"]>[0]) {
    this.channel.send(message);
  }

  next<Message extends FromBroker>(matches: (message: FromBroker) => message is Message) {
    return new Promise<Message>((resolve) => {
      const listener = (message: FromBroker) => {
        if (!matches(message)) return;
        this.listeners.delete(listener);
        resolve(message);
      };
      this.listeners.add(listener);
    });
  }

  /** Sends one numbered command and waits for its reply. */
  async numbered(container: number, senderId: string, number: number, command: Command, confirmed = 0) {
    const reply = this.next(
      (m): m is FromBroker & { kind: "reply" } => m.kind === "reply" && m.senderId === senderId && m.number === number,
    );
    this.send({ kind: "command", container, senderId, number, confirmed, command });
    return (await reply).result;
  }

  async run<Kind extends keyof Exchanges>(entity: FragmentAddress, kind: Kind, fields: Exchanges[Kind]["request"]) {
    return unwrap(
      (await this.ask(entity.container, { kind, entity, ...fields } as Command)) as Result<Exchanges[Kind]["reply"]>,
    );
  }

  /** Locks up to `count` of the messages that are there now. */
  async take(
    entity: FragmentAddress,
    count: number,
    target: Partial<DemandTarget> = {},
    received: SessionReceipts = { sessionReceived: 0 },
  ) {
    const { container } = entity;
    const demandId = this.nextId++;
    const mine = (m: FromBroker) => "demandId" in m && m.demandId === demandId;
    const last = this.next((m): m is FromBroker => mine(m) && (m.kind === "drained" || m.kind === "demandEnded"));
    const limits = { messageLimit: count, byteLimit: 2 ** 40, drain: true, ...received };
    const from = this.heard.length;
    this.send({
      kind: "demand",
      container,
      demandId,
      target: { entity, source: MAIN, wants: "messages", holder: "rig", ...target },
      ...limits,
    });
    const end = await last;
    if (end.kind === "demandEnded") unwrap({ ok: false, error: end.reason });
    this.send({ kind: "closeDemand", container, demandId });
    return this.heard.slice(from).flatMap((m) => (m.kind === "push" && mine(m) ? m.messages : []));
  }

  async peekAll(entity: FragmentAddress, source: DemandTarget["source"] = MAIN) {
    const all = [];
    for (let fromSequence = 0; ; fromSequence = all.at(-1)!.sequence + 1) {
      const page = await this.run(entity, "peek", {
        source,
        fromSequence,
        count: 250,
        sessionId: null,
        state: null,
        byOperator: true,
      });
      if (page.length === 0) return all;
      all.push(...page);
    }
  }

  stats(entity: FragmentAddress) {
    return this.run(entity, "stats", { subscriptions: "all" });
  }

  async changesSince(_namespace: string, entityId: string) {
    const entry = this.entities.get(entityId);
    if (entry === undefined) return { state: "unknown" } as const;
    return entry === null
      ? ({ state: "deleted" } as const)
      : ({ state: "current", entity: entry.definition, changes: entry.changes } as const);
  }

  async restore() {}

  async fragmentsIn() {
    return [...this.entities].map(([entityId, entry]) => ({
      namespace: "default",
      entityId,
      fragment: 0,
      version: entry ? 1 : 2,
    }));
  }

  async findTarget(_namespace: string, name: string) {
    const found = [...this.entities.values()].find((entry) => entry?.definition.name === name);
    return found ? { fragments: [addressOf(found.definition)], requiresDuplicateDetection: false } : null;
  }

  private ask(container: number, command: Command) {
    this.asked.push(command);
    return this.numbered(container, `sender-${this.nextId++}`, 1, command);
  }

  private define(
    part: Pick<MessagingDefinition, "kind" | "settings"> & { namespace?: string },
    name: string,
    container: number,
    changes: TopicChange[],
  ) {
    const id = randomBytes(16).toString("hex");
    const common = {
      id,
      name,
      namespace: "default",
      version: 1,
      containers: [container],
      createdAtMs: 0,
      updatedAtMs: 0,
    };
    const definition = { ...common, ...part } as MessagingDefinition;
    this.entities.set(id, { definition, changes });
    return addressOf(definition);
  }

  private countPacks(writes: Parameters<MessagingStore["commit"]>[1]) {
    let commitBytes = 0;
    for (const { fragment, drop, putChunks, deletePacks } of writes) {
      if (drop) for (const key of this.packBytes.keys()) if (key.startsWith(fragment)) this.packBytes.delete(key);
      for (const { pack, pieces } of putChunks) {
        const bytes = pieces.reduce((sum, piece) => sum + piece.length, 0);
        commitBytes += bytes;
        this.packBytes.set(`${fragment}/${pack}`, (this.packBytes.get(`${fragment}/${pack}`) ?? 0) + bytes);
      }
      for (const pack of deletePacks) this.packBytes.delete(`${fragment}/${pack}`);
    }
    this.largestCommitBytes = Math.max(this.largestCommitBytes, commitBytes);
  }

  get storedBytes() {
    return [...this.packBytes.values()].reduce((sum, bytes) => sum + bytes, 0);
  }
}

function addressOf({ namespace, id, version, containers }: MessagingDefinition): FragmentAddress {
  return { namespace, entityId: id, version, fragment: 0, container: containers[0]! };
}
