import type { ServiceBusMessage } from "@azure/service-bus";
import { describe, expect, test } from "vitest";
import {
  bodies,
  eventually,
  expectNotAllowed,
  expectNothing,
  expectRefusal,
  MINUTE,
  range,
  SECOND,
  take,
  takeOne,
  useBus,
} from "../support/bus.ts";

const { server, bus, fromNow } = useBus();

const sessionQueue = (options = {}) => bus.queue({ requiresSession: true, ...options });
const inSession = (sessionId: string, ...items: unknown[]): ServiceBusMessage[] =>
  items.map((body) => ({ body, sessionId }));

async function listSessions(path: string, sessionStateUpdatedAfter?: Date) {
  const ids: string[] = [];
  for await (const id of bus.client.listMessageSessions(path, { sessionStateUpdatedAfter })) ids.push(id);
  return ids;
}

describe.concurrent("accepting a session", () => {
  test("its holder gets its messages in order, present and future, and nobody else can take it", async () => {
    const queue = await sessionQueue();
    await queue.send(...inSession("a", 1), ...inSession("b", "other"), ...inSession("a", 2));
    const session = await queue.session("a");
    expect(Number(session.sessionLockedUntilUtc)).toBeGreaterThan(Number(await fromNow(30 * SECOND)));
    await expectRefusal(queue.session("a"), "SessionCannotBeLocked");
    await queue.send(...inSession("a", 3));
    expect(bodies(await take(session, 3))).toEqual([1, 2, 3]);
    await expectNothing(session);
  });

  test("an empty session can be accepted by its id", async () => {
    const queue = await sessionQueue();
    const session = await queue.session("replies", { receiveMode: "receiveAndDelete" });
    await queue.send(...inSession("replies", "answer"));
    expect((await takeOne(session)).body).toBe("answer");
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 0 });
  });

  test("the next session is the free one whose message has waited longest", async () => {
    const queue = await sessionQueue();
    for (const sessionId of ["held", "z", "a", "z"]) await queue.send(...inSession(sessionId, 1));
    await queue.session("held");
    expect((await queue.nextSession()).sessionId).toBe("z");
    expect((await queue.nextSession()).sessionId).toBe("a");
  });

  test("those who wait for a session each get a different one when messages come", async () => {
    const queue = await sessionQueue();
    const waiting = Promise.all(range(8).map(() => queue.nextSession()));
    await queue.peekAll();
    for (const index of range(8)) await queue.send(...inSession(`s${index}`, index));
    expect((await waiting).map(({ sessionId }) => sessionId).sort()).toEqual(range(8).map((index) => `s${index}`));
  });

  test("a session that its holder closes goes to one who is waiting, with its unsettled messages uncounted", async () => {
    const queue = await sessionQueue();
    await queue.send(...inSession("a", 1, 2, 3));
    const first = await queue.nextSession();
    await first.completeMessage((await take(first, 2))[0]);
    const waiting = queue.nextSession();
    await first.close();
    expect(await take(await waiting, 2)).toMatchObject([
      { body: 2, deliveryCount: 0 },
      { body: 3, deliveryCount: 0 },
    ]);
  });

  test("a session is free again as soon as its receiver or its connection has closed", async () => {
    const queue = await sessionQueue();
    for (const _ of range(5)) await (await queue.session("a")).close();
    const other = bus.newClient();
    await other.acceptSession(queue.name, "a");
    await other.close();
    await eventually(() => queue.session("a"));
  });

  test("a client that has stopped waiting keeps no session from others", async () => {
    const queue = await sessionQueue();
    const impatient = bus.newClient({ retryOptions: { maxRetries: 0, timeoutInMs: 1500 } });
    await expectRefusal(impatient.acceptNextSession(queue.name), "ServiceTimeout");
    await queue.send(...inSession("a", 1));
    expect(await takeOne(await queue.nextSession())).toMatchObject({ sessionId: "a", deliveryCount: 0 });
  });

  test("sessions are needed where they are required, and refused where they are not", async () => {
    const [required, plain] = [await sessionQueue(), await bus.queue()];
    await expectNotAllowed(required.send("no id"), /session/);
    await expectNotAllowed(required.receiver().receiveMessages(1), /session/);
    await expect(plain.session("a")).rejects.toThrow(/session/i);
    await expect(plain.nextSession()).rejects.toThrow(/session/i);
  });
});

