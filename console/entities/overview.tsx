import type { ComponentChildren, VNode } from "preact";
import { HISTORY_MS, SAMPLE_MS } from "../../src/api/entity-measures.ts";
import type { Entity } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { formatAge, formatBytes, formatMoment } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Store, useStore } from "../lib/store.ts";
import { Segments } from "../ui/fields.tsx";
import { Notice } from "../ui/states.tsx";
import { Count, type Fact } from "../ui/text.tsx";
import { Chart } from "./chart.tsx";

export function Figures({ figures }: { readonly figures: readonly Fact[] }): VNode {
  return (
    <dl class="figures">
      {figures.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function count(name: string, of: number | null, tone?: "bad"): readonly [string, ComponentChildren] {
  return [name, <Count key={name} of={of} tone={tone} />];
}

export function Overview({ entity }: { readonly entity: Entity }): VNode {
  const { nowMs } = useSession();
  if (entity.kind === "relay") {
    const { listenerCount, channels, requests } = entity;
    const figures = [
      count("Listeners", listenerCount),
      count("Open channels", channels),
      count("Requests under way", requests),
    ];
    return (
      <section class="card" aria-label="Counts">
        <Figures figures={figures} />
      </section>
    );
  }
  const { counts } = entity;
  if (counts === null) {
    return (
      <>
        <Notice>No broker serves this {entity.kind} now. Its counts return when one does.</Notice>
        <section class="card" aria-label="History">
          <Charts entity={entity} />
        </section>
      </>
    );
  }
  const { oldestEnqueuedAtMs, sizeBytes } = counts;
  const oldest =
    oldestEnqueuedAtMs === null ? (
      <Count of={null} />
    ) : (
      <time title={formatMoment(oldestEnqueuedAtMs)}>{formatAge(nowMs() - oldestEnqueuedAtMs)}</time>
    );
  const figures: Fact[] = [
    count("Active", counts.active),
    count("Locked", counts.locked),
    entity.kind === "subscription" ? count("Deferred", counts.deferred) : count("Scheduled", counts.scheduled),
    count("Dead letters", counts.deadLetter, "bad"),
    count("Receivers", counts.receivers),
    ["Oldest", oldest],
  ];
  if (counts.transfer > 0) figures.push(count("In transfer", counts.transfer));
  if (sizeBytes !== null) figures.push(["Size", formatBytes(sizeBytes)]);
  return (
    <section class="card" aria-label="Counts">
      <Figures figures={figures} />
      <Charts entity={entity} />
    </section>
  );
}

const SPANS = { "15 min": 900_000, "1 h": 3_600_000, "6 h": 21_600_000, "24 h": HISTORY_MS } as const;
/** One choice for all entities, so that they can be compared. */
const chosenSpan = new Store<keyof typeof SPANS>("1 h");
const NO_HISTORY = { fromMs: 0, stepMs: SAMPLE_MS, points: [] };

function Charts({
  entity: { path, counts, rates, createdAtMs },
}: {
  readonly entity: Exclude<Entity, { kind: "relay" }>;
}): VNode {
  const { api, nowMs } = useSession();
  const span = useStore(chosenSpan);
  const { value } = useLive(
    [path, span],
    (signal) => api.call("getHistory", { path, spanMs: SPANS[span] }, undefined, signal),
    {
      everyMs: SAMPLE_MS / 2,
      keep: true,
    },
  );
  const history = value ?? { ...NO_HISTORY, toMs: nowMs() };
  const firstMs = history.points[0]?.atMs;
  const isShort = firstMs !== undefined && firstMs > history.fromMs + history.stepMs;
  const present = { ...counts, ...rates };
  return (
    <>
      <div class="charts">
        <Chart title="Messages a second" history={history} lines={["inPerSecond", "outPerSecond"]} present={present} />
        <Chart title="Backlog" history={history} lines={["active", "deadLetter"]} present={present} />
      </div>
      <div class="spread history-span">
        <Segments
          label="Time shown"
          value={span}
          onChange={(chosen) => chosenSpan.set(chosen)}
          choices={(Object.keys(SPANS) as Array<keyof typeof SPANS>).map((name) => [name, name])}
        />
        {isShort && <small>Recorded since {formatMoment(Math.max(createdAtMs, firstMs - history.stepMs))}</small>}
      </div>
    </>
  );
}
