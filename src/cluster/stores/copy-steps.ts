/** From what the stores say of one container to what must be done next. Every step is safe whoever takes it, and when. */

import { movesOf, stateOf } from "../../store/container-moves.ts";
import type { LaidOutContainer } from "../../store/gateway-store.ts";
import type { Ownership } from "../../store/messaging-store.ts";

/** A container's row in one store. */
export interface Copy extends Ownership {
  readonly store: string;
}

export type CopyStep<Row extends Copy> =
  | {
      readonly kind:
        | "activate" // Its source has departed, and its mover did not get further.
        | "record" // The gateway store does not know yet that it is here.
        | "discard" // Its move was given up.
        | "retire" // The container is served elsewhere, so this may go in a while.
        | "clear"
        | "supersede" // Its store went back to before the container left.
        | "revive"; // The container's store went back to before it came, and this is the best copy left.
      readonly copy: Row;
    }
  | { readonly kind: "missing" };

export interface Knowledge {
  /** The copies are those of every store of the unit, and of these, which may be too new for this node to know. */
  isComplete(mentioned: readonly string[]): boolean;
  /** This broker serves the container from that copy, and is not moving it. */
  isAtRestHere(copy: Copy): boolean;
}

/** How many moves the container is known to have made. `entry` must have been read before the copies. */
export function latestMoves(entry: LaidOutContainer, copies: readonly Copy[]): number {
  return Math.max(entry.moves, ...copies.filter((copy) => !isIncoming(copy)).map(movesOf));
}

/** The copies must be of one moment. */
export function nextSteps<Row extends Copy>(
  entry: LaidOutContainer,
  copies: readonly Row[],
  knowledge: Knowledge,
): Array<CopyStep<Row>> {
  const latest = latestMoves(entry, copies);
  const upToDate = copies.filter((copy) => stateOf(copy) === "resident" && movesOf(copy) === latest);
  const current = upToDate.find(({ store }) => store === entry.store) ?? upToDate[0];
  const steps: Array<CopyStep<Row>> = [];
  for (const copy of copies) {
    const kind = current === undefined ? null : stepBeside(current, copy, entry, knowledge);
    if (stateOf(copy) === "discarded") steps.push({ kind: "clear", copy });
    else if (kind !== null) steps.push({ kind, copy });
  }
  if (current !== undefined || latest === 0) return steps;

  const successor = copies.find((copy) => movesOf(copy) === latest && copies.some((from) => gaveWayTo(from, copy)));
  if (successor !== undefined) return [...steps, { kind: "activate", copy: successor }];
  if (!knowledge.isComplete(copies.flatMap(({ residence }) => residence?.otherStore ?? []))) return steps;
  const [best] = copies.filter((copy) => ageOf(copy) >= 0).sort((left, right) => ageOf(right) - ageOf(left));
  return [...steps, best === undefined ? { kind: "missing" } : { kind: "revive", copy: best }];
}

function stepBeside(
  current: Copy,
  copy: Copy,
  entry: LaidOutContainer,
  knowledge: Knowledge,
): "record" | "supersede" | "retire" | "discard" | null {
  const isRecorded = entry.store === current.store && entry.moves === movesOf(current);
  if (copy === current) return isRecorded ? null : "record";
  if (stateOf(copy) === "resident") return "supersede";
  if (stateOf(copy) === "departed") return isRecorded ? "retire" : null;
  if (!isIncoming(copy)) return null;
  // Only the owner that began it can depart, and only in that epoch.
  const { otherStore, epoch } = copy.residence ?? {};
  const mayDepart = otherStore === current.store && epoch === current.epoch && copy.owner === current.owner;
  return mayDepart && !knowledge.isAtRestHere(current) ? null : "discard";
}

function isIncoming(copy: Copy): boolean {
  return stateOf(copy) === "arriving" || stateOf(copy) === "copied";
}

function gaveWayTo(from: Copy, to: Copy): boolean {
  return (
    stateOf(to) === "copied" &&
    ["departed", "discarded", "vacated"].includes(stateOf(from)) &&
    from.residence?.otherStore === to.store &&
    from.residence.epoch === to.residence?.epoch &&
    movesOf(from) === movesOf(to)
  );
}

/** Orders whole copies by how late they are. Negative for any other. */
function ageOf(copy: Copy): number {
  const state = stateOf(copy);
  if (state === "resident" || state === "superseded") return 3 * movesOf(copy);
  if (state === "departed") return 3 * movesOf(copy) - 1;
  return state === "copied" ? 3 * movesOf(copy) - 2 : -1;
}
