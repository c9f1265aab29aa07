import type { FragmentAddress } from "../../src/model/commands.ts";
import { MAIN, message, type Rig } from "./rig.ts";

export const HOUR_MS = 3_600_000;

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);
/** A shuffle of the numbers below 10^6. */
export const scrambled = (number: number) => (number * 618_033) % 1_000_000;

export async function fill(
  rig: Rig,
  queue: FragmentAddress,
  count: number,
  optionsOf: (index: number) => object = () => ({}),
) {
  for (let first = 0; first < count; first += 1_000) {
    const messages = range(Math.min(1_000, count - first)).map((index) =>
      message(`m${first + index}`, optionsOf(first + index)),
    );
    await rig.run(queue, "send", { messages });
  }
}

export const accept = async (rig: Rig, queue: FragmentAddress, sessionId: string | null) =>
  (await rig.run(queue, "acceptSession", { source: MAIN, sessionId, holder: "" }))!;

export const peekOf = (more: object) =>
  ({ source: MAIN, fromSequence: 0, count: 1, sessionId: null, state: null, byOperator: false, ...more }) as const;
