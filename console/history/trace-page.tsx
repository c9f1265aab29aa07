import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ReplyOf, TraceEvent } from "../../src/api/types.ts";
import { parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { formatSpan, plural } from "../lib/format.ts";
import { refresh, useLive } from "../lib/live.ts";
import { linkTo, navigate } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { SearchBox } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Pager } from "../ui/table.tsx";
import { CopyButton } from "../ui/text.tsx";
import { EraseButton } from "./history-actions.tsx";
import { Timeline, TraceGaps } from "./timeline.tsx";
import { WaitingMatches } from "./waiting-matches.tsx";

const EVERY_MS = 5000;
const STORIES_PER_PAGE = 20;
const CONNECTIONS_SHOWN = 10;

export function traceLink(id: string): string {
  return linkTo(["trace", id]);
}

export function TracePage({ id }: { readonly id?: string }): VNode {
  const [typed, setTyped] = useState(id ?? "");
  const submit = (event: Event): void => {
    event.preventDefault();
    if (typed.trim() === id) refresh();
    else if (typed.trim() !== "") navigate(traceLink(typed.trim()));
  };
  return (
    <Page title="Trace" about="What happened to a message, and where it is now.">
      <form class="toolbar" onSubmit={submit}>
        <SearchBox label="Message, correlation, session or connection ID" value={typed} onChange={setTyped} />
        <Button look="primary">Trace</Button>
      </form>
      {id === undefined ? (
        <div class="card">
          <Empty icon="history" title="Paste an ID">
            Waiting messages and dead letters are always found. Timelines, and messages that have finished, need history
            to be on.
          </Empty>
        </div>
      ) : (
        <>
          <Connections id={id} />
          <Stories id={id} />
          <WaitingMatches id={id} />
        </>
      )}
    </Page>
  );
}

function Stories({ id }: { readonly id: string }): VNode {
  const { api } = useSession();
  const [page, setPage] = useState(0);
  const live = useLive([id], (signal) => api.call("trace", { id }, undefined, signal), { everyMs: EVERY_MS });
  return (
    <Loaded live={live}>
      {(trace) => {
        const stories = [...Map.groupBy(trace.items, ({ messageId }) => messageId)];
        const end = (page + 1) * STORIES_PER_PAGE;
        return (
          <>
            <TraceGaps trace={trace} />
            {stories.length === 0 && <NothingRecorded trace={trace} />}
            {stories.length > 1 && <small>{plural(stories.length, "message")}, in the order in which they began</small>}
            {stories.slice(end - STORIES_PER_PAGE, end).map(([messageId, events]) => (
              <Story key={messageId} messageId={messageId} events={events} />
            ))}
            <Pager page={page} hasNext={end < stories.length} onChange={setPage} />
          </>
        );
      }}
    </Loaded>
  );
}

function NothingRecorded({ trace: { searched } }: { readonly trace: ReplyOf<"trace"> }): VNode {
  return (
    <div class="card">
      <Empty icon="history" title={searched === 0 ? "History is off everywhere" : "Nothing recorded under this ID"}>
        {searched > 0 && `Searched the ${plural(searched, "entity that has", "entities that have")} history on. `}
        To record what happens from now on, open a queue or topic and turn it on under History.
      </Empty>
    </div>
  );
}

function Story({ messageId, events }: { readonly messageId: string | null; readonly events: TraceEvent[] }): VNode {
  const entities = [...new Set(events.map(({ path }) => parseAddress(path).entity))];
  const correlationId = events.find((event) => event.correlationId !== null)?.correlationId;
  const spanMs = (events.at(-1)?.atMs ?? 0) - (events[0]?.atMs ?? 0);
  return (
    <section class="card padded story" aria-label={`Message ${messageId ?? "without an ID"}`}>
      <header class="spread">
        <div>
          <h2>{messageId === null ? "Without a message ID" : <code>{messageId}</code>}</h2>
          <small>
            {plural(events.length, "event")}
            {spanMs > 0 && ` over ${formatSpan(spanMs)}`}
            {correlationId && (
              <>
                {" · correlation ID "}
                <a href={traceLink(correlationId)}>{correlationId}</a>
              </>
            )}
          </small>
        </div>
        {messageId !== null && (
          <div class="actions">
            <CopyButton what="message ID" text={messageId} />
            <EraseButton entities={entities} messageId={messageId} />
          </div>
        )}
      </header>
      <Timeline events={events} />
    </section>
  );
}

/** Those that have the ID themselves, or a link or a session that has. */
function Connections({ id }: { readonly id: string }): VNode | null {
  const { api } = useSession();
  const live = useLive([id], (signal) => api.call("listConnections", { contains: id }, undefined, signal), {
    everyMs: EVERY_MS,
  });
  const found = (live.value?.items ?? []).filter(({ id: own, containerId, links }) =>
    [own, containerId, ...links.flatMap(({ name, identifier, sessionId }) => [name, identifier, sessionId])].includes(
      id,
    ),
  );
  if (found.length === 0) return null;
  return (
    <section class="card padded">
      <h2>{plural(found.length, "connection")}</h2>
      <ul>
        {found.slice(0, CONNECTIONS_SHOWN).map(({ id: own, remoteAddress, remotePort, client, links }) => (
          <li key={own}>
            <a href={linkTo(["connections", own])}>{`${remoteAddress}:${remotePort}`}</a> <small>{client}</small>
            {links.some(({ sessionId }) => sessionId === id) && " holds this session"}
          </li>
        ))}
      </ul>
    </section>
  );
}
