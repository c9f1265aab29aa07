/** The ways in which messages can wait in a queue, and the operations on each. */

import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";
import Long from "long";
import { advanceClock, ROOMY } from "../servers/busway.js";
import { Client } from "./client.js";
import { MessageTemplate } from "./messages.js";
import { consume, deferred, guard, produce } from "./traffic.js";

const QUEUE = "deep";
const BODY_BYTES = 64;
/** Operations in a round: of those that are pipelined, and of those that take a request each. */
const [MANY, FEW] = [12_000, 3_000];
const AT_ONCE = 20;
const BURST = { count: FEW, atOnce: AT_ONCE };
/** Of a backlog's first messages, those that receiving from its head does not reach. */
const UNTOUCHED_PART = 0.5;
const DAY_MS = 86_400_000;
/** The schedule is spread over this time, beginning a day from now. */
const SCHEDULE_MS = 1_000 * DAY_MS;
const DESCRIPTION = "System.InvalidOperationException: the order could not be priced. ".repeat(3);

/** A fixed shuffle of the numbers below 10^8. */
const scrambled = (number) => (number * 61_803_399) % 100_000_000;
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** In the form of a config file. */
export const entitiesFor = (fields) => ({
  Queues: [{ Name: QUEUE, Properties: { ...ROOMY, RequiresSession: fields?.session !== undefined } }],
});

/** One queue with its backlog. Each operation gives the number of messages that it dealt with. */
export class Backlog {
  sent = 0;
  sampled = 0;

  constructor(server, size, fields = {}) {
    this.server = server;
    this.size = size;
    const numbered = Object.entries(fields).map(([name, of]) => [name, (number) => of(this.sent + number)]);
    this.template = new MessageTemplate({ bodyBytes: BODY_BYTES, ...Object.fromEntries(numbered) });
  }

  async counts() {
    return (await this.server.api(`entities/${QUEUE}`)).counts;
  }

  async send(count = MANY) {
    await produce(this.server, [QUEUE], { count, template: this.template, seconds: 3_600 });
    this.sent += count;
    return count;
  }

  async receive(count = MANY, { source = QUEUE, settle } = {}) {
    const consumer = await consume(this.server, [source], { limit: count, settle, checksRepeats: false });
    await consumer.until(count);
    await consumer.client.close();
    return count;
  }

  /** Calls `work` with numbers of waiting messages, in no order and never the same twice. */
  async atRandom(options, { count, atOnce }, work) {
    const client = new ServiceBusClient(this.server.connectionString);
    const receiver = client.createReceiver(QUEUE, options);
    const next = () => Long.fromNumber(this.size - ((this.sampled++ * 61_803_399) % (this.size * UNTOUCHED_PART)));
    const inTurn = async () => {
      for (const _ of range(count / atOnce)) await work(receiver, next());
    };
    await Promise.all(range(atOnce).map(inTurn));
    await client.close();
    return count;
  }

  peek(pace = BURST, options = {}) {
    return this.atRandom(options, pace, async (receiver, fromSequenceNumber) => {
      if ((await receiver.peekMessages(1, { fromSequenceNumber })).length !== 1) throw new Error("A peek was empty.");
    });
  }

  receiveDeferred() {
    return this.atRandom({}, BURST, async (receiver, sequenceNumber) => {
      const [message] = await receiver.receiveDeferredMessages(sequenceNumber);
      await receiver.completeMessage(message);
    });
  }

  /** Accepts the next session, completes some of its messages and lets go, again and again. */
  async receiveSessions(sessionCount, eachCount) {
    const client = await Client.open(this.server);
    let received = 0;
    const inTurn = async () => {
      for (const _ of range(sessionCount / AT_ONCE)) {
        const done = deferred();
        let left = eachCount;
        const message = (_number, deliveryId) => {
          client.accept(deliveryId);
          received++;
          if (--left === 0) done.resolve();
        };
        const link = await client.attachReceiver(QUEUE, { message }, { nextSession: true });
        client.grant(link, eachCount);
        await done.promise;
        client.detach(link);
      }
    };
    await guard(client, Promise.all(range(AT_ONCE).map(inTurn)), () => received);
    await client.close();
    return received;
  }

  /** Moves the clock on until about `MANY` more have fallen due, which are scattered over the whole backlog. */
  async activate() {
    const before = await this.counts();
    await advanceClock(this.server, (this.activated ? 0 : DAY_MS) + (SCHEDULE_MS * MANY) / this.size);
    this.activated = true;
    for (let last = before, now = await this.counts(); ; last = now, now = await this.counts()) {
      if (now.active > before.active && now.active === last.active) return now.active - before.active;
      await sleep(250);
    }
  }
}

const peek = (it, pace) => it.peek(pace);
const defer = (client, deliveryId) => client.defer(deliveryId);
const deadLetter = (client, deliveryId) => client.deadLetter(deliveryId, DESCRIPTION);

/** For each kind: its messages, what is done to them once they are sent, and the operations that are timed. */
export const KINDS = {
  active: { operations: { Send: (it) => it.send(), Receive: (it) => it.receive(), Peek: peek } },
  scheduled: {
    fields: (nowMs) => ({ scheduledAtMs: (number) => nowMs + DAY_MS + scrambled(number) * (SCHEDULE_MS / 1e8) }),
    operations: { Send: (it) => it.send(), Peek: peek, Activate: (it) => it.activate() },
  },
  deferred: {
    async prepare(it) {
      await it.receive(it.size, { settle: defer });
      while ((await it.counts()).deferred < it.size) await sleep(100);
    },
    operations: { Send: (it) => it.send(), Receive: (it) => it.receiveDeferred(), Peek: peek },
  },
  dead: {
    async prepare(it) {
      await it.receive(it.size, { settle: deadLetter });
      while ((await it.counts()).deadLetter < it.size) await sleep(100);
    },
    operations: {
      Send: (it) => it.send(),
      Receive: (it) => it.receive(MANY, { source: `${QUEUE}/$DeadLetterQueue` }),
      Peek: (it, pace) => it.peek(pace, { subQueueType: "deadLetter" }),
    },
  },
  sessions: {
    fields: () => ({ session: (number) => number % 1_000 }),
    operations: { Send: (it) => it.send(), Receive: (it) => it.receiveSessions(240, 50), Peek: peek },
  },
  "session-each": {
    fields: () => ({ session: scrambled }),
    operations: { Send: (it) => it.send(), Receive: (it) => it.receiveSessions(FEW, 1), Peek: peek },
  },
};
