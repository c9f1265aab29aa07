import { type Command, InvalidArgumentError, Option } from "commander";
import type { OperationsClient } from "../../api/client.ts";
import {
  CONCERNS,
  MEASURE_NAMES,
  MEASURES,
  measureOf,
  readConditions,
  SORT_KEY,
  type SortKey,
} from "../../api/entity-measures.ts";
import type { Entity, ReplyOf } from "../../api/types.ts";
import type { Page } from "../../base/pages.ts";
import { UNITS_MS } from "../../model/durations.ts";
import { parserOf, wholeNumber } from "../flags.ts";
import { EXIT_INCOMPLETE, runs } from "./connect.ts";
import { type Columns, remark, reportList } from "./output.ts";
import type { MessagingKind } from "./setting-flags.ts";

type Counted = Exclude<Entity, { kind: "relay" }>;

interface ListFlags {
  readonly contains?: string;
  readonly sort?: SortKey;
  readonly order?: "asc" | "desc";
  readonly where?: string;
  readonly attention?: boolean;
  readonly top?: number;
  readonly subscriptions?: boolean;
}

const PAGE_SIZE = 1000;
const ALWAYS_SHOWN = ["active", "locked", "scheduled", "deadLetter", "receivers"] as const;

export function defineList(list: Command, kind: MessagingKind): void {
  if (kind === "subscription") list.argument("[topic]", "without it, those of all topics");
  list
    .option("--contains <text>", "part of the name")
    .option("--sort <by>", `name, attention, or the largest first of ${MEASURE_NAMES.join(", ")}`, parserOf(SORT_KEY))
    .addOption(new Option("--order <way>", "which way to sort").choices(["asc", "desc"]))
    .option(
      "--where <condition>",
      "such as 'deadLetter>0' or 'oldestAge>=5m'. All that are given must hold",
      conditions,
    )
    .option("--attention", "only what needs attention, the gravest first")
    .option("--top <count>", "only the first so many", wholeNumber(1, 10_000_000));
  if (kind === "queue") list.option("--subscriptions", "list all topics' subscriptions among the queues");
  const examples = [
    kind === "subscription" ? "subscription list events" : `${kind} list`,
    `${kind} list --sort active --top 10`,
    `${kind} list --where 'deadLetter>0' --where 'oldestAge>5m'`,
  ];
  runs<ListFlags>(list, examples, async ({ api, flags, args: [topic] }) => {
    const { rows, warnings } = await readRows((page) => askFor(api, kind, topic, flags, page), flags.top);
    const isNarrowed = flags.contains !== undefined || flags.where !== undefined;
    const none = flags.attention
      ? "Nothing needs attention."
      : isNarrowed
        ? `No ${kind} matches.`
        : `There are no ${kind}s.`;
    await reportList(flags, rows, await columnsFor(api, flags, topic), none);
    for (const warning of warnings) remark(warning);
    if (warnings.size > 0) process.exitCode = EXIT_INCOMPLETE;
  });
}

function conditions(text: string, earlier: string | undefined): string {
  const all = earlier === undefined ? text : `${earlier},${text}`;
  try {
    readConditions(all);
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
  return all;
}

/** What is not asked for is not sent, so that a server of version 1 still gives its plain list. */
function askFor(
  api: OperationsClient,
  kind: MessagingKind,
  topic: string | undefined,
  { contains, attention, sort = attention ? "attention" : undefined, order, where, subscriptions }: ListFlags,
  page: Page,
): Promise<ReplyOf<"listEntities">> {
  const query = { contains, sort, order, where, concern: attention ? ("any" as const) : undefined, ...page };
  if (topic !== undefined) return api.call("listSubscriptions", { path: topic, ...query });
  return api.call("listEntities", { kind, subscriptions, ...query });
}

/** Counts move between pages, so an entity may come twice and another not at all. */
async function readRows(
  read: (page: Page) => Promise<ReplyOf<"listEntities">>,
  most = Number.POSITIVE_INFINITY,
): Promise<{ rows: Counted[]; warnings: Set<string> }> {
  const rows = new Map<string, Entity>();
  const warnings = new Set<string>();
  for (let skip = 0; ; skip += PAGE_SIZE) {
    const page = await read({ skip, top: Math.min(PAGE_SIZE, most - skip) });
    for (const warning of page.warnings ?? []) warnings.add(warning);
    for (const item of page.items) {
      if (rows.has(item.path))
        warnings.add("The order changed while the list was read, so it may lack some. Use --top.");
      else rows.set(item.path, item);
    }
    if (skip + PAGE_SIZE >= Math.min(most, page.total)) return { rows: [...rows.values()] as Counted[], warnings };
  }
}

/** Beside the usual counts, whatever the list is sorted or filtered by. */
async function columnsFor(
  api: OperationsClient,
  flags: ListFlags,
  topic: string | undefined,
): Promise<Columns<Counted>> {
  const { nowMs } = await api.call("getServer", {});
  const compared = [flags.sort, ...readConditions(flags.where ?? "").map(({ measure }) => measure)];
  const shown = [...ALWAYS_SHOWN, "oldestAge", "inPerSecond", "outPerSecond"] as const;
  const columns: Record<string, Columns<Counted>[string]> = {
    NAME: ({ name, path }) => (topic === undefined ? path : name),
    STATUS: ({ settings }) => settings.status,
  };
  for (const measure of new Set([...shown, ...MEASURE_NAMES.filter((name) => compared.includes(name))])) {
    columns[MEASURES[measure].toUpperCase()] = (entity): string | number | null => {
      const value = measureOf(entity, measure, nowMs);
      if (value === null) return null;
      return measure === "oldestAge" ? formatAge(value) : Number(value.toFixed(1));
    };
  }
  columns.ATTENTION = ({ concerns = [] }): string | null => concerns.map((name) => CONCERNS[name]).join(", ") || null;
  return columns;
}

function formatAge(ageMs: number): string {
  const [unit, unitMs] = Object.entries(UNITS_MS).find(([, size]) => ageMs >= size) ?? ["ms", 1];
  return `${Math.floor(ageMs / unitMs)}${unit}`;
}
