import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ClientConnection } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { plural } from "../lib/format.ts";
import { useLive, useSettled } from "../lib/live.ts";
import { linkTo } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { SearchBox } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { actionsColumn, type Column, Pager, ROW_OPENER, Table } from "../ui/table.tsx";
import { Badge, Time } from "../ui/text.tsx";
import { addressOf, askToDrop, distinct, GatewayNotices } from "./connection-parts.tsx";

const PAGE_SIZE = 100;

/** The first, and how many others there are. */
function Several({ texts }: { readonly texts: readonly string[] }): VNode {
  const [first, ...others] = texts;
  if (first === undefined) return <span class="faint">–</span>;
  return (
    <div class="several">
      <span>{first}</span>
      {others.length > 0 && <Badge>+{others.length}</Badge>}
    </div>
  );
}

function addressesOf({ links }: ClientConnection, role: "sender" | "receiver"): string[] {
  return distinct(
    links.filter((link) => link.role === role),
    "address",
  );
}

const COLUMNS: ReadonlyArray<Column<ClientConnection>> = [
  {
    title: "Client",
    cell: (connection) => {
      const [name = connection.containerId ?? connection.id, ...others] = distinct(connection.links, "identifier");
      return (
        <div class="two-lines">
          <div class="several">
            <a class={ROW_OPENER} href={linkTo(["connections", connection.id])}>
              {name}
            </a>
            {others.length > 0 && <Badge>+{others.length}</Badge>}
            {connection.secure && <Badge tone="good">TLS</Badge>}
          </div>
          <small>{[addressOf(connection), connection.client].filter(Boolean).join(" · ")}</small>
        </div>
      );
    },
  },
  { title: "Key", width: 9, isMinor: true, cell: ({ keys }) => <Several texts={keys} /> },
  { title: "Sends to", width: 8.5, isMinor: true, cell: (each) => <Several texts={addressesOf(each, "sender")} /> },
  {
    title: "Receives from",
    width: 8.5,
    isMinor: true,
    cell: (each) => <Several texts={addressesOf(each, "receiver")} />,
  },
  { title: "Sessions", width: 7, cell: ({ links }) => <Several texts={distinct(links, "sessionId")} /> },
  { title: "Opened", width: 6.5, isMinor: true, cell: ({ openedAtMs }) => <Time atMs={openedAtMs} /> },
];

/** Outlasts the page, so that coming back from a connection finds the list as it was left. */
let lastFilter = "";

export function ConnectionsPage(): VNode {
  const { api, may } = useSession();
  const [filter, setFilter] = useState(lastFilter);
  const [wantedPage, setPage] = useState(0);
  const contains = useSettled(filter.trim()) || undefined;
  const live = useLive([contains], (signal) => api.call("listConnections", { contains }, undefined, signal), {
    keep: true,
  });
  const dropping = actionsColumn<ClientConnection>(3.5, (connection) => (
    <Button icon="ban" label={`Drop ${addressOf(connection)}`} onClick={() => askToDrop(api, connection)} />
  ));
  const empty =
    contains === undefined ? (
      <Empty icon="connections" title="No clients are connected">
        An SDK connects when it first sends or receives.
      </Empty>
    ) : (
      <Empty icon="search" title="No connections match">
        The filter looks in identifiers, user agents, keys, addresses, entities, link names and sessions.
      </Empty>
    );
  return (
    <Page title="Connections" about="The AMQP clients of this namespace, on every gateway.">
      <div class="toolbar">
        <SearchBox
          label="Filter by client, key, entity or session"
          value={filter}
          onChange={(text) => {
            lastFilter = text;
            setFilter(text);
            setPage(0);
          }}
        />
      </div>
      <Loaded live={live}>
        {(reply) => {
          const { items } = reply;
          const page = Math.min(wantedPage, Math.max(0, Math.ceil(items.length / PAGE_SIZE) - 1));
          return (
            <>
              <GatewayNotices reply={reply} />
              <Table
                label="Connections"
                columns={[...COLUMNS, ...(may("dropConnection") ? [dropping] : [])]}
                rows={items.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)}
                keyOf={({ id }) => id}
                empty={empty}
              />
              {items.length > 0 && <p class="footnote">{plural(items.length, "connection")}</p>}
              <Pager page={page} hasNext={items.length > (page + 1) * PAGE_SIZE} onChange={setPage} />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
