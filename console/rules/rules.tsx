import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Rule } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { useLive } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { askFirst } from "../ui/form.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { actionsColumn, type Column, Pager, ROW_OPENER, Table } from "../ui/table.tsx";
import { RuleDialog } from "./rule-dialog.tsx";
import { describeFilter } from "./rule-values.ts";

const PAGE_SIZE = 100;

export function Rules({ path }: { readonly path: string }): VNode {
  const { api, may } = useSession();
  const [page, setPage] = useState(0);
  const live = useLive([page], () => api.call("listRules", { path, skip: page * PAGE_SIZE, top: PAGE_SIZE }), {
    keep: true,
  });
  const askToDelete = ({ name, revision }: Rule): void =>
    askFirst({
      title: `Delete the rule ${name}?`,
      consequence: "The subscription stops getting the messages that only this rule selects.",
      verb: "Delete",
      action: () => api.call("deleteRule", { path, name, ifRevision: revision }).then(() => `Deleted the rule ${name}`),
    });
  const columns: Array<Column<Rule>> = [
    {
      title: "Name",
      width: 12,
      cell: (rule) => (
        <button type="button" class={ROW_OPENER} onClick={() => openDialog(<RuleDialog path={path} rule={rule} />)}>
          {rule.name}
        </button>
      ),
    },
    { title: "Filter", cell: ({ filter }) => <code>{describeFilter(filter)}</code> },
    { title: "Action", isMinor: true, cell: ({ action }) => <code>{action?.expression}</code> },
  ];
  if (may("deleteRule", path)) {
    columns.push(
      actionsColumn(3.5, (rule) => (
        <Button icon="trash" label={`Delete ${rule.name}`} onClick={() => askToDelete(rule)} />
      )),
    );
  }
  const empty = (
    <Empty icon="filter" title="No rules">
      Until it has one, this subscription gets no messages.
    </Empty>
  );
  return (
    <Loaded live={live}>
      {({ items, more }) => (
        <>
          <div class="spread">
            <p class="about">The subscription gets a message when any rule selects it.</p>
            {may("putRule", path) && (
              <Button icon="plus" shortcut="n" onClick={() => openDialog(<RuleDialog path={path} others={items} />)}>
                New rule
              </Button>
            )}
          </div>
          <Table label="Rules" columns={columns} rows={items} keyOf={({ name }) => name} empty={empty} />
          <Pager page={page} hasNext={more} onChange={setPage} />
        </>
      )}
    </Loaded>
  );
}
