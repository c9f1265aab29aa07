import { Command, type Option } from "commander";

const YES = /^(1|true|yes|on)$/i;
const NO = /^(0|false|no|off)$/i;

/** Kubernetes sets BUSWAY_PORT to such a value in every pod, once a service is named busway. */
const SERVICE_LINK = /^tcp:\/\/[\d.[]/;

/** Every flag of this command and its subcommands is an environment variable too. The flag wins. */
export class EnvironmentCommand extends Command {
  override createCommand(name?: string): Command {
    return new EnvironmentCommand(name);
  }

  override addOption(option: Option): this {
    const name = `BUSWAY_${option.name().toUpperCase().replaceAll("-", "_")}`;
    const value = process.env[name];
    if (value !== undefined && countsAsUnset(option, name, value)) delete process.env[name];
    return super.addOption(option.env(name));
  }
}

function countsAsUnset(option: Option, name: string, value: string): boolean {
  if (value === "") return true;
  if (option.required || option.optional) return name === "BUSWAY_PORT" && SERVICE_LINK.test(value);
  // Commander takes any value at all for "yes", and would turn development mode on for BUSWAY_DEV=false.
  if (!YES.test(value) && !NO.test(value)) throw new Error(`${name} is '${value}', but must be true or false.`);
  return NO.test(value);
}
