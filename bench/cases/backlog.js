/** Memory, the time to start and the cost of each operation, with 100,000 messages waiting and with 10,000,000. */

import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";
import Long from "long";
import { Client } from "../load/client.js";
import { MessageTemplate } from "../load/messages.js";
import { consume, deferred, guard, produce } from "../load/traffic.js";
import { figure, median, table, withServers } from "../report.js";
import { advanceClock, ROOMY, startOn } from "../servers/busway.js";

const QUEUE = "deep";
const SMALL = 100_000;
/** The default cache holds all of the smaller backlog, and this one holds little of it. */
const LEAST_CACHE = ["--cache-mb", "1"];
const BODY_BYTES = 64;
/** Operations in a round: of those that are pipelined, and of those that take a request each. */
const [MANY, FEW] = [12_000, 3_000];
const AT_ONCE = 20;
/** Of a backlog's first messages, those that receiving from its head does not reach. */
const UNTOUCHED_PART = 0.5;
const DAY_MS = 86_400_000;
/** The schedule is spread over this time, beginning a day from now. */
const SCHEDULE_MS = 1_000 * DAY_MS;
const DESCRIPTION = "System.InvalidOperationException: the order could not be priced. ".repeat(3);

/** A fixed shuffle of the numbers below 10^8. */
const scrambled = (number) => (number * 61_803_399) % 100_000_000;
const range = (count) => Array.from({ length: count }, (_, index) => index);

/** One queue with its backlog. Each operation gives the number of messages that it dealt with. */
class Backlog {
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
  async atRandom(options, work) {
    const client = new ServiceBusClient(this.server.connectionString);
    const receiver = client.createReceiver(QUEUE, options);
    const next = () => Long.fromNumber(this.size - ((this.sampled++ * 61_803_399) % (this.size * UNTOUCHED_PART)));
    const inTurn = async () => {
      for (const _ of range(FEW / AT_ONCE)) await work(receiver, next());
    };
    await Promise.all(range(AT_ONCE).map(inTurn));
    await client.close();
    return FEW;
  }

  peek(options = {}) {
    return this.atRandom(options, async (receiver, fromSequenceNumber) => {
      if ((await receiver.peekMessages(1, { fromSequenceNumber })).length !== 1) throw new Error("A peek was empty.");
    });
  }

  receiveDeferred() {
    return this.atRandom({}, async (receiver, sequenceNumber) => {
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

const defer = (client, deliveryId) => client.defer(deliveryId);
const deadLetter = (client, deliveryId) => client.deadLetter(deliveryId, DESCRIPTION);

/** For each kind: its messages, what is done to them once they are sent, and the operations that are timed. */
const KINDS = {
  active: { operations: { Send: (it) => it.send(), Receive: (it) => it.receive(), Peek: (it) => it.peek() } },
  scheduled: {
    fields: (nowMs) => ({ scheduledAtMs: (number) => nowMs + DAY_MS + scrambled(number) * (SCHEDULE_MS / 1e8) }),
    operations: { Send: (it) => it.send(), Peek: (it) => it.peek(), Activate: (it) => it.activate() },
  },
  deferred: {
    async prepare(it) {
      await it.receive(it.size, { settle: defer });
      while ((await it.counts()).deferred < it.size) await sleep(100);
    },
    operations: { Send: (it) => it.send(), Receive: (it) => it.receiveDeferred(), Peek: (it) => it.peek() },
  },
  dead: {
    async prepare(it) {
      await it.receive(it.size, { settle: deadLetter });
      while ((await it.counts()).deadLetter < it.size) await sleep(100);
    },
    operations: {
      Send: (it) => it.send(),
      Receive: (it) => it.receive(MANY, { source: `${QUEUE}/$DeadLetterQueue` }),
      Peek: (it) => it.peek({ subQueueType: "deadLetter" }),
    },
  },
  sessions: {
    fields: () => ({ session: (number) => number % 1_000 }),
    operations: { Send: (it) => it.send(), Receive: (it) => it.receiveSessions(240, 50), Peek: (it) => it.peek() },
  },
  "session-each": {
    fields: () => ({ session: scrambled }),
    operations: { Send: (it) => it.send(), Receive: (it) => it.receiveSessions(FEW, 1), Peek: (it) => it.peek() },
  },
};

export const BACKLOG_KINDS = Object.keys(KINDS);

const totalCpu = (server) => Object.values(server.cpuMicros()).reduce((sum, micros) => sum + micros, 0);

function measure(store, { fields, prepare, operations }, size, rounds, flags) {
  const given = fields?.(Date.now());
  const Queues = [{ Name: QUEUE, Properties: { ...ROOMY, RequiresSession: given?.session !== undefined } }];
  return withServers([() => startOn(store, { Queues }, flags)], async (server) => {
    const backlog = new Backlog(server, size, given);
    await backlog.send(size);
    await prepare?.(backlog);
    // A process that has both filled a backlog and worked on it has more memory than one that has done either.
    for (const operation of Object.values(operations)) await operation(backlog);
    const filledMiB = server.memoryMiB("VmHWM");
    const startMs = await server.restart("SIGKILL");
    const costs = new Map(Object.keys(operations).map((name) => [name, []]));
    for (const round of range(rounds + 1)) {
      for (const [name, operation] of Object.entries(operations)) {
        const before = totalCpu(server);
        const count = await operation(backlog);
        if (round > 0) costs.get(name).push((totalCpu(server) - before) / count);
      }
    }
    return { startMs, peakMiB: Math.max(filledMiB, server.memoryMiB("VmHWM")), costs };
  });
}

export async function backlog({ store, kinds, messages = 10_000_000, rounds }) {
  // More would use up the smaller backlog.
  const fewRounds = Math.min(rounds, 3);
  for (const kind of kinds) {
    const cached = await measure(store, KINDS[kind], SMALL, fewRounds);
    const uncached = await measure(store, KINDS[kind], SMALL, fewRounds, LEAST_CACHE);
    const { startMs, peakMiB, costs } = await measure(store, KINDS[kind], messages, fewRounds);
    const compared = [...costs].map(([name, values]) => {
      const cost = median(values);
      const ratioTo = (small) => `${figure(cost / median(small.costs.get(name)))}x`;
      return [`${name}, CPU µs`, `${figure(cost)}, ${ratioTo(cached)} (${ratioTo(uncached)})`];
    });
    table(`${figure(messages)} waiting on ${store}, against ${figure(SMALL)} (and with a cache of 1 MiB)`, [
      { Kind: kind, "Peak MiB": peakMiB, "Serving after, ms": startMs, ...Object.fromEntries(compared) },
    ]);
  }
}
