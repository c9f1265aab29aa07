import fc from "fast-check";
import { expect, test } from "vitest";
import { STEP_LIMITS } from "../../src/messaging/budget.ts";
import type { StoredMessage } from "../../src/model/commands.ts";
import { TINY_STEPS } from "../faults/simulation/step-watch.ts";
import { ABANDON, COMPLETE, message, nameOf, Rig } from "./rig.ts";

const MAX_DELIVERIES = 3;
const SUBSCRIPTIONS = ["a", "b"] as const;

interface Expected {
  readonly name: string;
  place: "main" | "deadLetter";
  deferred: boolean;
  failures: number;
  lock: StoredMessage | null;
  /** Its lock has come through a crash, so its delivery may never have arrived. */
  mayBeUnseen?: boolean;
}

const subscription = fc.constantFrom(...SUBSCRIPTIONS);
const step = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.record({
      do: fc.constant("send"),
      sizes: fc.array(fc.constantFrom(10, 10, 900, 40_000, 300_000), { minLength: 1, maxLength: 6 }),
    }),
  },
  {
    weight: 4,
    arbitrary: fc.record({ do: fc.constant("take"), subscription, count: fc.integer({ min: 1, max: 12 }) }),
  },
  {
    weight: 6,
    arbitrary: fc.record({
      do: fc.constant("settle"),
      subscription,
      every: fc.integer({ min: 1, max: 3 }),
      how: fc.constantFrom("complete", "complete", "abandon", "defer", "deadLetter", "release"),
    }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constantFrom("crash", "move", "wait", "lapse") }) },
);

test.each([
  ["usual", STEP_LIMITS],
  ["tiny", TINY_STEPS],
])(
  "a topic behaves like a plain list for each subscription, through merges, moves and crashes: %s steps",
  async (_, stepLimits) => {
    const property = fc.asyncProperty(fc.array(step, { minLength: 40, maxLength: 80 }), async (steps) => {
      const rig = await Rig.open({ stepLimits });
      try {
        const settings = { maxDeliveryCount: MAX_DELIVERIES, lockDurationMs: 300_000 };
        const topic = rig.topic("t", { a: settings, b: settings }, { maxMessageSizeInKilobytes: 1024 });
        const lists = { a: [] as Expected[], b: [] as Expected[] };
        const everything = () => [...lists.a, ...lists.b];
        const fail = (entry: Expected) => {
          if (++entry.failures >= MAX_DELIVERIES) entry.place = "deadLetter";
        };
        let sent = 0;

        for (const step of steps) {
          if (step.do === "send") {
            const names = step.sizes.map(() => `m${sent++}`);
            await rig.run(topic, "send", {
              messages: names.map((name, i) => message(name, { padTo: step.sizes[i]! })),
            });
            for (const list of Object.values(lists)) {
              list.push(
                ...names.map((name): Expected => ({ name, place: "main", deferred: false, failures: 0, lock: null })),
              );
            }
          } else if (step.do === "take") {
            const due = lists[step.subscription]
              .filter((e) => e.place === "main" && !e.deferred && !e.lock)
              .slice(0, step.count);
            const taken = await rig.take(topic, step.count, {
              source: { subscription: step.subscription, subQueue: "main" },
            });
            expect(taken.map((m) => [nameOf(m), m.deliveryCount])).toEqual(due.map((e) => [e.name, e.failures]));
            for (const [i, entry] of due.entries()) Object.assign(entry, { lock: taken[i]!, mayBeUnseen: false });
          } else if (step.do === "settle") {
            const chosen = lists[step.subscription].filter((e) => e.lock).filter((_, i) => i % step.every === 0);
            const outcome = step.how === "complete" ? COMPLETE : { ...ABANDON, kind: step.how };
            const source = { subscription: step.subscription, subQueue: "main" } as const;
            expect(await rig.run(topic, "settle", { source, locks: chosen.map((e) => e.lock!), outcome })).toBeNull();
            for (const entry of chosen) {
              entry.lock = null;
              entry.deferred = step.how === "defer";
              if (step.how === "abandon") fail(entry);
              if (step.how === "deadLetter") entry.place = "deadLetter";
            }
            if (step.how === "complete")
              lists[step.subscription] = lists[step.subscription].filter((e) => !chosen.includes(e));
          } else if (step.do === "move") {
            await rig.move();
            for (const entry of everything()) entry.mayBeUnseen = false;
          } else if (step.do === "wait") {
            rig.advance(2_500);
          } else if (step.do === "crash") {
            await rig.age(topic);
            await rig.load();
            for (const entry of everything()) entry.mayBeUnseen = true;
          } else {
            rig.advance(300_000);
            await rig.stats(topic);
            for (const entry of everything().filter((e) => e.lock)) {
              entry.lock = null;
              if (!entry.mayBeUnseen) fail(entry);
            }
          }
        }

        await rig.load();
        for (const name of SUBSCRIPTIONS) {
          for (const subQueue of ["main", "deadLetter"] as const) {
            const stored = await rig.peekAll(topic, { subscription: name, subQueue });
            expect(stored.map((m) => [nameOf(m), m.deliveryCount, m.state === "deferred"])).toEqual(
              lists[name].filter((e) => e.place === subQueue).map((e) => [e.name, e.failures, e.deferred]),
            );
          }
        }
        expect(rig.losses).toEqual([]);
      } finally {
        await rig.close();
      }
    });
    await fc.assert(property, { seed: 20_261, numRuns: 15, endOnFailure: true });
  },
);
