import type { Command } from "commander";
import { silentLogger } from "../base/logger.ts";
import { type PromotedStore, promote } from "../server/site/promote.ts";
import { printJson } from "./flags.ts";
import { messagingStoreOption, messagingStoresOf } from "./storage-flags.ts";

const EXAMPLES = `
Give it the stores that the site's nodes have. Standbys are promoted. Every store, standby or not, is then taken to have
gone back in time, which does no harm if it has not. Stop the first site first.

Examples:
  busway promote --store postgres://standby/busway
  busway promote --store postgres://db/gateway --messaging-store a=postgres://db/a --messaging-store b=postgres://db/b`;

interface Flags {
  readonly store: string;
  readonly messagingStore?: readonly string[];
  readonly force?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .requiredOption("--store <url>", "the PostgreSQL gateway store")
    .addOption(messagingStoreOption())
    .option("--force", "promote even a standby that still receives commits, or would wait for a standby of its own")
    .option("--json", "print JSON, for scripts")
    .addHelpText("after", EXAMPLES)
    .action(async (flags: Flags) => {
      const messaging = messagingStoresOf(flags.messagingStore ?? []);
      const storage = { kind: "postgres", url: flags.store, messaging } as const;
      const stores = await promote({ storage, logger: silentLogger, force: flags.force === true });
      if (flags.json) return printJson({ stores });
      process.stdout.write(`${stores.map(describe).join("\n")}\nNodes can serve from these stores.\n`);
    });
}

function describe({ store, was, lagMs }: PromotedStore): string {
  const name = store === null ? "The gateway store" : `The messaging store '${store}'`;
  if (was === "primary") return `${name} was a primary already, and begins a new generation.`;
  return `${name} is promoted. Its last commit was ${((lagMs ?? 0) / 1000).toFixed(1)} s old.`;
}