describe.concurrent("within a session", () => {
  test("an abandoned message is the next one served", async () => {
    const queue = await sessionQueue();
    await queue.send(...inSession("a", 1, 2));
    const session = await queue.session("a");
    await session.abandonMessage(await takeOne(session));
    expect(await take(session, 2)).toMatchObject([{ body: 1, deliveryCount: 1 }, { body: 2 }]);
  });

  test("a deferred message is there for whoever holds the session", async () => {
    const queue = await sessionQueue();
    await queue.send(...inSession("a", "later"));
    const first = await queue.session("a");
    const message = await takeOne(first);
    await first.deferMessage(message);
    await first.close();
    const number = message.sequenceNumber ?? [];
    await expectRefusal((await queue.session("b")).receiveDeferredMessages(number), "MessageNotFound");
    const second = await queue.session("a");
    await second.completeMessage((await second.receiveDeferredMessages(number))[0]);
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 0 });
  });

  test("a peek shows the session's own messages, and without a session it shows all", async () => {
    const queue = await sessionQueue();
    await queue.send(...inSession("a", 1), ...inSession("b", 2), ...inSession("a", 3));
    expect(bodies(await (await queue.session("a")).peekMessages(10))).toEqual([1, 3]);
    expect(bodies(await queue.peekAll())).toEqual([1, 2, 3]);
  });

  test("state is null until set, outlives the messages and the lock, counts as size and can be cleared", async () => {
    const queue = await sessionQueue();
    const first = await queue.session("a");
    expect(await first.getSessionState()).toBeNull();
    await first.setSessionState({ step: 2 });
    await first.close();
    expect((await bus.admin.getQueueRuntimeProperties(queue.name)).sizeInBytes).toBeGreaterThan(0);
    expect(await (await queue.session("b")).getSessionState()).toBeNull();
    const second = await queue.session("a");
    expect(await second.getSessionState()).toEqual({ step: 2 });
    await expect(second.setSessionState(Buffer.alloc(300 * 1024))).rejects.toThrow(/size|large|exceed/i);
    await second.setSessionState(null);
    expect(await second.getSessionState()).toBeNull();
  });

  test("empty state, which is what the Go SDK sends for none, clears it", async () => {
    const queue = await sessionQueue();
    const session = await queue.session("a");
    await session.setSessionState("something");
    await session.setSessionState(Buffer.alloc(0));
    expect(await session.getSessionState()).toBeNull();
  });

  test("a subscription has sessions of its own, and dead-letters a copy that has no session id", async () => {
    const topic = await bus.topic();
    const [first, second] = await Promise.all(range(2).map(() => topic.subscription({ requiresSession: true })));
    await topic.send(...inSession("a", "in order"), "no id");
    for (const subscription of [first, second]) {
      expect(await takeOne(await subscription.nextSession())).toMatchObject({ body: "in order", sessionId: "a" });
    }
    const [deadLetter] = await first.takeDeadLetters(1);
    expect(deadLetter).toMatchObject({
      body: "no id",
      deadLetterReason: expect.stringMatching(/^Session id is null/i),
    });
  });

  test("workers that compete for sessions handle each one's messages once and in order", async () => {
    const queue = await sessionQueue();
    await queue.send(...range(120).flatMap((index) => inSession(`s${index % 12}`, index)));
    const handled = new Map<string, number[]>();
    const work = async () => {
      for (const _ of range(6)) {
        const session = await queue.nextSession();
        const messages = await take(session, 5);
        handled.set(session.sessionId, [...(handled.get(session.sessionId) ?? []), ...bodies(messages)]);
        await Promise.all(messages.map((message) => session.completeMessage(message)));
        await session.close();
      }
    };
    await Promise.all(range(4).map(work));
    for (const index of range(12)) expect(handled.get(`s${index}`)).toEqual(range(10).map((step) => index + 12 * step));
  });

  test("listing goes through more sessions than fit a page", async () => {
    const queue = await sessionQueue();
    const ids = range(230).map((index) => `s${String(index).padStart(3, "0")}`);
    await queue.send(...ids.flatMap((id) => inSession(id, 1)));
    expect(await listSessions(queue.name)).toEqual(ids);
  });
});

describe("sessions over time", () => {
  test("a lock that lapses frees the session, counts the delivery and refuses its old holder", async () => {
    const queue = await sessionQueue({ lockDuration: "PT1M" });
    await queue.send(...inSession("a", "slow"));
    const first = await queue.session("a");
    const message = await takeOne(first);
    await server.advanceClock(61 * SECOND);
    await expectRefusal(first.completeMessage(message), "SessionLockLost");
    await expectRefusal(first.renewSessionLock(), "SessionLockLost");
    expect(await takeOne(await queue.nextSession())).toMatchObject({ body: "slow", deliveryCount: 1 });
  });

  test("renewing keeps the session and all its messages", async () => {
    const queue = await sessionQueue({ lockDuration: "PT1M" });
    await queue.send(...inSession("a", "long job"));
    const session = await queue.session("a");
    const message = await takeOne(session);
    for (const _ of range(3)) {
      const before = Number(session.sessionLockedUntilUtc);
      await server.advanceClock(35 * SECOND);
      expect(Number(await session.renewSessionLock())).toBeGreaterThanOrEqual(before + 34 * SECOND);
    }
    await expectRefusal(queue.session("a"), "SessionCannotBeLocked");
    await session.completeMessage(message);
  });

  test("a scheduled message makes its session available when it comes due", async () => {
    const queue = await sessionQueue();
    await queue.sender.scheduleMessages(inSession("a", "due"), await fromNow(10 * MINUTE));
    const waiting = queue.nextSession();
    await server.advanceClock(10 * MINUTE);
    expect((await takeOne(await waiting)).body).toBe("due");
  });

  test("listing gives the sessions with messages or state, or those whose state changed after a time", async () => {
    const queue = await sessionQueue();
    const setState = async (sessionId: string) => {
      const session = await queue.session(sessionId);
      await session.setSessionState("state");
      await session.close();
    };
    expect(await listSessions(queue.name)).toEqual([]);
    await queue.send(...inSession("messages", 1));
    await setState("early");
    const between = await fromNow(5 * MINUTE);
    await server.advanceClock(10 * MINUTE);
    await setState("late");
    expect(await listSessions(queue.name)).toEqual(["early", "late", "messages"]);
    expect(await listSessions(queue.name, between)).toEqual(["late"]);
  });
});
