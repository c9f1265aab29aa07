import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "./client.js";
import { MessageTemplate } from "./messages.js";

/** No run sends more than this, however long it is given. */
const MAX_MESSAGES = 20_000_000;
const SILENCE_LIMIT_MS = 60_000;

/**
 * Sends on one connection until the count or the time is reached, with at most `inFlight` messages unacknowledged on
 * each queue, at most `perSecond` in all, and at most `maxLead` ahead of the consumer. Gives the count, and the time that each acknowledgement took if asked.
 */
export async function produce(server, queues, options = {}) {
  const {
    count = MAX_MESSAGES,
    seconds = 900,
    inFlight = 1_000,
    perSecond = Number.POSITIVE_INFINITY,
    signal,
  } = options;
  const {
    template = new MessageTemplate(),
    timed = false,
    progress = { sent: 0, received: 0 },
    maxLead = MAX_MESSAGES,
    copies = 1,
    tickMs = 5,
  } = options;
  const client = await Client.open(server);
  const done = deferred();
  const latenciesMs = [];
  const unacknowledged = new Map();
  let sent = 0;
  let acknowledged = 0;
  let allowed = 0;
  let over = false;

  const fill = (link) => {
    let pending = unacknowledged.get(link) ?? 0;
    const most = over ? 0 : Math.min(allowed, progress.received / copies + maxLead);
    for (; pending < inFlight && sent < most && client.canSend(link); pending++) {
      client.send(link, template.stamp(sent++), timed ? performance.now() : 0);
    }
    unacknowledged.set(link, pending);
    progress.sent = sent;
    if (acknowledged === sent && (over || sent === count)) done.resolve();
  };
  const accepted = (sentAtMs, link) => {
    acknowledged++;
    if (timed) latenciesMs.push(performance.now() - sentAtMs);
    unacknowledged.set(link, unacknowledged.get(link) - 1);
    fill(link);
  };
  const links = await guard(
    client,
    Promise.all(queues.map((queue) => client.attachSender(server.address(queue), { ready: fill, accepted }))),
  );
  const startedAtMs = performance.now();
  const pace = () => {
    const elapsedSeconds = (performance.now() - startedAtMs) / 1000;
    allowed = Math.min(count, perSecond * (elapsedSeconds + tickMs / 1000));
    over = elapsedSeconds >= seconds || signal?.aborted === true;
    // Under a rate limit the first link would otherwise take every turn.
    links.push(links.shift());
    for (const link of links) fill(link);
  };
  const timer = setInterval(pace, tickMs);
  pace();
  await guard(client, done.promise, () => acknowledged).finally(() => clearInterval(timer));
  const elapsedMs = performance.now() - startedAtMs;
  await client.close();
  return { count: sent, elapsedMs, latenciesMs };
}

/**
 * Receives under peek-lock on one connection, and completes each message unless `settle` does something else. With
 * `awaits`, each is completed singly and holds its credit until the server has answered. `sessions` names one for each
 * source. `until(total)` waits for that many, and fails if one source gave a message twice.
 */
export async function consume(server, sources, options = {}) {
  const { credit = 1_000, limit = Number.POSITIVE_INFINITY, progress = {}, checksRepeats = true } = options;
  const { settle, awaits, arrived, nextSession, sessions } = options;
  const client = await Client.open(server);
  const done = deferred();
  let received = 0;
  let expected = Number.POSITIVE_INFINITY;
  const topUp = (link, held = 0) => client.grant(link, Math.min(credit - held, limit - link.deliveryCount));
  const listen = () => {
    const seen = new Uint8Array(checksRepeats ? MAX_MESSAGES / 8 : 0);
    let held = 0;
    let link;
    let isTopUpDue = false;
    const topUpForAnswers = () => {
      isTopUpDue = false;
      topUp(link, held);
    };
    const finished = () => {
      held--;
      // An SDK gives credit back for each message that it has settled. Here one frame serves the answers of one read.
      if (awaits && !isTopUpDue) {
        isTopUpDue = true;
        queueMicrotask(topUpForAnswers);
      } else if (!awaits && link.credit <= credit / 2 && link.deliveryCount + link.credit < limit) topUp(link);
      progress.received = ++received;
      if (received === expected) done.resolve();
    };
    const message = (number, deliveryId, from) => {
      if (checksRepeats && seen[number >> 3] & (1 << (number & 7)))
        done.reject(new Error(`${server.name} gave message ${number} twice.`));
      seen[number >> 3] |= 1 << (number & 7);
      link = from;
      held++;
      arrived?.(number);
      if (awaits) return client.acceptAndWait(deliveryId, finished);
      if (settle) settle(client, deliveryId, number);
      else client.accept(deliveryId);
      finished();
    };
    return { message };
  };
  const attach = (source, index) =>
    client.attachReceiver(server.address(source), listen(), { nextSession, session: sessions?.[index] });
  const links = await guard(client, Promise.all(sources.map(attach)));
  const startedAtMs = performance.now();
  for (const link of links) topUp(link);
  return {
    client,
    async until(total) {
      expected = total;
      if (received === total) done.resolve();
      await guard(client, done.promise, () => received);
      return { count: total, elapsedMs: performance.now() - startedAtMs };
    },
  };
}

/** One producer and one consumer at once, until all that was sent has been received. */
export async function flow(server, queues, { sources = queues, copies = 1, ...options } = {}) {
  const progress = options.progress ?? { sent: 0, received: 0 };
  const consumer = await consume(server, sources, {
    credit: Math.max(options.inFlight ?? 1_000, 10),
    ...options,
    progress,
  });
  const before = server.cpuMicros();
  const startedAtMs = performance.now();
  const { count, latenciesMs } = await produce(server, queues, { ...options, copies, progress });
  await consumer.until(count * copies);
  const seconds = (performance.now() - startedAtMs) / 1000;
  // RabbitMQ answers a completion before it has stored it, and undoes the last ones if the connection closes at once.
  await sleep(options.settlesWithinMs ?? (options.awaits ? 200 : 0));
  await consumer.client.close();
  const cpuByPart = Object.entries(server.cpuMicros()).map(([part, micros]) => [
    part,
    (micros - before[part]) / (count * copies),
  ]);
  return {
    rate: (count * copies) / seconds,
    cpu: cpuByPart.reduce((sum, [, micros]) => sum + micros, 0),
    cpuByPart: Object.fromEntries(cpuByPart),
    latenciesMs,
  };
}

/** Fails if the server refuses something, or if `progress` stands still for long. */
export function guard(client, work, progress = () => 0) {
  let timer;
  const stalled = new Promise((_, reject) => {
    let last = progress();
    timer = setInterval(() => {
      if (progress() === last) reject(new Error(`The run stalled at ${last}.`));
      last = progress();
    }, SILENCE_LIMIT_MS);
  });
  return Promise.race([work, client.failure, stalled]).finally(() => clearInterval(timer));
}

export function deferred() {
  const result = {};
  result.promise = new Promise((resolve, reject) => Object.assign(result, { resolve, reject }));
  result.promise.catch(() => {});
  return result;
}
