/** A gateway whose containers answer only when and as a test says: for what a healthy broker never does. */

import { silentLogger } from "../../src/base/logger.ts";
import type { CatalogChange } from "../../src/catalog/cache.ts";
import { PeerCalls } from "../../src/cluster/peers/peer-calls.ts";
import type { Peers } from "../../src/cluster/peers/peers.ts";
import { EntityClient, type ReceiverOptions } from "../../src/entity-client/index.ts";
import { buildMessage } from "../../src/message/index.ts";
import type { Command, StoredMessage } from "../../src/model/commands.ts";
import type { NamespaceDefinition, QueueDefinition } from "../../src/model/definitions.ts";
import type { Refusal, RefusalKind, Result } from "../../src/model/errors.ts";
import type { MessageProperties } from "../../src/model/properties.ts";
import type { Demand, DemandListener, DemandTarget, Router } from "../../src/model/router.ts";
import { queueSettings } from "../../src/model/settings.ts";
import { ManualRuntime } from "../cluster/manual-runtime.ts";

class Submission {
  constructor(
    readonly command: Command,
    private readonly done: (result: Result<never>) => void,
  ) {}

  answer(value: unknown = null) {
    this.done({ ok: true, value: value as never });
  }

  refuse(kind: RefusalKind) {
    this.done({ ok: false, error: { kind, message: kind } });
  }
}

class ScriptedDemand implements Demand {
  credit = 0;
  isClosed = false;
  private drains: Array<() => void> = [];

  constructor(
    readonly target: DemandTarget,
    readonly listener: DemandListener,
  ) {}

  setCredit(count: number) {
    this.credit = count;
  }

  drain(done: () => void) {
    this.drains.push(done);
  }

  close() {
    this.isClosed = true;
  }

  push(...sequences: number[]) {
    this.credit = Math.max(0, this.credit - sequences.length);
    this.listener.messages(sequences.map((sequence) => ({ sequence, lockNonce: 1 }) as StoredMessage));
  }

  answerDrains() {
    if (this.drains.length > 0) this.credit = 0;
    for (const done of this.drains.splice(0)) done();
  }
}

export function messageWith(fields: MessageProperties["fields"] = {}) {
  return buildMessage({ fields, application: new Map(), timeToLiveMs: null, scheduledAtMs: null }, Buffer.alloc(0));
}

export class Rig {
  readonly submitted: Submission[] = [];
  readonly demands: ScriptedDemand[] = [];
  /** Containers without an owner. Each fragment is in the container of its own number. */
  readonly down = new Set<number>();
  readonly entities: EntityClient;
  private namespaces: NamespaceDefinition[] = [];
  private catalogChanged = (_: CatalogChange) => {};

  constructor(
    readonly runtime = new ManualRuntime(),
    peers: Peers = new PeerCalls({ id: "alone", role: "all" }, null, silentLogger),
  ) {
    const router: Router = {
      submit: (_, command, done) => void this.submitted.push(new Submission(command as Command, done)),
      openDemand: (_, target, listener) => this.demands[this.demands.push(new ScriptedDemand(target, listener)) - 1],
      isServing: (container) => !this.down.has(container),
    };
    const catalog = {
      findEntity: async () => null,
      findSubscription: async () => null,
      namespaces: { list: () => this.namespaces },
      onChange: (listener: (change: CatalogChange) => void) => {
        this.catalogChanged = listener;
        return () => {};
      },
    };
    this.entities = new EntityClient({ router, catalog, runtime, peers });
  }

  limitRate(maxOperationsPerSecond: number | undefined) {
    this.namespaces = [{ name: "default", maxOperationsPerSecond } as NamespaceDefinition];
    this.catalogChanged({ kind: "keys" });
  }

  get commands() {
    return this.submitted.map(({ command }) => command);
  }

  endTurn() {
    this.runtime.advance(0);
  }

  demandOn(fragment: number) {
    return this.demands.findLast(({ target }) => target.entity.fragment === fragment)!;
  }

  queue(fragments = 1, id = "orders") {
    const definition: QueueDefinition = {
      kind: "queue",
      namespace: "default",
      id,
      name: id,
      version: 1,
      createdAtMs: 0,
      updatedAtMs: 0,
      containers: Array.from({ length: fragments }, (_, fragment) => fragment),
      settings: queueSettings({}),
    };
    const source = this.entities.source({
      definition,
      subscription: null,
      source: { subscription: null, subQueue: "main" },
    });
    return { definition, source, sender: this.entities.sender(definition) };
  }

  /** `events` has the sequence number of each message handed over, "drained", and the kind of the receiver's end. */
  receiver(credit: number, options: Partial<ReceiverOptions> = {}, fragments = 1) {
    const events: Array<number | string> = [];
    const receiver = this.queue(fragments).source.receive(
      { mode: "peekLock", holder: "test", session: null, ...options },
      { message: ({ sequence }) => events.push(sequence), ended: ({ kind }: Refusal) => events.push(kind) },
    );
    receiver.setCredit(credit);
    this.endTurn();
    return { receiver, events, demand: this.demandOn(0), drain: () => receiver.drain(() => events.push("drained")) };
  }
}
