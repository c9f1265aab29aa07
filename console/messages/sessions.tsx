import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Queue, Session, Subscription } from "../../src/api/types.ts";
import { Holder } from "../access/holder.tsx";
import { useSession } from "../app/session.ts";
import { formatBytes } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { actionsColumn, type Column, Pager, ROW_OPENER, Table } from "../ui/table.tsx";
import { Count, Time } from "../ui/text.tsx";
import { MessageBrowser } from "./message-browser.tsx";
import { ReleaseDialog, StateDialog } from "./session-dialogs.tsx";

const PAGE_SIZE = 50;

export function Sessions({ entity }: { readonly entity: Queue | Subscription }): VNode {
  const { api, nowMs, may } = useSession();
  const { path } = entity;
  const [page, setPage] = useState(0);
  const [sessionId, setSessionId] = useState<string | null>(null);
  const live = useLive([page], () => api.call("listSessions", { path, skip: page * PAGE_SIZE, top: PAGE_SIZE }), {
    keep: true,
  });
  if (sessionId !== null) {
    return (
      <>
        <div class="toolbar">
          <Button icon="left" label="Back to all sessions" onClick={() => setSessionId(null)} />
          <h3>Session {sessionId}</h3>
        </div>
        <MessageBrowser entity={entity} subQueue="main" within={{ sessionId }} />
      </>
    );
  }
  const columns: Array<Column<Session>> = [
    {
      title: "Session",
      cell: (session) => (
        <button type="button" class={ROW_OPENER} onClick={() => setSessionId(session.sessionId)}>
          {session.sessionId}
        </button>
      ),
    },
    {
      title: "Locked by",
      cell: ({ lock }) =>
        lock ? (
          <div class="several">
            <Holder lock={lock} />
          </div>
        ) : (
          <span class="faint">Free</span>
        ),
    },
    {
      title: "Lock ends",
      width: 7,
      isMinor: true,
      cell: ({ lock }) => lock && <Time atMs={lock.untilMs} nowMs={nowMs()} />,
    },
    {
      title: "Messages",
      width: 6.5,
      isNumeric: true,
      isMinor: true,
      cell: ({ messageCount }) => <Count of={messageCount} />,
    },
    {
      title: "State",
      width: 6,
      isNumeric: true,
      isMinor: true,
      cell: ({ stateBytes }) => (stateBytes === null ? <Count of={null} /> : formatBytes(stateBytes)),
    },
    actionsColumn(9, (session) => (
      <>
        {may("releaseSession", path) && (
          <Button
            label={`Release ${session.sessionId}`}
            onClick={() => openDialog(<ReleaseDialog path={path} session={session} />)}
          >
            Release
          </Button>
        )}
        <Button
          icon={may("setSessionState", path) ? "edit" : "code"}
          label={`State of ${session.sessionId}`}
          onClick={() => openDialog(<StateDialog path={path} session={session} />)}
        />
      </>
    )),
  ];
  const empty = (
    <Empty icon="lock" title="No sessions">
      A session is listed while it has messages, state or a receiver.
    </Empty>
  );
  return (
    <Loaded live={live}>
      {({ items, more }) => (
        <>
          <Table label="Sessions" columns={columns} rows={items} keyOf={(session) => session.sessionId} empty={empty} />
          <Pager page={page} hasNext={more} onChange={setPage} />
        </>
      )}
    </Loaded>
  );
}
