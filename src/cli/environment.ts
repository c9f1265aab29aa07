import { Command, type Option } from "commander";
import { nearest } from "../base/nearest.ts";
import { BOOLEAN, oneOf } from "../model/readers.ts";
import { parserOf, warn } from "./flags.ts";

/** Kubernetes sets BUSWAY_PORT to such a value in every pod, once a service is named busway. */
const SERVICE_LINK = /^tcp:\/\/[\d.[]/;

/** The other variables that it sets then, and those of the commands that are run beside a server. */
const NOT_FOR_A_SERVER = /_SERVICE_(HOST|PORT)|_PORT_\d+_|^BUSWAY_(CONNECTION_STRING|URL|CA_FILE|JSON|YES)$/;

/** Each of these narrows what a command does, so to drop one of two would have it do more than was asked. */
const CONDITIONS: ReadonlySet<string> = new Set([
  "filter",
  "text",
  "reason",
  "state",
  "session",
  "subscription",
  "actor",
  "action",
  "outcome",
]);

/** Every flag of this command and its subcommands is an environment variable too. The flag wins. */
export class EnvironmentCommand extends Command {
  override createCommand(name?: string): Command {
    return new EnvironmentCommand(name);
  }

  override addOption(option: Option): this {
    const name = `BUSWAY_${option.name().toUpperCase().replaceAll("-", "_")}`;
    const value = process.env[name];
    if (value !== undefined && countsAsUnset(option, name, value)) delete process.env[name];
    if (option.argChoices !== undefined) option.argParser(parserOf(oneOf(option.argChoices)));
    super.addOption(option.env(name));
    return option.required ? this.watchForRepeats(option) : this;
  }

  /** Commander keeps the last value of a flag that is not repeatable, and says nothing. */
  private watchForRepeats(option: Option): this {
    const given = new Set<string>();
    return this.on(`option:${option.name()}`, (text: string) => {
      if (given.add(text).size < 2 || Array.isArray(this.getOptionValue(option.attributeName()))) return;
      if (CONDITIONS.has(option.name())) throw new Error(`${option.long} is given twice, and takes one value.`);
      warn(`${option.long} is given twice, and only the last counts.`);
    });
  }
}

/** A misspelt BUSWAY_ROOT_KEY would otherwise leave a server in development mode without a word. */
export function strayVariableWarnings({ options }: Command): string[] {
  const known = options.flatMap(({ envVar }) => envVar ?? []);
  return Object.entries(process.env)
    .filter(([name, value]) => /^BUSWAY_/i.test(name) && value && !known.includes(name))
    .filter(([name, value = ""]) => !NOT_FOR_A_SERVER.test(name) && !SERVICE_LINK.test(value))
    .map(([name]) => `${name} is not a setting of a server and is ignored. Did you mean ${nearest(name, known)}?`);
}

function countsAsUnset(option: Option, name: string, value: string): boolean {
  if (value === "") return true;
  if (option.required || option.optional) return name === "BUSWAY_PORT" && SERVICE_LINK.test(value);
  // Commander takes any value at all for "yes", and would turn development mode on for BUSWAY_DEV=false.
  const isOn = BOOLEAN.read(value);
  if (isOn === null) throw new Error(`${name} is '${value}', but must be true or false.`);
  return !isOn;
}
