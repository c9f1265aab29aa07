import type { ComponentChildren, VNode } from "preact";
import { Button } from "./button.tsx";

export interface Column<Row> {
  readonly title: string;
  /** Drawn in place of the title. */
  readonly heading?: ComponentChildren;
  /** In rem. Columns without one share what is left. */
  readonly width?: number;
  readonly isNumeric?: boolean;
  /** Left out on a narrow screen. */
  readonly isMinor?: boolean;
  readonly sorted?: "ascending" | "descending";
  readonly cell: (row: Row) => ComponentChildren;
}

/** Marks the link or button that opens a row: the whole row clicks it, and the arrow keys move between them. */
export const ROW_OPENER = "row-opener";

function classesOf<Row>({ isNumeric, isMinor }: Column<Row>): string {
  return `${isNumeric ? "numeric" : ""} ${isMinor ? "minor" : ""}`;
}

export function TableHead<Row>({ columns }: { readonly columns: ReadonlyArray<Column<Row>> }): VNode {
  return (
    <thead>
      <tr>
        {columns.map((column) => (
          <th
            key={column.title}
            aria-sort={column.sorted}
            class={classesOf(column)}
            style={{ "--width": column.width && `${column.width}rem` }}
          >
            {column.heading ?? column.title}
          </th>
        ))}
      </tr>
    </thead>
  );
}

export function cellsOf<Row>(columns: ReadonlyArray<Column<Row>>, row: Row): VNode[] {
  return columns.map((column) => (
    <td key={column.title} class={classesOf(column)}>
      {column.cell(row)}
    </td>
  ));
}

/** A last column of buttons. */
export function actionsColumn<Row>(width: number, buttons: (row: Row) => ComponentChildren): Column<Row> {
  const heading = <span class="unseen">Actions</span>;
  return { title: "Actions", heading, width, cell: (row) => <div class="actions">{buttons(row)}</div> };
}

export function moveAmongRows(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const openers = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(`.${ROW_OPENER}`)];
  if (step === undefined || openers.length === 0) return;
  event.preventDefault();
  openers[openers.findIndex((opener) => opener.closest("tr, li")?.contains(document.activeElement)) + step]?.focus();
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: ReadonlyArray<Column<Row>>;
  readonly rows: readonly Row[];
  readonly keyOf: (row: Row) => string;
  readonly empty?: VNode;
}

export function Table<Row>({ label, columns, rows, keyOf, empty }: TableProps<Row>): VNode {
  if (rows.length === 0) return <div class="card">{empty}</div>;
  return (
    <div class="card table">
      <table aria-label={label} onKeyDown={moveAmongRows}>
        <TableHead columns={columns} />
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>{cellsOf(columns, row)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagerProps {
  /** Counting from 0. */
  readonly page: number;
  readonly hasNext: boolean;
  readonly onChange: (page: number) => void;
}

export function Pager({ page, hasNext, onChange }: PagerProps): VNode | null {
  if (page === 0 && !hasNext) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <Button icon="left" label="Previous page" disabled={page === 0} onClick={() => onChange(page - 1)} />
      Page {page + 1}
      <Button icon="right" label="Next page" disabled={!hasNext} onClick={() => onChange(page + 1)} />
    </nav>
  );
}
