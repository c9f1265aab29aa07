/** Runs Microsoft's Bicep compiler, where the user has installed it. */

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { MAX_CONFIG_BYTES } from "../config-file/read.ts";

/** Both are JSON. */
export interface Compiled {
  readonly template: string;
  readonly parameters: string | null;
}

/** It may first have to fetch modules from their registry. */
const TIME_LIMIT_MS = 300_000;
const MOST_ERRORS_SHOWN = 10;

export async function compileBicep(file: string): Promise<Compiled> {
  return { template: await run(file, ["build", resolve(file), "--stdout"]), parameters: null };
}

/** The compiler refuses a `template` that is not the one the file is `using`. */
export async function compileBicepParameters(file: string, template: string | null): Promise<Compiled> {
  const named = template === null ? [] : ["--bicep-file", resolve(template)];
  const output = await run(file, ["build-params", resolve(file), ...named, "--stdout"]);
  const { templateJson, parametersJson } = JSON.parse(output) as Record<string, string | null>;
  if (!templateJson) throw new Error(`${file} must be using a template on this machine, not a template spec or none.`);
  return { template: templateJson, parameters: parametersJson ?? null };
}

interface Failure extends NodeJS.ErrnoException {
  readonly killed?: boolean;
  readonly stderr?: string;
}

async function run(file: string, args: readonly string[]): Promise<string> {
  // The second is where `az bicep install` puts it.
  const programs = ["bicep", join(process.env.AZURE_CONFIG_DIR || join(homedir(), ".azure"), "bin", "bicep")];
  for (const program of programs) {
    try {
      return (await promisify(execFile)(program, args, { timeout: TIME_LIMIT_MS, maxBuffer: MAX_CONFIG_BYTES })).stdout;
    } catch (error) {
      if ((error as Failure).code !== "ENOENT")
        throw new Error(`Bicep cannot compile ${file}:\n${causeOf(error as Failure)}`);
    }
  }
  throw new Error(
    `${file} needs the Bicep compiler, and there is no 'bicep' on the PATH. Install it, or use what \`bicep build\` makes of the file elsewhere.`,
  );
}

function causeOf({ killed, stderr = "", message }: Failure): string {
  if (killed) return `It was stopped after ${TIME_LIMIT_MS / 60_000} minutes.`;
  const lines = stderr.split(/\r?\n/).filter((line) => line.trim() !== "" && !/\) : (Warning|Info) /.test(line));
  return lines.slice(0, MOST_ERRORS_SHOWN).join("\n") || message;
}
