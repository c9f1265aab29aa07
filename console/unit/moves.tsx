import type { VNode } from "preact";
import type { Status } from "../../src/api/types.ts";
import { Empty } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Badge, Time, type Tone } from "../ui/text.tsx";

type Move = Status["moves"][number];
type Wave = Move & { readonly containers: number[] };

const REASONS: Readonly<Record<Move["reason"], readonly [name: string, tone?: Tone]>> = {
  failover: ["Failover", "bad"],
  drain: ["Drain", "warning"],
  load: ["Load", "info"],
  spread: ["Spread"],
  isolation: ["Isolation"],
};

const WAVE_MS = 10_000;
const MAX_WAVES = 12;

/** Containers that went the same way at about the same time make one line. The latest comes first. */
function wavesOf(moves: readonly Move[]): Wave[] {
  const waves: Wave[] = [];
  for (const move of moves.toReversed()) {
    const isAlike = ({ from, to, reason, atMs }: Wave): boolean =>
      from === move.from && to === move.to && reason === move.reason && atMs - move.atMs < WAVE_MS;
    const wave = waves.find(isAlike);
    if (wave === undefined) waves.push({ ...move, containers: [move.container] });
    else wave.containers.push(move.container);
  }
  return waves.slice(0, MAX_WAVES);
}

const COLUMNS: ReadonlyArray<Column<Wave>> = [
  { title: "Reason", width: 5.75, cell: ({ reason }) => <Badge tone={REASONS[reason][1]}>{REASONS[reason][0]}</Badge> },
  { title: "From", cell: ({ from }) => from },
  { title: "To", cell: ({ to }) => to },
  {
    title: "Containers",
    isMinor: true,
    cell: ({ containers }) => containers.toSorted((left, right) => left - right).join(", "),
  },
  { title: "When", width: 6, isNumeric: true, cell: ({ atMs }) => <Time atMs={atMs} /> },
];

export function Moves({ moves, nodes }: Status): VNode {
  const isEmbedded = nodes.every(({ address }) => address === null);
  const empty = (
    <Empty icon="unit" title="No container has moved">
      {isEmbedded
        ? "This server is a single process. In a scale unit, containers move when a broker fails, stops or is too busy."
        : "Containers move when a broker fails, stops or is too busy."}
    </Empty>
  );
  return (
    <section class="stack">
      <h2>Latest moves</h2>
      <Table
        label="Moves"
        columns={COLUMNS}
        rows={wavesOf(moves)}
        keyOf={({ container, epoch }) => `${container}.${epoch}`}
        empty={empty}
      />
    </section>
  );
}
