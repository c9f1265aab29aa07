/** What is still promised when stores lose their last moments, as after the promotion of asynchronous standbys. */

import { check } from "./checker.ts";
import { Evidence, removalsOf } from "./evidence.ts";
import {
  groupBy,
  type History,
  mayHaveHappened,
  type Operation,
  ofKind,
  type Send,
  succeeded,
  type Timed,
} from "./history.ts";

/** Every store has all that happened before it, and nothing of the lost site ran after it. */
export interface LostTime {
  readonly fromMs: number;
  readonly untilMs: number;
}

/**
 * A message that was sent in lost time may be lost, and one that was touched then may come back. All others are held to
 * every promise. `isForwarded` tells sends whose messages pass between stores: one that was on its way counts as sent then.
 */
export function checkAround(history: History, lost: LostTime, isForwarded: (send: Send) => boolean): string[] {
  const overlaps = ({ startMs, endMs }: Timed) => startMs < lost.untilMs && endMs > lost.fromMs;
  const evidence = new Evidence(history);
  const hadArrived = ({ tokens, destinations }: Send) =>
    tokens.every((token) =>
      destinations.every((path) =>
        evidence.copy(path, token).stored.some(({ deliveries }) => deliveries.some(({ endMs }) => endMs < lost.fromMs)),
      ),
    );
  const unsafeSends = evidence.sends.filter(
    (send) => overlaps(send) || (send.startMs < lost.untilMs && isForwarded(send) && !hadArrived(send)),
  );
  const mayBeLost = new Set(unsafeSends.flatMap(tokensOf));
  const touched = new Set([...mayBeLost, ...history.operations.filter(overlaps).flatMap(tokensOf)]);

  const missing = evidence.copies.filter(
    ({ token, place, sends, stored }) =>
      !mayBeLost.has(token) &&
      !place.atMostOnce &&
      sends.some(succeeded) &&
      !stored.flatMap(removalsOf).some(mayHaveHappened),
  );
  const untouched = history.operations.flatMap((operation): Operation[] => {
    if (operation.kind === "send")
      return [{ ...operation, tokens: operation.tokens.filter((each) => !touched.has(each)) }];
    if (operation.kind === "writeState" && overlaps(operation))
      return [{ ...operation, outcome: "unknown", endMs: Number.POSITIVE_INFINITY }];
    return tokensOf(operation).some((token) => touched.has(token)) ? [] : [operation];
  });
  return [
    ...missing.map(({ name }) => `${name} is missing, although it was not sent in lost time`),
    ...numbersGivenTwice(history),
    ...check({ ...history, operations: untouched }).map(({ finding }) => finding),
  ];
}

export function numbersGivenTwice({ operations }: History): string[] {
  const byNumber = groupBy(ofKind(operations, "deliver"), ({ place, sequence }) => `${sequence} of ${place}`);
  return [...byNumber].flatMap(([number, deliveries]) => {
    const tokens = [...new Set(deliveries.map(({ token }) => token))];
    return tokens.length > 1 ? `The number ${number} was given to ${tokens.join(" and ")}` : [];
  });
}

function tokensOf(operation: Operation): readonly string[] {
  if (operation.kind === "send") return operation.tokens;
  if (operation.kind === "settle") return [operation.delivery.token];
  return "token" in operation ? [operation.token] : [];
}
