import { resolve } from "node:path";
import { type Command, Option } from "commander";
import type { Storage } from "../server/options.ts";
import { repeatable } from "./flags.ts";

export interface StorageFlags {
  readonly data?: string;
  readonly inMemory?: boolean;
  readonly store?: string;
  readonly messagingStore?: readonly string[];
}

export const DEFAULT_DATA_DIRECTORY = "./busway-data";

/** A URL has commas between its hosts, so one separates stores only where another `NAME=` and a URL follow. */
const BETWEEN_STORES = /[\s,]+(?=[\w.-]+=\w+:\/\/)/;

export function addStorageFlags(command: Command): Command {
  return command
    .option("--data <directory>", `where an embedded server keeps its data (default: ${DEFAULT_DATA_DIRECTORY})`)
    .addOption(new Option("--store <url>", "the PostgreSQL gateway store of a scale unit").conflicts("data"))
    .addOption(messagingStoreOption());
}

export function messagingStoreOption(): Option {
  const description = "a PostgreSQL messaging store; repeatable (default: the gateway store)";
  return new Option("--messaging-store <name=url>", description).argParser(repeatable(String, BETWEEN_STORES));
}

export function storageOf(flags: StorageFlags): Storage {
  if (flags.store !== undefined) {
    return { kind: "postgres", url: flags.store, messaging: messagingStoresOf(flags.messagingStore ?? []) };
  }
  if (flags.messagingStore !== undefined) throw new Error("--messaging-store needs --store, the unit's gateway store.");
  return flags.inMemory
    ? { kind: "memory" }
    : { kind: "directory", path: resolve(flags.data ?? DEFAULT_DATA_DIRECTORY) };
}

/** Not left to commander, which would repeat a bad value, password and all. */
export function messagingStoresOf(pairs: readonly string[]): ReadonlyMap<string, string> {
  const stores = new Map<string, string>();
  for (const pair of pairs) {
    const [, name, url] = /^([\w.-]{1,50})=(.+)$/.exec(pair) ?? [];
    if (name === undefined || url === undefined) {
      throw new Error("--messaging-store takes NAME=URL, with a name of up to 50 letters, digits and . - _");
    }
    if (stores.has(name)) throw new Error(`The messaging store '${name}' is given twice.`);
    stores.set(name, url);
  }
  return stores;
}
