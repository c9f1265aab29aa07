import type { Command } from "commander";
import type { BodyOf } from "../../api/types.ts";
import * as readers from "../../model/readers.ts";
import { parserOf, repeatable, wholeNumber } from "../flags.ts";
import { runs } from "./connect.ts";
import { addYesFlag, type ConfirmFlags, confirm, formatFields, report, reportList } from "./output.ts";
import { withSteps } from "./progress.ts";

/** Commander would turn a null into an empty string. */
type Limit = number | "none";

interface QuotaFlags {
  readonly maxEntities?: number;
  readonly maxConnections?: number;
  readonly maxOperationsPerSecond?: Limit;
  readonly maxSizeMb?: Limit;
}

interface PremiumFlags {
  readonly premiumStore?: string[];
  readonly premiumBroker?: string[];
}

function addQuotaFlags(command: Command): Command {
  const quota = wholeNumber(1, Number.MAX_SAFE_INTEGER);
  const limit = parserOf<Limit>({
    expected: "a whole number from 1, or none",
    read: (text) => readers.oneOf(["none"]).read(text) ?? readers.wholeNumber(1, Number.MAX_SAFE_INTEGER).read(text),
  });
  return command
    .option("--max-entities <count>", "its quota of queues, topics and relays", quota)
    .option("--max-connections <count>", "its quota of connections at each gateway", quota)
    .option(
      "--max-operations-per-second <count>",
      "messages sent, received and peeked in the whole unit, or none",
      limit,
    )
    .option("--max-size-mb <size>", "the size of all its entities together, or none", limit);
}

function quotasOf({
  maxEntities,
  maxConnections,
  maxOperationsPerSecond: rate,
  maxSizeMb: size,
}: QuotaFlags): BodyOf<"updateNamespace"> {
  return {
    maxEntities,
    maxConnections,
    maxOperationsPerSecond: rate === "none" ? null : rate,
    maxSizeInMegabytes: size === "none" ? null : size,
  };
}

export function namespace(command: Command): void {
  const named = (name: string, description: string): Command =>
    command.command(name).description(description).argument("<name>", "the namespace's name");

  runs<QuotaFlags & PremiumFlags>(
    addQuotaFlags(named("create", "Create a namespace, and print its connection string"))
      .option("--premium-store <name>", "a messaging store for it alone; repeatable", repeatable(String))
      .option("--premium-broker <id>", "a broker for it alone; repeatable", repeatable(String)),
    ["namespace create shop", "namespace create payments --premium-store fast --premium-broker broker-3"],
    async ({ api, flags, args: [name = ""] }) => {
      const { premiumStore: stores = [], premiumBroker: brokers = [] } = flags;
      const premium = stores.length + brokers.length === 0 ? undefined : { stores, brokers };
      const created = await api.call("createNamespace", { name }, { ...quotasOf(flags), premium });
      await report(flags, created, created.connectionString);
    },
  );

  runs(command.command("list").description("List the namespaces"), ["namespace list"], async ({ api, flags }) => {
    const { items } = await api.call("listNamespaces", {});
    await reportList(
      flags,
      items,
      {
        NAME: ({ name }) => name,
        TIER: ({ premium }) => (premium === null ? "standard" : "premium"),
        "MAX ENTITIES": ({ maxEntities }) => maxEntities,
        "MAX CONNECTIONS": ({ maxConnections }) => maxConnections,
        ALIASES: ({ aliases }) => aliases.join(", ") || null,
        "MAX OPERATIONS/S": ({ maxOperationsPerSecond }) => maxOperationsPerSecond,
        "MAX SIZE MB": ({ maxSizeInMegabytes }) => maxSizeInMegabytes,
      },
      "There are no namespaces.",
    );
  });

  runs(
    named("show", "Show a namespace and its connection string"),
    ["namespace show shop"],
    async ({ api, flags, args: [name = ""] }) => {
      const found = await api.call("getNamespace", { name });
      await report(flags, found, formatFields(found));
    },
  );

  runs<QuotaFlags>(
    addQuotaFlags(named("update", "Change a namespace's quotas")),
    [
      "namespace update shop --max-entities 500",
      "namespace update shop --max-operations-per-second 1000 --max-size-mb none",
    ],
    async ({ api, flags, args: [name = ""] }) => {
      const updated = await api.call("updateNamespace", { name }, quotasOf(flags));
      await report(flags, updated, formatFields(updated));
    },
  );

  runs<ConfirmFlags>(
    addYesFlag(named("delete", "Delete a namespace with its entities and messages")),
    ["namespace delete shop"],
    async ({ api, flags, args: [given = ""] }) => {
      const { name } = await api.call("getNamespace", { name: given });
      await confirm(flags, `Delete the namespace '${name}' with all its entities and messages?`);
      await withSteps((show) => api.watch(show, "deleteNamespace", { name }));
      await report(flags, { deleted: name }, `Deleted the namespace '${name}'.`);
    },
  );
}
