import { FOREVER_MS } from "./limits.ts";

const SECOND_MS = 1000;
const MINUTE_MS = 60 * SECOND_MS;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;

/** Largest first, by the names that follow a number: `5m`. */
export const UNITS_MS = { d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS, ms: 1 } as const;

/** .NET's largest TimeSpan, to the tick: a value rounded up would overflow there. */
const FOREVER_TEXT = "P10675199DT2H48M5.4775807S";

/** Clients round the largest duration on its way back, so everything from its last whole day up means the same. */
const FOREVER_FROM_MS = 10_675_199 * DAY_MS;

const AMOUNT = String.raw`(\d{1,20}(?:\.\d{1,20})?)`;
const DURATION = new RegExp(
  `^(-)?P(?!$)(?:${AMOUNT}Y)?(?:${AMOUNT}M)?(?:${AMOUNT}W)?(?:${AMOUNT}D)?` +
    `(?:T(?!$)(?:${AMOUNT}H)?(?:${AMOUNT}M)?(?:${AMOUNT}S)?)?$`,
  "i",
);

/** In the order of the pattern's groups. As in .NET, a year is 365 days and a month 30. */
const ISO_UNITS_MS = [365 * DAY_MS, 30 * DAY_MS, 7 * DAY_MS, DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS];

/** An ISO 8601 duration in milliseconds with that many decimals, at most `FOREVER_MS`, or null if the text is not one. */
export function parseDuration(text: string, decimals = 0): number | null {
  const match = DURATION.exec(text.trim());
  if (match === null) return null;
  const totalMs = ISO_UNITS_MS.reduce((sum, unitMs, index) => sum + Number(match[index + 2] ?? 0) * unitMs, 0);
  const magnitudeMs = totalMs >= FOREVER_FROM_MS ? FOREVER_MS : Number(totalMs.toFixed(decimals));
  return match[1] === undefined ? magnitudeMs : 0 - magnitudeMs;
}

/** As .NET writes it: days at most, and no part that is zero. */
export function formatDuration(durationMs: number, decimals = 0): string {
  if (durationMs < 0) return `-${formatDuration(-durationMs, decimals)}`;
  if (durationMs >= FOREVER_FROM_MS) return FOREVER_TEXT;
  const roundedMs = Number(durationMs.toFixed(decimals));
  if (roundedMs === 0) return "PT0S";
  const seconds = ((roundedMs % MINUTE_MS) / SECOND_MS).toFixed(3 + decimals).replace(/\.?0*$/, "");
  const part = (amount: number, unit: string): string => (amount === 0 ? "" : `${amount}${unit}`);
  const time =
    part(Math.floor((roundedMs % DAY_MS) / HOUR_MS), "H") +
    part(Math.floor((roundedMs % HOUR_MS) / MINUTE_MS), "M") +
    (seconds === "0" ? "" : `${seconds}S`);
  return `P${part(Math.floor(roundedMs / DAY_MS), "D")}${time === "" ? "" : `T${time}`}`;
}

const UNIT_WORDS = [
  ["day", DAY_MS],
  ["hour", HOUR_MS],
  ["minute", MINUTE_MS],
  ["second", SECOND_MS],
] as const;

/** In the largest unit that it is a whole number of: `5 minutes`, `90 seconds`. */
export function spellDuration(durationMs: number): string {
  const [word, unitMs] = UNIT_WORDS.find(([, each]) => durationMs % each === 0) ?? ["millisecond", 1];
  return `${durationMs / unitMs} ${word}${durationMs === unitMs ? "" : "s"}`;
}
