import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useLive } from "../lib/live.ts";
import { keepScroll, keptScroll } from "../lib/scroll.ts";
import { Loaded } from "./states.tsx";
import { type Column, cellsOf, ROW_OPENER, TableHead } from "./table.tsx";

export interface Slice {
  readonly skip: number;
  readonly top: number;
}

interface VirtualTableProps<Row> {
  readonly label: string;
  readonly columns: ReadonlyArray<Column<Row>>;
  /** All that `load` depends on, besides the slice. */
  readonly question: string;
  readonly load: (slice: Slice, signal: AbortSignal) => Promise<{ items: readonly Row[]; total: number }>;
  readonly keyOf: (row: Row) => string;
  readonly describeTotal: (total: number) => string;
  readonly empty: VNode;
}

const ROW_HEIGHT_PX = 44;
/** The slice moves by this many rows at once, and reaches as far beyond each edge of the view. */
const STEP_ROWS = 15;

function skipFor(scrollTopPx: number): number {
  return Math.max(0, Math.floor(scrollTopPx / ROW_HEIGHT_PX / STEP_ROWS) - 1) * STEP_ROWS;
}

/** Asks for, and draws, only the rows in and near the view. */
export function VirtualTable<Row>(props: VirtualTableProps<Row>): VNode {
  const { label, columns, question, load, keyOf, describeTotal, empty } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const awaitingFocus = useRef<number | null>(null);
  /** Where Back left it, until there are rows to scroll there. */
  const awaitedScroll = useRef<number | null>(keptScroll("list"));
  const [skip, setSkip] = useState(skipFor(awaitedScroll.current ?? 0));
  const lastQuestion = useRef(question);
  const viewRows = Math.ceil(innerHeight / ROW_HEIGHT_PX);
  const top = viewRows + 3 * STEP_ROWS;
  const live = useLive([question, skip], async (signal) => ({ ...(await load({ skip, top }, signal)), skip }), {
    keep: true,
  });

  const focusAwaitedRow = (): void => {
    const opener = scroller.current?.querySelector<HTMLElement>(
      `[data-index="${awaitingFocus.current}"] .${ROW_OPENER}`,
    );
    if (!opener) return;
    awaitingFocus.current = null;
    opener.focus();
  };
  useLayoutEffect(focusAwaitedRow);
  useLayoutEffect(() => {
    if (lastQuestion.current !== question) {
      lastQuestion.current = question;
      awaitedScroll.current = 0;
      setSkip(0);
    }
    if (scroller.current === null || awaitedScroll.current === null) return;
    scroller.current.scrollTo(0, awaitedScroll.current);
    awaitedScroll.current = null;
    // The list may have become shorter meanwhile.
    follow(scroller.current.scrollTop);
  });

  const moveFocus = (event: KeyboardEvent, total: number): void => {
    const from = Number((event.target as HTMLElement).closest("tr")?.dataset.index);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: STEP_ROWS, PageUp: -STEP_ROWS, End: total, Home: -total };
    const step = (steps as Record<string, number>)[event.key];
    if (step === undefined || Number.isNaN(from)) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(total - 1, from + step));
    awaitingFocus.current = index;
    focusAwaitedRow();
    if (awaitingFocus.current !== null) scroller.current?.scrollTo(0, index * ROW_HEIGHT_PX);
  };
  const follow = (scrollTopPx: number): void => {
    keepScroll("list", scrollTopPx);
    setSkip(skipFor(scrollTopPx));
  };

  return (
    <Loaded live={live}>
      {({ items, total, skip: first }) =>
        total === 0 ? (
          <div class="card">{empty}</div>
        ) : (
          <>
            <div ref={scroller} class="card table virtual" onScroll={(event) => follow(event.currentTarget.scrollTop)}>
              <table aria-label={label} aria-rowcount={total + 1} onKeyDown={(event) => moveFocus(event, total)}>
                <TableHead columns={columns} />
                <tbody
                  style={{
                    "--before": `${Math.min(first, total) * ROW_HEIGHT_PX}px`,
                    "--after": `${Math.max(0, total - first - items.length) * ROW_HEIGHT_PX}px`,
                    "--row-height": `${ROW_HEIGHT_PX}px`,
                  }}
                >
                  {items.map((row, offset) => (
                    <tr key={keyOf(row)} data-index={first + offset} aria-rowindex={first + offset + 2}>
                      {cellsOf(columns, row)}
                    </tr>
                  ))}
                </tbody>
              </table>
            </div>
            <p class="footnote">{describeTotal(total)}</p>
          </>
        )
      }
    </Loaded>
  );
}
