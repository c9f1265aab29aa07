import type { Command } from "commander";
import type { CommandEntry } from "../command-entry.ts";

function entry(name: string, summary: string, load: () => Promise<(command: Command) => void>): CommandEntry {
  return { name, summary, load: async () => ({ define: await load() }) };
}

/** The commands that work through a running server's operations API. */
export const OPERATIONS_COMMANDS: readonly CommandEntry[] = [
  entry("status", "Show nodes, stores, containers and load", async () => (await import("./status.ts")).status),
  entry("store", "Drain, remove and rebalance messaging stores", async () => (await import("./stores.ts")).store),
  entry(
    "connections",
    "List the clients that are connected",
    async () => (await import("./connections.ts")).connections,
  ),
  entry("namespace", "Create, list and delete namespaces", async () => (await import("./namespaces.ts")).namespace),
  entry("queue", "Create, list, change and delete queues", async () => (await import("./entities.ts")).queue),
  entry("topic", "Create, list, change and delete topics", async () => (await import("./entities.ts")).topic),
  entry(
    "subscription",
    "Create, list, change and delete subscriptions",
    async () => (await import("./entities.ts")).subscription,
  ),
  entry("rule", "Create, list, test and delete subscription rules", async () => (await import("./rules.ts")).rule),
  entry("key", "Create, show, rotate and delete keys", async () => (await import("./keys.ts")).key),
  entry("audit", "Show who changed, exported or was shown what", async () => (await import("./audit.ts")).audit),
  entry("send", "Send a message", async () => (await import("./send-receive.ts")).send),
  entry("receive", "Print messages and remove them", async () => (await import("./send-receive.ts")).receive),
  entry("peek", "Show messages without touching them", async () => (await import("./reading.ts")).peek),
  entry("tail", "Show messages as they arrive, without touching them", async () => (await import("./tail.ts")).tail),
  entry("search", "Find messages by SQL filter or body text", async () => (await import("./reading.ts")).search),
  entry("sessions", "List sessions and who holds them", async () => (await import("./sessions.ts")).sessions),
  entry("release", "Take a session from its holder, and mend it", async () => (await import("./sessions.ts")).release),
  entry("trace", "Tell what happened to a message", async () => (await import("./history.ts")).trace),
  entry("history", "Search and erase finished messages", async () => (await import("./history.ts")).history),
  entry("replay", "Send finished messages again", async () => (await import("./history.ts")).replay),
  entry("reasons", "Count dead letters by their reason", async () => (await import("./reading.ts")).reasons),
  entry(
    "resubmit",
    "Move dead letters back to their queue or subscription",
    async () => (await import("./changing.ts")).resubmit,
  ),
  entry(
    "dead-letter",
    "Move messages to the dead-letter queue",
    async () => (await import("./changing.ts")).deadLetter,
  ),
  entry(
    "deliver-now",
    "Activate scheduled, deferred or retrying messages",
    async () => (await import("./changing.ts")).deliverNow,
  ),
  entry("purge", "Delete messages", async () => (await import("./changing.ts")).purge),
  entry(
    "export",
    "Write messages as JSON Lines, or entities as a config file",
    async () => (await import("./export.ts")).define,
  ),
  entry(
    "import",
    "Send the messages of a file, or apply a config file",
    async () => (await import("./import.ts")).define,
  ),
];
