import { expect, test } from "vitest";
import type { Delivery, Operation } from "./checker/history.ts";
import { checkAround } from "./checker/lost-time.ts";

const LOST = { fromMs: 100, untilMs: 200 };
const at = (startMs: number) => ({ outcome: "succeeded", startMs, endMs: startMs + 1 }) as const;

function sent(token: string, atMs: number): Operation {
  const facts = { tokens: [token], destinations: ["queue"], stream: null, notBeforeMs: null, completes: null };
  return { kind: "send", ...facts, ...at(atMs) };
}

function completed(token: string, sequence: bigint, atMs: number): Operation[] {
  const lock = { lockedUntilMs: atMs + 5, lockEpoch: null, session: null };
  const seen = { place: "queue", token, sequence, isDeadLetter: false, deliveryCount: 0, edit: null };
  const delivery: Delivery = { kind: "deliver", ...seen, ...lock, ...at(atMs) };
  return [delivery, { kind: "settle", delivery, action: "complete", ...at(atMs + 2) }];
}

function findingsOf(operations: Operation[], isForwarded = false) {
  const history = {
    places: [{ path: "queue" }],
    operations: [...operations, { kind: "recover", ...at(900) } as const],
  };
  return checkAround(history, LOST, () => isForwarded).join("\n");
}

test("what was sent, completed or on its way between stores in lost time may be undone", () => {
  expect(findingsOf([sent("a", 150)])).toBe("");
  expect(findingsOf([sent("a", 10), ...completed("a", 1n, 150), ...completed("a", 1n, 300)])).toBe("");
  expect(findingsOf([sent("a", 10)], true)).toBe("");
});

test("nothing else may be", () => {
  expect(findingsOf([sent("a", 10)])).toContain("a in queue is missing");
  expect(findingsOf([sent("a", 300)], true)).toContain("a in queue is missing");
  expect(findingsOf([sent("a", 10), ...completed("a", 1n, 50), ...completed("a", 1n, 300)])).toContain(
    "removed 2 times",
  );
});

test("a number from lost time may not be given again", () => {
  const operations = [sent("a", 150), ...completed("a", 1n, 160), sent("b", 300), ...completed("b", 1n, 310)];
  expect(findingsOf(operations)).toBe("The number 1 of queue was given to a and b");
});
