import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatRelative, formatRoughly } from "../lib/format.ts";
import type { Sample } from "./rates.ts";

export type Measure = Exclude<keyof Sample, "atMs">;

const NAMES: Readonly<Record<Measure, string>> = { inPerSecond: "In", outPerSecond: "Completed", active: "Active" };
const SHORTEST_SPAN_MS = 30_000;

/** A round number at or above every value. */
function ceilingOf(samples: readonly Sample[], measures: readonly Measure[]): number {
  const most = Math.max(1, ...samples.flatMap((sample) => measures.map((measure) => sample[measure])));
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power > most) ?? 10);
}

/** Time runs from 0 to 100, where the latest sample is. */
function timeAxis(samples: readonly Sample[]): { startMs: number; endMs: number; xOf: (sample: Sample) => number } {
  const endMs = samples.at(-1)?.atMs ?? 0;
  const startMs = Math.min(samples[0]?.atMs ?? 0, endMs - SHORTEST_SPAN_MS);
  return { startMs, endMs, xOf: ({ atMs }) => (100 * (atMs - startMs)) / (endMs - startMs) };
}

interface PlotProps {
  readonly samples: readonly Sample[];
  readonly measures: readonly Measure[];
}

export function Plot({ samples, measures }: PlotProps): VNode {
  const { xOf } = timeAxis(samples);
  const ceiling = ceilingOf(samples, measures);
  const [first] = samples;
  return (
    <svg class="plot" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      {first &&
        measures.map((measure) => {
          const points = samples.map((sample) => `${xOf(sample)},${100 - (100 * sample[measure]) / ceiling}`).join(" ");
          return (
            <g key={measure} data-measure={measure}>
              <polygon points={`${xOf(first)},100 ${points} 100,100`} />
              <polyline points={points} />
            </g>
          );
        })}
    </svg>
  );
}

/** Its legend reads out the latest sample, or the one under the pointer. */
export function Chart({ title, samples, measures }: PlotProps & { readonly title: string }): VNode {
  const [pointerX, setPointerX] = useState<number | null>(null);
  const { startMs, endMs, xOf } = timeAxis(samples);
  const ceiling = ceilingOf(samples, measures);
  const pointed = pointerX === null ? undefined : samples.find((sample) => xOf(sample) >= pointerX);
  const shown = pointed ?? samples.at(-1);
  return (
    <figure class="chart" aria-label={title}>
      <figcaption>
        <h3>{title}</h3>
        {measures.map((measure) => (
          <span key={measure} class="legend" data-measure={measure}>
            {NAMES[measure]} <b>{shown ? formatRoughly(shown[measure]) : "–"}</b>
          </span>
        ))}
      </figcaption>
      <div class="scale" aria-hidden="true">
        <span>{formatRoughly(ceiling)}</span>
        <span>{formatRoughly(ceiling / 2)}</span>
        <span>0</span>
      </div>
      <div
        class="canvas"
        onPointerMove={({ offsetX, currentTarget }) => setPointerX((100 * offsetX) / currentTarget.clientWidth)}
        onPointerLeave={() => setPointerX(null)}
      >
        <Plot samples={samples} measures={measures} />
        {pointed && <i style={{ left: `${xOf(pointed)}%` }} />}
      </div>
      <div class="times" aria-hidden="true">
        <span>{formatRelative(startMs, endMs)}</span>
        <span>{formatRelative(pointed?.atMs ?? endMs, endMs)}</span>
      </div>
    </figure>
  );
}
