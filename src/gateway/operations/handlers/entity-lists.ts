import { CONCERN_NAMES, type Concern, readConditions, SAMPLE_MS } from "../../../api/entity-measures.ts";
import type { Entity, Rates, ReplyOf, Subscription } from "../../../api/types.ts";
import { allows, type Grant, mayView } from "../../../auth/grants.ts";
import { type EntityDefinition, nameKey, type TopicDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { WHOLE_NAMESPACE } from "../../../model/paths.ts";
import { tickAt } from "../counts/history.ts";
import type { Handlers, Services } from "../services.ts";
import { type Counted, figuresOf, subjectOf } from "./entity-figures.ts";
import { hasConcern, hasInName, meets, type Query, sorted } from "./entity-order.ts";
import { describeAll, isCounted, pathOf, type Row } from "./entity-views.ts";
import { findEntity } from "./lookup.ts";

const STALE_LIST = "The gateway store cannot be reached, so this list may lack what was created or deleted lately.";
const TOPICS_AT_ONCE = 4;
const GRAVEST_SHOWN = 5;
const HISTORY_POINTS = 180;
const TREND = { spanMs: 5 * 60_000, points: 30 };

interface Rows {
  readonly rows: readonly Row[];
  readonly warnings: readonly string[];
}

export const entityListHandlers = {
  async listEntities({ services, grant, parameters }) {
    const { kind, subscriptions = kind === "subscription" } = parameters;
    if (kind === "subscription" && !subscriptions)
      throw new RefusalError("badArgument", "The kind 'subscription' cannot be listed without subscriptions.");
    const { rows, warnings } = await rowsOf(services, grant, subscriptions);
    const ofKind = rows.filter(
      (row) => row.subscription !== null || row.definition.kind === (kind ?? row.definition.kind),
    );
    return select(services, grant.namespace, { rows: ofKind, warnings }, parameters);
  },

  async listSubscriptions(call) {
    const { services, grant, parameters } = call;
    const definition = (await findEntity(call, "topic")).definition as TopicDefinition;
    const all = await services.inventory.subscriptionsOf(definition);
    const rows = all.map((subscription) => ({ definition, subscription }));
    const page = await select(services, grant.namespace, { rows, warnings: [] }, parameters);
    return { ...page, items: page.items as Subscription[] };
  },

  async getOverview({ services, grant }) {
    const { rows, warnings } = await rowsOf(services, grant, true);
    const all = await withFigures(services, grant.namespace, rows);
    const troubled = all.filter((row) => hasConcern(row, "any"));
    const gravest = sorted(troubled, { sort: "attention" }, services.runtime.namespaceClocks.nowMs(grant.namespace));
    const tally = CONCERN_NAMES.map((name) => [name, troubled.filter((row) => hasConcern(row, name)).length]);
    return {
      ...totalsOf(all),
      needingAttention: troubled.length,
      concerns: Object.fromEntries(tally) as Record<Concern, number>,
      gravest: await describeAll(services, gravest.slice(0, GRAVEST_SHOWN)),
      warnings: [...warnings],
    };
  },

  async getHistory(call) {
    const counted = (await findEntity(call, "queue", "topic", "subscription")) as Counted;
    return historyOf(call.services, counted, call.parameters.spanMs, HISTORY_POINTS);
  },
} satisfies Partial<Handlers>;

/** What the grant may view, in order of name, each topic followed by its subscriptions. */
export async function rowsOf(
  { inventory: { listings } }: Services,
  grant: Grant,
  withSubscriptions: boolean,
): Promise<Rows> {
  let { entities, isCurrent } = await listings.entitiesOf(grant.namespace);
  const unread = withSubscriptions ? entities.filter((entity) => entity.kind === "topic") : [];
  const below = new Map<EntityDefinition, Row[]>();
  const readTopics = async (): Promise<void> => {
    for (let definition = unread.pop(); definition !== undefined; definition = unread.pop()) {
      const current = isCurrent ? await listings.subscriptionsOf(definition).catch(() => null) : null;
      isCurrent &&= current !== null;
      const all = current ?? listings.lastSubscriptionsOf(definition);
      below.set(
        definition,
        all.map((subscription) => ({ definition, subscription })),
      );
    }
  };
  await Promise.all(Array.from({ length: TOPICS_AT_ONCE }, readTopics));
  const rows: Row[] = [];
  for (const definition of entities) rows.push({ definition, subscription: null }, ...(below.get(definition) ?? []));
  const viewable = allows(grant, WHOLE_NAMESPACE, "View") ? rows : rows.filter((row) => mayView(grant, pathOf(row)));
  return { rows: viewable, warnings: isCurrent ? [] : [STALE_LIST] };
}

export async function withFigures(
  { inventory, runtime }: Services,
  namespace: string,
  rows: readonly Row[],
): Promise<Row[]> {
  const definitions = new Set(rows.filter(isCounted).map(({ definition }) => definition));
  const stats = await inventory.statsOfAll(namespace, [...definitions]);
  const nowMs = runtime.namespaceClocks.nowMs(namespace);
  return rows.map((row) => {
    if (!isCounted(row)) return row;
    const { definition, subscription } = row;
    return {
      definition,
      subscription,
      figures: figuresOf(row, stats.get(definition.id) ?? null, inventory.history, nowMs),
    };
  });
}

/** Only a query about counts has every entity counted. Any other counts its page alone. */
async function select(
  services: Services,
  namespace: string,
  all: Rows,
  query: Query,
): Promise<ReplyOf<"listEntities">> {
  const { contains = "", sort, concern, skip, top } = query;
  const conditions = readConditions(query.where);
  const wanted = nameKey(contains);
  const named = wanted === "" ? all.rows : all.rows.filter((row) => hasInName(row, wanted));
  const comparesCounts = conditions.length > 0 || (sort !== "name" && sort !== "match" && sort !== "attention");
  const needsFigures = comparesCounts || sort === "attention" || concern !== undefined;
  const rows = needsFigures ? await withFigures(services, namespace, named) : named;
  const nowMs = services.runtime.namespaceClocks.nowMs(namespace);
  const matches = rows.filter((row) => meets(row, conditions, nowMs) && hasConcern(row, concern));
  const page = sorted(matches, query, nowMs).slice(skip, skip + top);
  const items = await describeAll(services, page);
  if (query.trend) addTrends(services, page, items);
  const warnings = [...all.warnings, ...(comparesCounts ? uncountedWarning(rows) : [])];
  return { items, total: matches.length, warnings };
}

function uncountedWarning(rows: readonly Row[]): string[] {
  const { length } = rows.filter((row) => hasConcern(row, "unavailable"));
  if (length === 0) return [];
  return [`${length} of ${rows.length} cannot be counted in full now, so they may be missing here or out of order.`];
}

function addTrends(services: Services, rows: readonly Row[], items: readonly Entity[]): void {
  for (const [index, row] of rows.entries()) {
    const item = items[index];
    if (!isCounted(row) || item?.kind === "relay" || !item?.rates) continue;
    const { points } = historyOf(services, row, TREND.spanMs, TREND.points);
    item.rates.trend = points.map(({ inPerSecond }) => inPerSecond);
  }
}

function historyOf(services: Services, counted: Counted, spanMs: number, steps: number): ReplyOf<"getHistory"> {
  // Samples are taken by the clock that all namespaces share.
  const leadMs = services.runtime.namespaceClocks.leadOf(counted.definition.namespace);
  const toTick = tickAt(services.runtime.messageClock.nowMs());
  const fromTick = toTick - tickAt(spanMs);
  const stepTicks = Math.ceil((toTick - fromTick) / steps);
  // An earlier subscription of the same name has the same series.
  const bornTick = tickAt((counted.subscription ?? counted.definition).createdAtMs - leadMs);
  const points = services.inventory.history.pointsOf(
    subjectOf(counted),
    Math.max(fromTick, bornTick),
    toTick,
    stepTicks,
  );
  return {
    fromMs: fromTick * SAMPLE_MS + leadMs,
    toMs: toTick * SAMPLE_MS + leadMs,
    stepMs: stepTicks * SAMPLE_MS,
    points: points.map((point) => ({ ...point, atMs: point.atMs + leadMs })),
  };
}

/** A topic's figures cover the subscriptions that follow it. A limited role may see one without its topic. */
function totalsOf(rows: readonly Row[]): Pick<ReplyOf<"getOverview">, "active" | "deadLetter" | "rates"> {
  let [active, deadLetter] = [0, 0];
  let rates: Rates | null = null;
  let lastWhole: EntityDefinition | null = null;
  for (const { definition, subscription, figures } of rows) {
    if (definition === lastWhole || !figures?.counts) continue;
    if (subscription === null) lastWhole = definition;
    active += figures.counts.active;
    deadLetter += figures.counts.deadLetter + figures.counts.transferDeadLetter;
    if (figures.rates === null) continue;
    rates ??= { inPerSecond: 0, outPerSecond: 0 };
    rates.inPerSecond += figures.rates.inPerSecond;
    rates.outPerSecond += figures.rates.outPerSecond;
  }
  return { active, deadLetter, rates };
}
