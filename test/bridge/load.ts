import { expect } from "vitest";
import { type Bus, DAY, type Readable, range, take } from "../support/bus.ts";
import { setState, startBridge, startTap, stateOf } from "./support.ts";

const OPTIONS = { maxDeliveryCount: 1 };
const SESSIONS = range(12).map((number) => `s${number}`);

export async function createEntities(bus: Bus) {
  const topic = await bus.topic({}, "events");
  return {
    plain: await bus.queue(OPTIONS, "plain"),
    partitioned: await bus.queue({ ...OPTIONS, enablePartitioning: true }, "partitioned"),
    sessions: await bus.queue({ ...OPTIONS, enablePartitioning: true, requiresSession: true }, "sessions"),
    subscription: await topic.subscription(OPTIONS, "all"),
    topic,
  };
}

type Entities = Awaited<ReturnType<typeof createEntities>>;

/** Messages in every state, all with one id. */
export async function fill({ plain, partitioned, sessions, subscription, topic }: Entities) {
  const messages = (from: number, count: number) => range(count).map((n) => ({ body: from + n, messageId: "same" }));
  for (const entity of [plain, partitioned, topic]) {
    for (const from of range(6)) await entity.send(...messages(100 * from, 100));
    await entity.sender.scheduleMessages(messages(1000, 60), new Date(Date.now() + DAY));
  }
  for (const entity of [plain, partitioned, subscription]) {
    const receiver = entity.receiver();
    const settle = (message, n: number) =>
      n % 2 ? receiver.deferMessage(message) : receiver.deadLetterMessage(message);
    await Promise.all((await take(receiver, 80)).map(settle));
    await receiver.close();
  }
  for (const sessionId of SESSIONS) {
    await sessions.send(...messages(0, 80).map((message) => ({ ...message, sessionId })));
    await setState(sessions, sessionId, `state of ${sessionId}`);
  }
}

/** Each session's in their order, and the others sorted. */
export async function contentsOf({ plain, partitioned, sessions, subscription, topic }: Entities) {
  const sorted = async (queue: Readable) => {
    const dead = (await queue.peekAll({ subQueueType: "deadLetter" })).map(({ body }) => `dead ${body}`);
    return [...dead, ...(await queue.peekAll()).map(({ state, body }) => `${state} ${body}`)].sort();
  };
  const inSessions = await sessions.peekAll();
  return {
    plain: await sorted(plain),
    partitioned: await sorted(partitioned),
    subscription: await sorted(subscription),
    scheduledInTopic: (await topic.counts()).scheduledMessageCount,
    sessions: SESSIONS.map((id) => inSessions.filter(({ sessionId }) => sessionId === id).map(({ body }) => body)),
    states: await Promise.all(SESSIONS.map((id) => stateOf(sessions, id))),
  };
}

/**
 * Kills one bridge after another, each after a seeded and growing amount of its traffic to one of the servers, until one
 * has emptied the source. The chunk that crosses the mark is lost, so the moments do not depend on the machine's speed.
 */
export async function killUntilDone(source, target, seed: number, ...rest: string[]) {
  const taps = [await startTap(source), await startTap(target)];
  let state = seed;
  const random = () => {
    state = (state * 48_271) % 0x7fff_ffff;
    return state / 0x7fff_ffff;
  };
  for (let kill = 0; ; kill++) {
    const bridge = startBridge(taps[0], taps[1], "--once", ...rest);
    const [watched, other] = kill % 2 ? taps : taps.toReversed();
    let bytesLeft = 8_000 + (1 + random()) * 6_000 * (kill + 1);
    other.passes = () => true;
    watched.passes = (chunk, isToServer) => {
      if (isToServer) bytesLeft -= chunk.length;
      if (bytesLeft < 0) bridge.child.kill("SIGKILL");
      return bytesLeft >= 0;
    };
    const code = await bridge.exited;
    if (code === 0 && kill >= 4) return;
    expect(code, `run ${kill} of seed ${seed}: ${bridge.stderr}`).toBe(null);
    await source.running.advanceClock(61_000);
  }
}
