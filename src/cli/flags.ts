/** Flags and parsers that several commands share. */

import { type Command, InvalidArgumentError, Option } from "commander";
import * as readers from "../model/readers.ts";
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

/** Commander puts the flag's name and the value before the refusal. */
export function parserOf<Value>({ read, expected }: readers.Reader<Value>): (text: string) => Value {
  return (text) => {
    const value = read(text);
    if (value === null) throw new InvalidArgumentError(`It must be ${expected}.`);
    return value;
  };
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return parserOf(readers.wholeNumber(least, most));
}

/** For a flag whose name gives a unit. It takes any duration, and gives a whole number of that unit. */
export function wholeUnits(unit: "milliseconds" | "seconds", least: number, most: number): (text: string) => number {
  const { read } = readers.durationIn(unit);
  return parserOf({
    expected: `a whole number of ${unit} from ${least} to ${most}, or such a duration, as in 90s or PT1M30S`,
    read(text) {
      const amount = (read(text) ?? Number.NaN) / (unit === "seconds" ? 1000 : 1);
      return Number.isInteger(amount) && amount >= least && amount <= most ? amount : null;
    },
  });
}

/** A flag that may be given many times. A variable cannot be, so one value may also be a list. */
export function repeatable<T>(
  parse: (text: string) => T,
  separator: RegExp = /[\s,]+/,
): (text: string, earlier: T[] | undefined) => T[] {
  return (text, earlier = []) => [...earlier, ...text.trim().split(separator).map(parse)];
}

export function parametersOption(): Option {
  return new Option("--parameters <file|name=value>", "a template's parameters; repeatable").argParser<string[]>(
    (text, earlier = []) => [...earlier, text],
  );
}

export function warn(warning: string): void {
  process.stderr.write(`warning: ${warning}\n`);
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
