import { readFile } from "node:fs/promises";
import type { Config } from "../topology/config.ts";

export interface ConfigSource {
  readonly config?: string;
  /** For a template. */
  readonly parameters?: readonly string[];
}

export async function loadConfig(
  { config: file, parameters }: ConfigSource,
  warn: (warning: string) => void,
): Promise<Config | undefined> {
  if (file === undefined) {
    if (parameters?.length) throw new Error("Parameters are for a template, and no config file is named.");
    return undefined;
  }
  const { loadTopology } = await import("../topology/load.ts");
  const { readTopology } = await import("../topology/read.ts");
  const read = (path: string): Promise<Buffer> =>
    readFile(path).catch((error: NodeJS.ErrnoException) => {
      const reasons: Readonly<Record<string, string>> = {
        ENOENT: "there is no such file",
        EISDIR: "it is a directory, which is what Docker mounts when the file on the host is missing",
      };
      const kind = path === file ? "config" : parameters?.some((each) => each.endsWith(path)) ? "parameter" : "linked";
      throw new Error(`Cannot read the ${kind} file ${path}: ${reasons[error.code ?? ""] ?? error.message}.`);
    });
  return readTopology(file, await loadTopology({ file, parameters, read, warn }), warn);
}
