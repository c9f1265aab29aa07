import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { HistoryPoint, ReplyOf } from "../../src/api/types.ts";
import { formatRoughly } from "../lib/format.ts";

type History = ReplyOf<"getHistory">;
type Line = Exclude<keyof HistoryPoint, "atMs">;
/** From 0 to 100, with the origin at the top left. */
type Spot = readonly [x: number, y: number];

const NAMES: Readonly<Record<Line, string>> = {
  inPerSecond: "In",
  outPerSecond: "Completed",
  active: "Active",
  deadLetter: "Dead letters",
};
const SHORTEST_SPAN_MS = 60_000;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const exactClock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const dayClock = new Intl.DateTimeFormat(undefined, { weekday: "short", hour: "numeric", minute: "2-digit" });

/** A round number above every value. */
function ceilingOf(values: readonly number[]): number {
  const most = Math.max(1, ...values);
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power > most) ?? 10);
}

/** Nothing is drawn across a time in which the entity could not be counted. */
function unbrokenRuns({ points, stepMs }: History): HistoryPoint[][] {
  const runs: HistoryPoint[][] = [];
  for (const point of points) {
    const run = runs.at(-1);
    if (run !== undefined && point.atMs - (run.at(-1)?.atMs ?? 0) <= stepMs) run.push(point);
    else runs.push([point]);
  }
  return runs;
}

function Curve({ line, spots }: { readonly line: Line; readonly spots: readonly Spot[] }): VNode {
  const [first, last] = [spots[0]?.[0], spots.at(-1)?.[0]];
  // Said twice, a lone spot is drawn as a dot.
  const points = [spots[0], ...spots].join(" ");
  return (
    <g data-measure={line}>
      <polygon points={`${first},100 ${points} ${last},100`} />
      <polyline points={points} stroke-linecap="round" />
    </g>
  );
}

export function Sparkline({ rates }: { readonly rates: readonly number[] }): VNode {
  const ceiling = ceilingOf(rates);
  const spots = rates.map((rate, index): Spot => [(100 * (index + 1)) / rates.length, 100 - (100 * rate) / ceiling]);
  return (
    <svg class="plot" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      <Curve line="inPerSecond" spots={spots} />
    </svg>
  );
}

interface ChartProps {
  readonly title: string;
  readonly history: History;
  readonly lines: readonly Line[];
  /** What the legend says while nothing is pointed at. */
  readonly present: Partial<Record<Line, number>>;
}

/** It begins where the history does, so a young one fills the width too. */
export function Chart({ title, history, lines, present }: ChartProps): VNode {
  const [pointerX, setPointerX] = useState<number | null>(null);
  const { points, toMs, stepMs } = history;
  const startMs = Math.min(points[0]?.atMs ?? toMs, toMs - SHORTEST_SPAN_MS);
  const xOf = (atMs: number): number => (100 * (atMs - startMs)) / (toMs - startMs);
  const ceiling = ceilingOf(points.flatMap((point) => lines.map((line) => point[line])));
  const pointed =
    pointerX === null ? undefined : points.find(({ atMs }) => xOf(atMs) >= pointerX && xOf(atMs - stepMs) <= pointerX);
  const shown = pointerX === null ? present : pointed;
  const axis = toMs - startMs > 12 * 3_600_000 ? dayClock : toMs - startMs > 10 * 60_000 ? clock : exactClock;
  const point = ({ offsetX, currentTarget }: PointerEvent): void =>
    setPointerX((100 * offsetX) / (currentTarget as HTMLElement).clientWidth);
  return (
    <figure class="chart" aria-label={title}>
      <figcaption>
        <h3>{title}</h3>
        {lines.map((line) => (
          <span key={line} class="legend" data-measure={line}>
            {NAMES[line]} <b>{shown?.[line] === undefined ? "–" : formatRoughly(shown[line])}</b>
          </span>
        ))}
      </figcaption>
      <div class="scale" aria-hidden="true">
        <span>{formatRoughly(ceiling)}</span>
        <span>{formatRoughly(ceiling / 2)}</span>
        <span>0</span>
      </div>
      <div class="canvas" onPointerDown={point} onPointerMove={point} onPointerLeave={() => setPointerX(null)}>
        <svg class="plot" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          {unbrokenRuns(history).flatMap((run) =>
            lines.map((line) => (
              <Curve
                key={`${line} ${run[0]?.atMs}`}
                line={line}
                spots={run.map((each) => [xOf(each.atMs), 100 - (100 * each[line]) / ceiling])}
              />
            )),
          )}
        </svg>
        {pointed && <i style={{ left: `${xOf(pointed.atMs)}%` }} />}
      </div>
      <div class="times" aria-hidden="true">
        <span>{axis.format(startMs)}</span>
        <span>{pointed ? <b>{exactClock.format(pointed.atMs)}</b> : axis.format((startMs + toMs) / 2)}</span>
        <span>{axis.format(toMs)}</span>
      </div>
    </figure>
  );
}
