import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { FoundInHistory, Selection } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { formatBytes, formatCount, formatMoment, plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { describeSelection } from "../messages/actions.tsx";
import { ProgressLine } from "../messages/long-operation.tsx";
import { MessageSearch, type SearchIn } from "../messages/message-search.tsx";
import { preview, TickBox } from "../messages/message-table.tsx";
import { useTicks } from "../messages/ticks.ts";
import { useScan } from "../messages/use-scan.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { type Choices, Segments } from "../ui/fields.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { type Column, ROW_OPENER, Table } from "../ui/table.tsx";
import { Time } from "../ui/text.tsx";
import { FinishedDetail, OutcomeBadge } from "./finished-detail.tsx";
import { ReplayButton } from "./history-actions.tsx";

const MAX_FOUND = 200;
const PREVIEW_BYTES = 2048;

const SPANS = { "5 min": 300_000, "1 h": 3_600_000, "24 h": 86_400_000, All: null } as const;
type Span = keyof typeof SPANS;
const SPAN_CHOICES: Choices<Span> = (Object.keys(SPANS) as Span[]).map((span) => [span, span]);

interface Question {
  readonly selection: Selection;
  readonly span: Span;
  /** Differs each time that it is asked. */
  readonly round: number;
}

export function FinishedMessages({ path }: { readonly path: string }): VNode {
  const { api } = useSession();
  const [searchIn, setSearchIn] = useState<SearchIn>("text");
  const [typed, setTyped] = useState("");
  const [question, setQuestion] = useState<Question>({ selection: {}, span: "1 h", round: 0 });
  // The end is fixed by the server's own clock, so that a replay reaches what was listed and nothing since.
  const asked = useLive([question.round], () => api.call("getServer", {}), { everyMs: null });
  const typedSelection = typed.trim() === "" ? {} : { [searchIn]: typed.trim() };
  const ask = (changes: Partial<Question> = {}): void =>
    setQuestion({ ...question, selection: typedSelection, round: question.round + 1, ...changes });
  const type = (text: string): void => {
    setTyped(text);
    if (text === "") ask({ selection: {} });
  };
  return (
    <>
      <div class="toolbar">
        <MessageSearch {...{ typed, searchIn }} onType={type} onSearchIn={setSearchIn} onSubmit={() => ask()} />
        <Segments
          label="Finished within"
          value={question.span}
          choices={SPAN_CHOICES}
          onChange={(span) => ask({ span })}
        />
        <Button icon="redo" label="Search again" onClick={() => ask()} />
      </div>
      <Loaded live={asked}>
        {({ nowMs }) => (
          <Results
            untilMs={Math.floor(nowMs) + 1}
            key={JSON.stringify([question, nowMs])}
            path={path}
            question={question}
            reach={typedSelection}
            onAsk={() => ask({ round: question.round })}
          />
        )}
      </Loaded>
    </>
  );
}

interface ResultsProps {
  readonly path: string;
  readonly question: Question;
  readonly untilMs: number;
  /** What a replay reaches while nothing is ticked. It includes a search that has been typed and not entered. */
  readonly reach: Selection;
  readonly onAsk: () => void;
}

function Results({ path, question, untilMs, reach, onAsk }: ResultsProps): VNode {
  const { api, nowMs } = useSession();
  const spanMs = SPANS[question.span];
  const range = { path, untilMs, sinceMs: spanMs === null ? undefined : untilMs - spanMs };
  const parameters = { ...range, limit: MAX_FOUND, maxBodyBytes: PREVIEW_BYTES };
  const { findings, tally, state, error, stop } = useScan([], (signal) =>
    api.stream("searchHistory", parameters, question.selection, signal),
  );
  const messages = findings.map(({ message }) => message);
  const ticks = useTicks(messages);
  if (error !== undefined) return <Problem error={error} />;

  const isWhole = state === "done" && findings.length < MAX_FOUND;
  const found = plural(findings.length, "finished message");
  const summary = isWhole ? `${found}, oldest first` : `The oldest ${found}. Replay all reaches the others too`;
  const since = range.sinceMs === undefined ? "up to" : `between ${formatMoment(range.sinceMs)} and`;
  const all = `${describeSelection(reach, "message")} that finished ${since} ${formatMoment(untilMs)}`;
  const chosen = { sequenceNumbers: [...ticks.ticked.keys()] };
  const hasTicks = ticks.ticked.size > 0;
  const columns: Array<Column<FoundInHistory>> = [
    {
      title: "Ticked",
      heading: <TickBox label="Tick all on this page" rows={messages} ticks={ticks} />,
      width: 2.5,
      cell: ({ message }) => (
        <TickBox label={`Tick message ${message.sequenceNumber}`} rows={[message]} ticks={ticks} />
      ),
    },
    {
      title: "No.",
      width: 2 + 0.55 * Math.max(3, ...messages.map(({ sequenceNumber }) => sequenceNumber.length)),
      cell: (listed) => (
        <button
          type="button"
          class={ROW_OPENER}
          aria-label={`Open message ${listed.message.sequenceNumber}`}
          onClick={() => openDialog(<FinishedDetail path={path} listed={listed} />)}
        >
          {listed.message.sequenceNumber}
        </button>
      ),
    },
    { title: "Message", cell: ({ message, match }) => preview(message, match) },
    { title: "Outcome", width: 7.5, cell: ({ outcome }) => <OutcomeBadge outcome={outcome} /> },
    {
      title: "Size",
      width: 5.5,
      isNumeric: true,
      isMinor: true,
      cell: ({ message }) => formatBytes(message.sizeBytes),
    },
    {
      title: "Finished",
      width: 7.5,
      isNumeric: true,
      isMinor: true,
      cell: ({ finishedAtMs }) => <Time atMs={finishedAtMs} nowMs={nowMs()} />,
    },
  ];
  const empty = (
    <Empty icon="history" title={isWhole ? "No finished messages" : "None so far"}>
      Those that are completed, forwarded, purged or expire are kept here. Try a longer time, or search again.
    </Empty>
  );
  return (
    <div class="messages">
      {state === "running" && (
        <ProgressLine tally={tally}>
          <Button onClick={stop}>Stop</Button>
        </ProgressLine>
      )}
      <div class="spread" data-ticked={hasTicks}>
        <div class="ticks">
          <small aria-live="polite">
            {hasTicks ? `${formatCount(ticks.ticked.size)} ticked` : findings.length > 0 && summary}
          </small>
          {hasTicks && <Button icon="close" label="Clear the ticks" onClick={ticks.clear} />}
        </div>
        {hasTicks ? (
          <ReplayButton
            label="Replay"
            which={describeSelection(chosen, "message")}
            range={range}
            selection={chosen}
            onBegin={ticks.clear}
          />
        ) : (
          findings.length > 0 && (
            <ReplayButton label="Replay all" which={all} range={range} selection={reach} onAsk={onAsk} />
          )
        )}
      </div>
      <Table
        label="Finished messages"
        columns={columns}
        rows={findings}
        keyOf={({ message, finishedAtMs }) => `${message.sequenceNumber} ${finishedAtMs}`}
        empty={empty}
      />
    </div>
  );
}
