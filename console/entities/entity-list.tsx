import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Measure } from "../../src/api/entity-measures.ts";
import type { Entity } from "../../src/api/types.ts";
import { plural } from "../lib/format.ts";
import { changeQuery } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { Empty, Notice } from "../ui/states.tsx";
import type { Column } from "../ui/table.tsx";
import { type Slice, VirtualTable } from "../ui/virtual-table.tsx";
import { ActiveFilters, ConditionForm, NameFilter, SortChoice } from "./list-controls.tsx";
import { isNarrowed, type ListQuery, useListQuery } from "./list-query.ts";

interface EntityListProps<Row> {
  readonly noun: readonly [one: string, many: string];
  readonly columns: ReadonlyArray<Column<Row>>;
  /** What its rows can be sorted and filtered by. */
  readonly measures: readonly Measure[];
  readonly load: (
    query: Slice & ListQuery,
    signal: AbortSignal,
  ) => Promise<{ items: readonly Row[]; total: number; warnings: readonly string[] }>;
  readonly empty: VNode;
  /** More controls, beside the filter. */
  readonly children?: ComponentChildren;
}

/** The server filters, sorts and pages, so the list costs the browser the same however long it is. */
export function EntityList<Row extends Entity>(props: EntityListProps<Row>): VNode {
  const { noun, columns, measures, load, empty, children } = props;
  const query = useListQuery();
  const [isAddingFilter, setAddingFilter] = useState(false);
  const [answer, setAnswer] = useState({ isEmpty: false, warnings: [] as readonly string[] });
  const [, many] = noun;
  const hasRows = !answer.isEmpty || isNarrowed(query);
  const clear = <Button onClick={() => changeQuery({ contains: "", where: "", concern: "" })}>Clear filters</Button>;
  const noMatch = (
    <Empty icon="search" title={`No ${many} match`} action={clear}>
      {query.where === "" && !query.concern
        ? `None has “${query.contains}” in its name.`
        : "None passes every filter now."}
    </Empty>
  );
  return (
    <>
      <div class="toolbar entity-toolbar">
        {hasRows && <NameFilter contains={query.contains} />}
        {hasRows && measures.length > 0 && (
          <>
            <Button icon="filter" onClick={() => setAddingFilter(!isAddingFilter)}>
              Filter
            </Button>
            <SortChoice query={query} measures={measures} />
          </>
        )}
        {children}
      </div>
      {isAddingFilter && <ConditionForm query={query} measures={measures} onDone={() => setAddingFilter(false)} />}
      <ActiveFilters query={query} />
      {answer.warnings.map((warning) => (
        <Notice key={warning}>{warning}</Notice>
      ))}
      <VirtualTable
        label={many}
        columns={columns}
        question={JSON.stringify([many, query])}
        load={async (slice, signal) => {
          const page = await load({ ...slice, ...query }, signal);
          setAnswer({ isEmpty: page.total === 0 && !isNarrowed(query), warnings: page.warnings });
          return page;
        }}
        keyOf={({ path }) => path}
        describeTotal={(total) => plural(total, ...noun)}
        empty={isNarrowed(query) ? noMatch : empty}
      />
    </>
  );
}
