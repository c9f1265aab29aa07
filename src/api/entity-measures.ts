/** What entities can be compared by, and what counts as trouble. A browser loads this file too. */

import { RefusalError } from "../model/errors.ts";
import { excerpt } from "../model/names.ts";
import { DURATION_MS, NUMBER, oneOf, readOrRefuse } from "../model/readers.ts";

/** How often a gateway samples every entity, and how far back its history goes. */
export const SAMPLE_MS = 5_000;
export const HISTORY_MS = 24 * 3_600_000;

export const MEASURES = {
  active: "Active",
  deadLetter: "Dead letters",
  oldestAge: "Oldest",
  inPerSecond: "In/s",
  outPerSecond: "Out/s",
  scheduled: "Scheduled",
  locked: "Locked",
  deferred: "Deferred",
  retrying: "Retrying",
  receivers: "Receivers",
  transfer: "In transfer",
  transferDeadLetter: "Transfer dead letters",
  sizeBytes: "Size",
} as const;

export type Measure = keyof typeof MEASURES;
export const MEASURE_NAMES = Object.keys(MEASURES) as [Measure, ...Measure[]];

const SHORT_NAMES = {
  deadLetters: "deadLetter",
  transferDeadLetters: "transferDeadLetter",
  oldest: "oldestAge",
  age: "oldestAge",
  in: "inPerSecond",
  out: "outPerSecond",
  size: "sizeBytes",
} as const;
const MEASURE = oneOf(MEASURE_NAMES, SHORT_NAMES);

export const SORT_KEYS = ["name", "match", "attention", ...MEASURE_NAMES] as const;
export type SortKey = (typeof SORT_KEYS)[number];
export const SORT_KEY = oneOf<SortKey>(SORT_KEYS, SHORT_NAMES);

/** The gravest first. */
export const CONCERNS = {
  unavailable: "Unavailable",
  nearlyFull: "Nearly full",
  stalled: "No receiver",
  behind: "Behind",
  deadLetters: "Dead letters",
} as const;

export type Concern = keyof typeof CONCERNS;
export const CONCERN_NAMES = Object.keys(CONCERNS) as [Concern, ...Concern[]];

export const NEARLY_FULL = 0.8;
export const LONG_WAIT_MS = 5 * 60_000;

export const COMPARISONS = {
  ">": (left: number, right: number): boolean => left > right,
  ">=": (left: number, right: number): boolean => left >= right,
  "=": (left: number, right: number): boolean => left === right,
  "<=": (left: number, right: number): boolean => left <= right,
  "<": (left: number, right: number): boolean => left < right,
} as const;

export interface Condition {
  readonly measure: Measure;
  readonly comparison: keyof typeof COMPARISONS;
  readonly value: number;
}

const MAX_CONDITIONS = 20;

/** Reads `deadLetter>0,oldestAge>=5m`, or throws a refusal. */
export function readConditions(text: string): Condition[] {
  const parts = text.trim() === "" ? [] : text.split(",");
  if (parts.length > MAX_CONDITIONS)
    throw new RefusalError("badArgument", `Give at most ${MAX_CONDITIONS} conditions.`);
  return parts.map((part) => {
    const [, name, comparison, value = ""] = /^([^<>=]+)([<>]=?|=)([^<>=]*)$/.exec(part) ?? [];
    if (name === undefined) {
      const problem = `'${excerpt(part)}' is not a condition, such as active>100 or oldestAge>=5m`;
      throw new RefusalError("badArgument", `${problem}. Commas go between conditions, and not in numbers.`);
    }
    const measure = readOrRefuse(MEASURE, "What is compared", name);
    return {
      measure,
      comparison: comparison as Condition["comparison"],
      value: readOrRefuse(measure === "oldestAge" ? DURATION_MS : NUMBER, MEASURES[measure], value),
    };
  });
}

interface Measured {
  readonly counts:
    | (Readonly<Record<Exclude<Measure, "oldestAge" | "inPerSecond" | "outPerSecond">, number | null>> & {
        readonly oldestEnqueuedAtMs: number | null;
      })
    | null;
  readonly rates: Readonly<Record<"inPerSecond" | "outPerSecond", number>> | null;
}

/** Null if it is not known, or the entity has no such thing. */
export function measureOf({ counts, rates }: Measured, measure: Measure, nowMs: number): number | null {
  if (measure === "inPerSecond" || measure === "outPerSecond") return rates?.[measure] ?? null;
  if (measure !== "oldestAge") return counts?.[measure] ?? null;
  const oldestMs = counts?.oldestEnqueuedAtMs ?? null;
  return oldestMs === null ? null : Math.max(0, nowMs - oldestMs);
}
