import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ClientConnection } from "../../src/api/types.ts";
import { formatAddress, parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { formatMoment, plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { entityLink, linkTo } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Pager, Table } from "../ui/table.tsx";
import { Badge, Facts } from "../ui/text.tsx";
import { addressOf, askToDrop, carriesMessages, distinct, GatewayNotices, type Link } from "./connection-parts.tsx";

const PAGE_SIZE = 100;
const MOST_IDENTIFIERS = 10;

function linkToEntity({ address }: Link, tab?: string): string {
  const { entity, subscription } = parseAddress(address);
  return entityLink(formatAddress(entity, { subscription, subQueue: "main" }), tab);
}

function purposeOf(link: Link): string {
  if (link.address === "coordinator") return "Transactions";
  if (!carriesMessages(link)) return link.role === "sender" ? "Requests to" : "Replies from";
  return link.role === "sender" ? "Sends to" : "Receives from";
}

const LINK_COLUMNS: ReadonlyArray<Column<Link>> = [
  {
    title: "Link",
    cell: (link) => (
      <div class="two-lines">
        <div class="wrapped">
          {purposeOf(link)} {link.address !== "coordinator" && <a href={linkToEntity(link)}>{link.address}</a>}
        </div>
        <small title={link.name ?? undefined}>{link.name}</small>
      </div>
    ),
  },
  { title: "Identifier", isMinor: true, cell: ({ identifier }) => <span title={identifier ?? ""}>{identifier}</span> },
  {
    title: "Session",
    width: 8,
    cell: (link) =>
      link.sessionId === null ? (
        link.isWaiting && <Badge>Waiting</Badge>
      ) : (
        <a class="wrapped" href={linkToEntity(link, "sessions")}>
          {link.sessionId}
        </a>
      ),
  },
];

export function ConnectionPage({ id }: { readonly id: string }): VNode {
  const { api, may } = useSession();
  const live = useLive([id], (signal) => api.call("listConnections", { id }, undefined, signal));
  const connection = live.value?.items[0];
  const drop = connection && may("dropConnection") && (
    <Button icon="ban" onClick={() => askToDrop(api, connection)}>
      Drop
    </Button>
  );
  return (
    <Page
      title={connection === undefined ? "Connection" : addressOf(connection)}
      trail={
        <>
          <a href={linkTo(["connections"])}>Connections</a>Connection
        </>
      }
      actions={drop}
    >
      <Loaded live={live}>
        {(reply) => (
          <>
            <GatewayNotices reply={reply} />
            {connection === undefined ? (
              <div class="card">
                <Empty
                  icon="connections"
                  title={
                    reply.silentNodes.length === 0 ? "This connection has closed" : "This connection was not found"
                  }
                >
                  Locks that it still has end when they run out. Its sessions can be released sooner.
                </Empty>
              </div>
            ) : (
              <Details connection={connection} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Details({ connection }: { readonly connection: ClientConnection }): VNode {
  const { client, containerId, userAgent, keys, node, secure, openedAtMs } = connection;
  const [page, setPage] = useState(0);
  const links = connection.links.toSorted((a, b) => Number(carriesMessages(b)) - Number(carriesMessages(a)));
  const identifiers = distinct(links, "identifier");
  const shown = identifiers.length > MOST_IDENTIFIERS ? [...identifiers.slice(0, MOST_IDENTIFIERS), "…"] : identifiers;
  return (
    <>
      <section class="card padded connection-facts">
        <Facts
          facts={[
            ["Identifier", shown.join("\n") || null],
            ["Client", client || null],
            ["User agent", userAgent],
            ["Key", keys.join("\n") || null],
            ["Container id", containerId],
            ["Gateway", node],
            ["Encryption", secure ? "TLS" : "None"],
            ["Opened", formatMoment(openedAtMs)],
          ]}
        />
      </section>
      <h3>{plural(links.length, "link")}</h3>
      {links.length > 0 && (
        <Table
          label="Links"
          columns={LINK_COLUMNS}
          rows={links.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE)}
          keyOf={(link) => String(links.indexOf(link))}
        />
      )}
      <Pager page={page} hasNext={links.length > (page + 1) * PAGE_SIZE} onChange={setPage} />
    </>
  );
}
