import { FOREVER_MS } from "../../src/model/limits.ts";

export const TIME_UNITS = [
  { name: "days", short: "d", ms: 86_400_000 },
  { name: "hours", short: "h", ms: 3_600_000 },
  { name: "minutes", short: "min", ms: 60_000 },
  { name: "seconds", short: "s", ms: 1000 },
  { name: "ms", short: "ms", ms: 1 },
] as const;

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat(undefined, { notation: "compact" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function formatCount(count: number): string {
  return whole.format(count);
}

export function formatRoughly(amount: number): string {
  return rough.format(Math.round(amount * 10) / 10);
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** In its largest unit, to a tenth. */
export function formatSpan(spanMs: number): string {
  if (spanMs >= FOREVER_MS) return "for ever";
  const { ms, short } = TIME_UNITS.find((unit) => spanMs >= unit.ms) ?? TIME_UNITS[4];
  return `${Number((spanMs / ms).toFixed(1))} ${short}`;
}

/** In whole ones of its largest unit, from seconds up. */
export function formatAge(ageMs: number): string {
  const { ms, short } = TIME_UNITS.find((unit) => Math.max(ageMs, 1000) >= unit.ms) ?? TIME_UNITS[3];
  return `${formatCount(Math.floor(Math.max(0, ageMs) / ms))} ${short}`;
}

export function formatRelative(atMs: number, nowMs: number): string {
  const distanceMs = Math.abs(nowMs - atMs);
  if (distanceMs < 1000) return "now";
  return atMs < nowMs ? `${formatAge(distanceMs)} ago` : `in ${formatAge(distanceMs)}`;
}

export function formatMoment(atMs: number): string {
  return Number.isNaN(new Date(atMs).getTime()) ? `${atMs} ms` : moment.format(atMs);
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
