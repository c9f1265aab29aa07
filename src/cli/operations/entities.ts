import type { Command } from "commander";
import type { OperationsClient } from "../../api/client.ts";
import { FORWARDING_UNKNOWN, forwardingLoss, messagesLost } from "../../api/deletion.ts";
import type { Entity } from "../../api/types.ts";
import { subscriptionPath } from "../../model/paths.ts";
import { runs } from "./connect.ts";
import { defineList } from "./entity-list.ts";
import { pathOf } from "./message-flags.ts";
import { addYesFlag, type ConfirmFlags, confirm, formatFields, plural, report } from "./output.ts";
import { addRevisionFlag, type RevisionFlags } from "./revision-flag.ts";
import { addSettingFlags, type MessagingKind } from "./setting-flags.ts";

type Counted = Exclude<Entity, { kind: "relay" }>;

const EXAMPLES: Readonly<Record<MessagingKind, { name: string; create: string; update: string }>> = {
  queue: { name: "orders", create: "--lock-duration 30s --retry-backoff 5s,10m", update: "--max-delivery-count 5" },
  topic: { name: "events", create: "--duplicate-detection", update: "--ttl 7d" },
  subscription: { name: "events audit", create: `--filter "region = 'eu'"`, update: "--forward-to archive" },
};

export const queue = (command: Command): void => defineEntity(command, "queue");
export const topic = (command: Command): void => defineEntity(command, "topic");
export const subscription = (command: Command): void => defineEntity(command, "subscription");

function defineEntity(command: Command, kind: MessagingKind): void {
  const example = EXAMPLES[kind];
  const named = (name: string, description: string): Command => {
    const added = command.command(name).description(description);
    return (kind === "subscription" ? added.argument("<topic>") : added).argument("<name>");
  };
  const pathIn = (args: readonly string[]): string => pathOf(args, { subscription: args[1] });
  /** So that `queue delete` cannot delete a topic. */
  const find = async (api: OperationsClient, args: readonly string[]): Promise<Counted> => {
    const entity = await api.call("getEntity", { path: pathIn(args) });
    if (entity.kind !== kind) throw new Error(`'${entity.path}' is a ${entity.kind}, not a ${kind}.`);
    return entity;
  };

  const create = named("create", `Create a ${kind}`);
  const newSettings = addSettingFlags(create, kind, true);
  if (kind === "subscription") create.option("--filter <sql>", "take only what this SQL filter selects");
  const createExamples = [`${kind} create ${example.name}`, `${kind} create ${example.name} ${example.create}`];
  runs<{ filter?: string }>(create, createExamples, async ({ api, flags, args }) => {
    const rule =
      flags.filter === undefined ? undefined : ({ filter: { kind: "sql", expression: flags.filter } } as const);
    const [name = "", subscription] = args;
    const path = subscription === undefined ? name : subscriptionPath(name, subscription);
    const entity = await api.call("createEntity", { path }, { kind, settings: newSettings(), rule });
    await report(flags, entity, `Created the ${kind} '${entity.path}'.`);
  });

  defineList(command.command("list").description(`List ${kind}s with their counts, sorted and filtered by any`), kind);

  runs(
    named("show", "Show its settings and counts"),
    [`${kind} show ${example.name}`],
    async ({ api, flags, args }) => {
      const entity = await find(api, args);
      await report(flags, entity, formatFields(entity));
    },
  );

  const update = addRevisionFlag(named("update", "Change the settings given, and keep the others"));
  const changedSettings = addSettingFlags(update, kind, false);
  runs<RevisionFlags>(update, [`${kind} update ${example.name} ${example.update}`], async ({ api, flags, args }) => {
    const settings = changedSettings();
    if (Object.keys(settings).length === 0) throw new Error("Give a setting to change. --help lists them.");
    const { path } = await find(api, args);
    const entity = await api.call("updateEntity", { path, ifRevision: flags.ifRevision }, { settings });
    await report(flags, entity, `Updated the ${kind} '${entity.path}'.`);
  });

  const remove = addYesFlag(addRevisionFlag(named("delete", `Delete a ${kind} with its messages`)));
  runs<ConfirmFlags & RevisionFlags>(remove, [`${kind} delete ${example.name}`], async ({ api, flags, args }) => {
    const { path, counts, revision } = await find(api, args);
    await confirm(flags, async () => {
      const held = messagesLost(counts);
      const what =
        held === 0
          ? ", which holds no messages just now"
          : ` and its ${held === null ? "messages" : plural(held, "message")}`;
      const warning = kind === "subscription" ? null : await forwardingWarning(api, path);
      return `${warning === null ? "" : `${warning} `}Delete the ${kind} '${path}'${what}?`;
    });
    await api.call("deleteEntity", { path, ifRevision: flags.ifRevision ?? revision });
    await report(flags, { deleted: path }, `Deleted the ${kind} '${path}'.`);
  });
}

function forwardingWarning(api: OperationsClient, path: string): Promise<string | null> {
  return api.call("listForwarders", { path }).then(forwardingLoss, () => FORWARDING_UNKNOWN);
}
