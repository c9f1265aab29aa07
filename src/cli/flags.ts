/** Flags and parsers that several commands share. */

import { type Command, InvalidArgumentError, Option } from "commander";
import { plaintextConnectionString } from "../server/connection-string.ts";

export interface ClientFlags {
  readonly connectionString: string;
  readonly json?: boolean;
}

/** For commands that talk to a running server. */
export function addClientFlags(command: Command): Command {
  return command
    .addOption(
      new Option("--connection-string <string>", "the server and the key to use").default(
        plaintextConnectionString("localhost:5672"),
        "a development server on localhost:5672",
      ),
    )
    .option("--json", "print JSON, for scripts");
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

/** A flag that may be given many times. A variable cannot be, so one value may also be a list. */
export function repeatable<T>(
  parse: (text: string) => T,
  separator: RegExp = /[\s,]+/,
): (text: string, earlier: T[] | undefined) => T[] {
  return (text, earlier = []) => [...earlier, ...text.trim().split(separator).map(parse)];
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

/** Resolves at the first Ctrl-C or SIGTERM. Later ones are ignored: npm repeats the signal that the terminal sent. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => resolve());
  });
}
