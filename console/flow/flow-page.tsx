import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { FlowGroup } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { formatCount } from "../lib/format.ts";
import { useLive, useSettled } from "../lib/live.ts";
import { entityLink, linkTo } from "../lib/route.ts";
import { SearchBox } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { Pager } from "../ui/table.tsx";
import { Diagram } from "./diagram.tsx";
import { layOut } from "./layout.ts";

const GROUPS_PER_PAGE = 20;
const FEWEST_COLUMNS = 4;

/** With `focus`, only what passes through that entity. */
export function FlowPage({ focus }: { readonly focus?: string }): VNode {
  const { api } = useSession();
  const [typed, setTyped] = useState("");
  const [page, setPage] = useState(0);
  const contains = useSettled(typed);
  const query = { focus, contains, skip: page * GROUPS_PER_PAGE, top: GROUPS_PER_PAGE };
  const live = useLive([query], (signal) => api.call("getFlow", query, undefined, signal), { keep: true });
  const filter = (text: string): void => {
    setTyped(text);
    setPage(0);
  };
  const empty =
    contains === "" ? (
      <Empty icon="flow" title="Nothing flows here" action={<a href={linkTo(["entities"])}>See all entities</a>}>
        Queues and topics appear with their subscriptions, forwards and clients.
      </Empty>
    ) : (
      <Empty icon="search" title="Nothing has such a name" />
    );
  return (
    <Page
      title={focus?.replace("/Subscriptions/", " / ") ?? "Flow"}
      trail={focus && <a href={linkTo(["flow"])}>Flow</a>}
      about={focus ? "Where its messages come from, and where they go." : "What flows where, the busiest first."}
      actions={focus && <a href={entityLink(focus)}>Open it</a>}
    >
      <div class="toolbar">
        <SearchBox label={focus ? "Bring names into view" : "Filter by name"} value={typed} onChange={filter} />
        <ul class="flow-legend" aria-hidden="true">
          <li data-kind="busy">Flowing</li>
          <li>Idle or not measured</li>
          <li data-kind="deadLetters">Dead letters</li>
        </ul>
      </div>
      <Loaded live={live}>
        {({ items, total, warnings }) => (
          <>
            {warnings.map((warning) => (
              <Notice key={warning}>{warning}</Notice>
            ))}
            {items.length === 0 ? <div class="card">{empty}</div> : <Groups groups={items} focus={focus} />}
            <div class="spread">
              <small>
                {total > GROUPS_PER_PAGE && `${formatCount(total)} separate flows. `}
                Rates are over ten seconds. Clients that use HTTP are not drawn.
              </small>
              <Pager page={page} hasNext={(page + 1) * GROUPS_PER_PAGE < total} onChange={setPage} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Groups({ groups, focus }: { readonly groups: readonly FlowGroup[]; readonly focus?: string }): VNode {
  // The first column is left to senders, so that the entities of all groups line up.
  const hasSenders = groups.some(({ nodes }) => nodes.some(({ senders }) => senders.total > 0));
  const layouts = groups.map((group) => layOut(group, Number(hasSenders)));
  const columns = Math.max(FEWEST_COLUMNS, ...layouts.map((layout) => layout.columns));
  return (
    <section class="card flow" aria-label="Flows">
      {layouts.map((layout, index) => (
        <Diagram key={groups[index]?.nodes[0]?.path} layout={layout} columns={columns} focus={focus} />
      ))}
    </section>
  );
}
