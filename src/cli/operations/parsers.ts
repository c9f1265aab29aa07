import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { InvalidArgumentError } from "commander";
import { parseDuration } from "../../model/durations.ts";
import { FOREVER_MS } from "../../model/limits.ts";
import { UNITS_MS } from "./output.ts";

/** In milliseconds. A bare number is refused, since its unit would be a guess. */
export function duration(text: string): number {
  if (text === "never") return FOREVER_MS;
  const [, amount, unit] = /^(\d+(?:\.\d+)?)(ms|[smhd])$/.exec(text.trim()) ?? [];
  const spanMs = unit === undefined ? parseDuration(text) : Number(amount) * UNITS_MS[unit as keyof typeof UNITS_MS];
  if (spanMs !== null && spanMs >= 0) return Math.min(Math.round(spanMs), FOREVER_MS);
  throw new InvalidArgumentError("It must be a duration, such as 500ms, 30s, 5m, 2h, 7d or PT1M30S.");
}

export function trueOrFalse(text: string): boolean {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  throw new InvalidArgumentError("It must be true or false.");
}

export function sequenceNumber(text: string): string {
  if (/^\d{1,19}$/.test(text)) return text;
  throw new InvalidArgumentError("It must be a sequence number.");
}

export type Assignment = readonly [name: string, value: string | number | boolean];

/** `name=text`, or as in HTTPie, `name:=5` and `name:=true`. Repeatable. */
export function assignments(text: string, earlier: readonly Assignment[] = []): Assignment[] {
  const [, name, typed, value = ""] = /^(.+?)(:?)=(.*)$/s.exec(text) ?? [];
  if (name !== undefined && typed === "") return [...earlier, [name, value]];
  if (name !== undefined && /^(true|false)$/.test(value)) return [...earlier, [name, value === "true"]];
  if (name !== undefined && /^-?\d+(\.\d+)?$/.test(value) && Math.abs(Number(value)) <= Number.MAX_SAFE_INTEGER) {
    return [...earlier, [name, Number(value)]];
  }
  throw new InvalidArgumentError("It must be name=text, name:=number, name:=true or name:=false.");
}

/** A dash stands for standard input. */
export async function readInput(file: string): Promise<Buffer> {
  if (file === "-") return buffer(process.stdin);
  return readFile(file).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`Cannot read '${file}': ${error.code === "ENOENT" ? "there is no such file" : error.message}.`);
  });
}
