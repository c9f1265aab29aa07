import type { Command } from "commander";

const YES = /^(1|true|yes|on)$/i;
const NO = /^(0|false|no|off)$/i;

/** Kubernetes sets BUSWAY_PORT to such a value in every pod, once a service is named busway. */
const SERVICE_LINK = /^tcp:\/\/[\d.[]/;

/** Makes every flag of a command and its subcommands an environment variable too. The flag wins. */
export function readFlagsFromEnvironment(command: Command): void {
  for (const option of command.options) {
    const name = `BUSWAY_${option.name().toUpperCase().replaceAll("-", "_")}`;
    option.env(name);
    const value = process.env[name];
    if (value === undefined) continue;

    // Commander takes any value at all for "yes", and would turn development mode on for BUSWAY_DEV=false.
    const isSwitch = !option.required && !option.optional;
    if (value === "" || (isSwitch && NO.test(value)) || (name === "BUSWAY_PORT" && SERVICE_LINK.test(value))) {
      delete process.env[name];
    } else if (isSwitch && !YES.test(value)) {
      throw new Error(`${name} is '${value}', but must be true or false.`);
    }
  }
  for (const subcommand of command.commands) readFlagsFromEnvironment(subcommand);
}
