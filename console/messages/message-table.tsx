import type { VNode } from "preact";
import type { Match, Selection, StoredMessage } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { formatBytes, formatCount } from "../lib/format.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { type Column, ROW_OPENER, Table } from "../ui/table.tsx";
import { Count, Time } from "../ui/text.tsx";
import { MessageActions, type Source } from "./actions.tsx";
import { ImportButton } from "./import.tsx";
import { MessageDetail, reasonOf, StateBadge } from "./message-detail.tsx";
import { type Ticks, useTicks } from "./ticks.ts";

export interface Reach {
  /** What an action reaches while nothing is ticked. It includes a search that has been typed and not entered. */
  readonly selection: Selection;
  /** Brings the list in line with that. */
  readonly show: () => void;
}

interface MessageTableProps extends Source {
  readonly reach: Reach;
  readonly messages: readonly StoredMessage[];
  /** Where a search found its text, by sequence number. */
  readonly matches?: ReadonlyMap<string, Match | undefined>;
  readonly summary: string;
  readonly empty: VNode;
}

/** Its actions reach the ticked messages, on any page, or with none ticked the whole selection. */
export function MessageTable({ entity, path, reach, messages, matches, summary, empty }: MessageTableProps): VNode {
  const { nowMs } = useSession();
  const ticks = useTicks(messages);
  const { ticked, clear } = ticks;
  const shown = messages.map(({ sequenceNumber }) => sequenceNumber);
  const isDeadLetters = path !== entity.path;
  const hasTicks = ticked.size > 0;
  const open = (message: StoredMessage): void =>
    openDialog(<MessageDetail entity={entity} path={path} listed={message} />);

  const columns: Array<Column<StoredMessage>> = [
    {
      title: "Ticked",
      heading: <TickBox label="Tick all on this page" rows={messages} ticks={ticks} />,
      width: 2.5,
      cell: (message) => <TickBox label={`Tick message ${message.sequenceNumber}`} rows={[message]} ticks={ticks} />,
    },
    {
      title: "No.",
      width: 2 + 0.55 * Math.max(3, ...shown.map(({ length }) => length)),
      cell: (message) => (
        <button
          type="button"
          class={ROW_OPENER}
          aria-label={`Open message ${message.sequenceNumber}`}
          onClick={() => open(message)}
        >
          {message.sequenceNumber}
        </button>
      ),
    },
    { title: "Message", cell: (message) => preview(message, matches?.get(message.sequenceNumber)) },
    isDeadLetters
      ? { title: "Reason", width: 14, isMinor: true, cell: reasonOf }
      : {
          title: "State",
          heading: <span class="state-heading">State</span>,
          cell: (message) => stateAndDue(message, nowMs()),
        },
    {
      title: "Failures",
      width: 5.5,
      isNumeric: true,
      isMinor: true,
      cell: ({ deliveryCount }) => <Count of={deliveryCount} />,
    },
    { title: "Size", width: 5.5, isNumeric: true, isMinor: true, cell: ({ sizeBytes }) => formatBytes(sizeBytes) },
    {
      title: "Enqueued",
      width: 7.5,
      isNumeric: true,
      isMinor: true,
      cell: ({ enqueuedAtMs }) => <Time atMs={enqueuedAtMs} nowMs={nowMs()} />,
    },
  ];
  const elsewhere = ticked.size - shown.filter((number) => ticked.has(number)).length;
  const { state } = reach.selection;
  return (
    <div class="messages">
      <div class="spread" data-ticked={hasTicks}>
        <div class="ticks">
          <small aria-live="polite">
            {hasTicks ? `${formatCount(ticked.size)} ticked` : messages.length > 0 && summary}
            {elsewhere > 0 && `, ${formatCount(elsewhere)} not on this page`}
          </small>
          {hasTicks && <Button icon="close" label="Clear the ticks" onClick={clear} />}
        </div>
        <div class="actions">
          {!isDeadLetters && !hasTicks && <ImportButton entity={entity} />}
          {hasTicks ? (
            <MessageActions
              entity={entity}
              path={path}
              selection={{ sequenceNumbers: [...ticked.keys()] }}
              states={[...ticked.values()]}
              onBegin={clear}
            />
          ) : (
            messages.length > 0 && (
              <MessageActions
                entity={entity}
                path={path}
                selection={reach.selection}
                states={state && [state]}
                onAsk={reach.show}
              />
            )
          )}
        </div>
      </div>
      <Table
        label="Messages"
        columns={columns}
        rows={messages}
        keyOf={({ sequenceNumber }) => sequenceNumber}
        empty={empty}
      />
    </div>
  );
}

interface TickBoxProps {
  readonly label: string;
  readonly rows: readonly StoredMessage[];
  readonly ticks: Ticks;
}

export function TickBox({ label, rows, ticks: { ticked, set } }: TickBoxProps): VNode {
  const count = rows.filter(({ sequenceNumber }) => ticked.has(sequenceNumber)).length;
  const isTicked = count === rows.length;
  return (
    <input
      type="checkbox"
      aria-label={label}
      checked={isTicked}
      indeterminate={count > 0 && !isTicked}
      onChange={() => set(rows, !isTicked)}
    />
  );
}

function stateAndDue({ state, dueAtMs }: StoredMessage, nowMs: number): VNode {
  return (
    <span class="state-and-due">
      <StateBadge state={state} />
      {dueAtMs !== null && (
        <small>
          <span class="unseen">Due </span>
          <Time atMs={dueAtMs} nowMs={nowMs} />
        </small>
      )}
    </span>
  );
}

export function preview({ subject, body, bodyEncoding }: StoredMessage, match: Match | undefined): VNode {
  if (match !== undefined) {
    const oneLine = (text: string): string => text.replace(/\s+/g, " ");
    return (
      <span class="preview">
        {subject && <bdi>{subject}</bdi>}
        <code class="before">
          <span dir="ltr">{oneLine(match.before)}</span>
        </code>
        <code>
          <mark>{oneLine(match.text)}</mark>
        </code>
        <code class="after">{oneLine(match.after)}</code>
      </span>
    );
  }
  return (
    <span class="preview">
      {subject && <bdi>{subject}</bdi>}
      {bodyEncoding === "base64" || body === "" ? (
        <i>{body === "" ? "Empty body" : "Binary body"}</i>
      ) : (
        <code>{body.slice(0, 200)}</code>
      )}
    </span>
  );
}
