import type { ComponentChildren, VNode } from "preact";
import {
  CONCERNS,
  type Concern,
  MEASURES,
  type Measure,
  measureOf,
  type SortKey,
} from "../../src/api/entity-measures.ts";
import type { Counts, Entity, Relay } from "../../src/api/types.ts";
import { SETTINGS } from "../../src/model/setting-table.ts";
import { formatAge, formatBytes, formatCount, formatRoughly, plural } from "../lib/format.ts";
import { changeQuery, entityLink } from "../lib/route.ts";
import { Icon } from "../ui/icon.tsx";
import { type Column, ROW_OPENER } from "../ui/table.tsx";
import { Badge, Count, type Tone } from "../ui/text.tsx";
import { Sparkline } from "./chart.tsx";
import { comparedMeasures, type ListQuery, usualOrder } from "./list-query.ts";

export function countsOf(entity: Entity): Counts | null {
  return entity.kind === "relay" ? null : entity.counts;
}

export const CONCERN_TONES: Readonly<Record<Concern, Tone>> = {
  unavailable: "bad",
  nearlyFull: "bad",
  stalled: "warning",
  behind: "warning",
  deadLetters: "bad",
};

export function ConcernBadge({ concern }: { readonly concern: Concern }): VNode {
  return <Badge tone={CONCERN_TONES[concern]}>{CONCERNS[concern]}</Badge>;
}

/** What is unusual about an entity. */
export function Traits({ entity }: { readonly entity: Entity }): VNode {
  if (entity.kind === "relay") {
    return (
      <>
        {entity.dynamic && <Badge>Dynamic</Badge>}
        {!entity.settings.requiresClientAuthorization && <Badge tone="warning">Anonymous senders</Badge>}
      </>
    );
  }
  const { counts, settings, concerns } = entity;
  // The others are told by a count, or by the two badges before.
  const flagged = concerns.filter((concern) => concern !== "unavailable" && concern !== "deadLetters");
  return (
    <>
      {counts === null && <Badge tone="bad">Unavailable</Badge>}
      {counts?.limited && <Badge tone="warning">Partly available</Badge>}
      {flagged.map((concern) => (
        <ConcernBadge key={concern} concern={concern} />
      ))}
      {settings.status !== "Active" && <Badge tone="warning">{SETTINGS.status.choices[settings.status]}</Badge>}
      {"requiresSession" in settings && settings.requiresSession && <Badge>Sessions</Badge>}
      {"enablePartitioning" in settings && settings.enablePartitioning && <Badge>Partitioned</Badge>}
      {"forwardTo" in settings && settings.forwardTo && <Badge>Forwards to {settings.forwardTo}</Badge>}
    </>
  );
}

function noteOn(entity: Entity): string | null {
  if (entity.kind === "relay") return plural(entity.listenerCount, "listener");
  if (entity.kind !== "topic" || entity.subscriptionCount === null) return null;
  return plural(entity.subscriptionCount, "subscription");
}

interface EntityNameProps {
  readonly entity: Entity;
  /** Names a subscription's topic too. */
  readonly withTopic?: boolean;
  readonly href?: string;
  readonly children?: ComponentChildren;
}

export function EntityName({ entity, withTopic, href = entityLink(entity.path), children }: EntityNameProps): VNode {
  return (
    <div class="named">
      <span class="kind" data-kind={entity.kind} title={entity.kind}>
        <Icon name={entity.kind} />
      </span>
      <a class={ROW_OPENER} href={href}>
        {withTopic && entity.kind === "subscription" && <span class="parent">{entity.topic} / </span>}
        <span>{entity.name}</span>
      </a>
      {children}
    </div>
  );
}

function nameOf(entity: Entity, note: string | null, withTopic = false): VNode {
  return (
    <EntityName entity={entity} withTopic={withTopic}>
      <span class="traits minor">
        {note && <small>{note}</small>}
        <Traits entity={entity} />
      </span>
    </EntityName>
  );
}

function formatMeasure(measure: Measure, value: number): string {
  if (measure === "oldestAge") return formatAge(value);
  if (measure === "sizeBytes") return formatBytes(value);
  return measure === "inPerSecond" || measure === "outPerSecond" ? formatRoughly(value) : formatCount(value);
}

function sortable(
  query: ListQuery,
  sort: SortKey,
  title: string,
): Pick<Column<Entity>, "title" | "heading" | "sorted"> {
  const isSorted = query.sort === sort;
  const turned = query.order === "asc" ? "desc" : "asc";
  const order = isSorted && turned !== usualOrder(sort) ? turned : "";
  const heading = (
    <button type="button" class="sorter" onClick={() => changeQuery({ sort, order })}>
      {title}
    </button>
  );
  const way = query.order === "asc" ? "ascending" : "descending";
  return { title, heading, sorted: isSorted ? way : undefined };
}

function measureCell(entity: Entity, measure: Measure, nowMs: number): VNode {
  const value = entity.kind === "relay" ? null : measureOf(entity, measure, nowMs);
  if (!value) return <Count of={value} />;
  if (measure === "deadLetter" || measure === "transferDeadLetter") return <Count of={value} tone="bad" />;
  return <span>{formatMeasure(measure, value)}</span>;
}

function sparkline(entity: Entity): VNode | null {
  const trend = entity.kind === "relay" ? undefined : entity.rates?.trend;
  return trend?.some((rate) => rate > 0) ? <Sparkline rates={trend} /> : null;
}

const USUAL_MEASURES: readonly Measure[] = ["active", "deadLetter", "oldestAge", "inPerSecond", "outPerSecond"];
const MAX_ADDED_COLUMNS = 2;

/** What the list is sorted or filtered by gets a column, which takes the place of another on a narrow screen. */
export function entityColumns(query: ListQuery, nowMs: () => number, withTopic: boolean): Array<Column<Entity>> {
  const compared = comparedMeasures(query);
  const added = compared.filter((measure) => !USUAL_MEASURES.includes(measure)).slice(0, MAX_ADDED_COLUMNS);
  const major = [...new Set([...compared, ...USUAL_MEASURES])].slice(0, 2);
  return [
    { ...sortable(query, "name", "Name"), cell: (entity) => nameOf(entity, noteOn(entity), withTopic) },
    ...[...USUAL_MEASURES, ...(added.length === 0 && withTopic ? (["scheduled"] as const) : added)].map((measure) => ({
      ...sortable(query, measure, MEASURES[measure]),
      width: Math.max(measure.endsWith("Second") ? 4.5 : 5.5, 2.6 + 0.4 * MEASURES[measure].length),
      isNumeric: true,
      isMinor: !major.includes(measure),
      cell: (entity: Entity) => measureCell(entity, measure, nowMs()),
    })),
    { title: "Traffic", width: 6, isMinor: true, cell: sparkline },
  ];
}

export const RELAY_COLUMNS: ReadonlyArray<Column<Relay>> = [
  { title: "Name", cell: (relay) => nameOf(relay, null) },
  { title: "Accepts", width: 12, isMinor: true, cell: ({ settings }) => SETTINGS.accepts.choices[settings.accepts] },
  { title: "Listeners", width: 6.5, isNumeric: true, cell: ({ listenerCount }) => <Count of={listenerCount} /> },
  { title: "Channels", width: 6.5, isNumeric: true, cell: ({ channels }) => <Count of={channels} /> },
  { title: "Requests", width: 6.5, isNumeric: true, isMinor: true, cell: ({ requests }) => <Count of={requests} /> },
];
