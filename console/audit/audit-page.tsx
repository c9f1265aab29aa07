import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { readAudit } from "../../src/api/audit-pages.ts";
import { isAudited } from "../../src/api/audited-routes.ts";
import type { Operation } from "../../src/api/route-table.ts";
import { ROUTES } from "../../src/api/route-table.ts";
import { AUDIT_OUTCOMES, type AuditOutcome, type AuditRecord } from "../../src/model/audit.ts";
import { useSession } from "../app/session.ts";
import { capitalized } from "../lib/format.ts";
import { useLive, useSettled } from "../lib/live.ts";
import { openDialog } from "../ui/dialog.tsx";
import { type Choices, SearchBox, Segments, Select } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { type Column, Pager, ROW_OPENER, Table } from "../ui/table.tsx";
import { Time } from "../ui/text.tsx";
import { Outcome, RecordDetail } from "./record-detail.tsx";
import { actionTitle, gistOf, titleOf } from "./wording.ts";

const PAGE_SIZE = 50;
const REFRESH_MS = 5000;
const HOUR_MS = 3_600_000;

const ACTIONS: Choices<string> = [
  ["", "Any action"],
  ...[...(Object.keys(ROUTES) as Operation[]).filter((name) => isAudited(name) && !/Throwaway/.test(name)), "signIn"]
    .map((action) => [action, actionTitle(action)] as const)
    .sort(([, a], [, b]) => a.localeCompare(b)),
];
const OUTCOMES: Choices<AuditOutcome | ""> = [
  ["", "Any outcome"],
  ...AUDIT_OUTCOMES.map((outcome) => [outcome, capitalized(outcome)] as const),
];
const HOURS: Choices<string> = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last day"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];
const SCOPES: Choices<"namespace" | "unit"> = [
  ["namespace", "This namespace"],
  ["unit", "All"],
];

const NO_FILTER = { text: "", action: "", outcome: "" as AuditOutcome | "", hours: "" };

function columnsOf(showsNamespace: boolean): Array<Column<AuditRecord>> {
  const namespace: Column<AuditRecord> = { title: "Namespace", width: 8, cell: (record) => record.namespace };
  return [
    {
      title: "Action",
      cell: (record) => (
        <div class="audit-action">
          <button type="button" class={ROW_OPENER} onClick={() => openDialog(<RecordDetail record={record} />)}>
            {titleOf(record)}
          </button>
          <bdi>{gistOf(record)}</bdi>
        </div>
      ),
    },
    ...(showsNamespace ? [namespace] : []),
    { title: "Entity", cell: ({ target }) => target ?? <span class="faint absent">–</span> },
    { title: "Who", width: 14.5, cell: ({ actor }) => actor ?? <span class="faint">Not signed in</span> },
    { title: "From", width: 8, isMinor: true, cell: ({ address }) => address ?? <span class="faint">–</span> },
    { title: "Outcome", width: 6, cell: (record) => <Outcome record={record} /> },
    { title: "When", width: 7, cell: ({ atMs }) => <Time atMs={atMs} /> },
  ];
}

export function AuditPage(): VNode {
  const { api, unitApi } = useSession();
  const [filter, setFilter] = useState(NO_FILTER);
  const [scope, setScope] = useState<"namespace" | "unit">("namespace");
  /** Where each page after the first begins. */
  const [starts, setStarts] = useState<readonly string[]>([]);
  const change = (changed: Partial<typeof NO_FILTER>): void => {
    setFilter({ ...filter, ...changed });
    setStarts([]);
  };
  const { action, outcome, hours } = filter;
  const text = useSettled(filter.text.trim());
  const isFiltered = [text, action, outcome, hours].some(Boolean);
  const live = useLive(
    [text, action, outcome, hours, scope, starts],
    (signal) => {
      const conditions = {
        contains: text || undefined,
        action: action || undefined,
        outcome: outcome || undefined,
        sinceMs: hours === "" ? undefined : Date.now() - Number(hours) * HOUR_MS,
      };
      return readAudit(
        (page) => {
          signal.throwIfAborted();
          return scope === "unit" && unitApi !== null
            ? unitApi.call("listUnitAudit", { ...conditions, ...page })
            : api.call("listAudit", { ...conditions, ...page });
        },
        PAGE_SIZE,
        starts.at(-1),
      );
    },
    // A filter may read the whole trail, which is too much to repeat.
    { everyMs: isFiltered || starts.length > 0 ? null : REFRESH_MS, keep: true },
  );
  const empty = (
    <Empty icon="audit" title={isFiltered ? "No records match" : "Nothing has been recorded yet"}>
      Changes, actions on messages, exports and refused sign-ins appear here.
    </Empty>
  );
  return (
    <Page title="Audit" about="Who changed, exported or was shown what, from where, and how it ended.">
      <div class="toolbar audit-filters">
        <SearchBox
          label="Filter by key, address or entity"
          value={filter.text}
          onChange={(next) => change({ text: next })}
        />
        <Select aria-label="Action" value={action} choices={ACTIONS} onChange={(next) => change({ action: next })} />
        <Select
          aria-label="Outcome"
          value={outcome}
          choices={OUTCOMES}
          onChange={(next) => change({ outcome: next })}
        />
        <Select aria-label="Time" value={hours} choices={HOURS} onChange={(next) => change({ hours: next })} />
        {unitApi !== null && (
          <Segments
            label="Namespaces"
            value={scope}
            choices={SCOPES}
            onChange={(next) => {
              setScope(next);
              setStarts([]);
            }}
          />
        )}
      </div>
      <Loaded live={live}>
        {({ items, next, warnings }) => (
          <>
            {warnings.map((warning) => (
              <Notice key={warning}>{warning}</Notice>
            ))}
            <Table
              label="Audit records"
              columns={columnsOf(scope === "unit")}
              rows={items}
              keyOf={({ id }) => id}
              empty={empty}
            />
            <Pager
              page={starts.length}
              hasNext={next !== null && next !== starts.at(-1)}
              onChange={(page) =>
                setStarts(page > starts.length && next !== null ? [...starts, next] : starts.slice(0, page))
              }
            />
          </>
        )}
      </Loaded>
    </Page>
  );
}
