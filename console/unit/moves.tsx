import type { VNode } from "preact";
import { describeStoreMove, type StoreMove } from "../../src/api/store-moves.ts";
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
  store: ["Store", "info"],
};

const WAVE_MS = 10_000;
const MAX_WAVES = 12;

/** Containers that went the same way at about the same time make one line. The latest comes first. */
function wavesOf(moves: readonly Move[]): Wave[] {
  const waves: Wave[] = [];
  for (const { fromStore, toStore, ...made } of moves.toReversed()) {
    const move = { ...made, from: fromStore ?? made.from, to: toStore ?? made.to };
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

const PLANNED_COLUMNS: ReadonlyArray<Column<StoreMove>> = [
  { title: "Container", width: 5.75, cell: ({ container }) => container },
  { title: "From", width: 8, isMinor: true, cell: ({ from }) => from },
  { title: "To", width: 8, cell: ({ to }) => to },
  { title: "State", cell: (move) => <span title={describeStoreMove(move)}>{describeStoreMove(move)}</span> },
];

/** Those that only wait their turn come last, and are counted if there are many. */
export function StoreMoves({ storeMoves = [] }: Status): VNode | null {
  if (storeMoves.length === 0) return null;
  const isQueued = ({ copiedBytes, trouble }: StoreMove): number => Number(copiedBytes === null && trouble === null);
  const shown = storeMoves.toSorted((left, right) => isQueued(left) - isQueued(right)).slice(0, MAX_WAVES);
  return (
    <section class="stack">
      <h2>Moving between stores</h2>
      <Table
        label="Moving between stores"
        columns={PLANNED_COLUMNS}
        rows={shown}
        keyOf={({ container }) => `${container}`}
      />
      {storeMoves.length > shown.length && <small>And {storeMoves.length - shown.length} more</small>}
    </section>
  );
}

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
