/** A file of any format that we take, told apart by its content. */

import { type Config, ConfigError, type Warn } from "./config.ts";
import { readConfig, textOf } from "./config-file/read.ts";

export type Format = "config" | "template" | "parameters" | "explorer" | "bicep";

export function formatOf(text: string): Format {
  if (/^\s*</.test(text)) return "explorer";
  if (/^(param|resource|module|targetScope|using) .*['=]/m.test(text) && !/^\s*\{/.test(text)) return "bicep";
  if (/"UserConfig"\s*:/i.test(text) && !/deploymentTemplate\.json/i.test(text)) return "config";
  if (/"resources"\s*:|deploymentTemplate\.json/i.test(text)) return "template";
  return /deploymentParameters\.json/i.test(text) ? "parameters" : "config";
}

/** Throws a ConfigError at the first fault. Each warning, like each error, names the file and the line. */
export async function readTopology(file: string, bytes: Buffer, warn: Warn): Promise<Config> {
  const text = textOf(file, bytes);
  const start = { file, line: 1, entity: null };
  switch (formatOf(text)) {
    case "config":
      return readConfig(file, text, warn);
    case "template":
      return (await import("./template/read.ts")).readTemplate(file, text, warn);
    case "explorer":
      return (await import("./explorer/read.ts")).readExplorerExport(file, text, warn);
    case "parameters":
      throw new ConfigError(
        start,
        "This holds a template's parameters. Name the template, and give this with --parameters.",
      );
    case "bicep":
      throw new ConfigError(
        start,
        "This is Bicep. Give the command line a file named *.bicep, or use what `bicep build` makes of it.",
      );
  }
}
