import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MessageState, Selection } from "../../src/api/types.ts";
import type { SubQueue } from "../../src/model/commands.ts";
import { formatAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { capitalized, plural } from "../lib/format.ts";
import { refresh, useLive } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { type Choices, Segments } from "../ui/fields.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { Pager } from "../ui/table.tsx";
import type { Source } from "./actions.tsx";
import { ProgressLine } from "./long-operation.tsx";
import { MessageSearch, type SearchIn } from "./message-search.tsx";
import { MessageTable, type Reach } from "./message-table.tsx";
import type { Holder } from "./send.tsx";
import { useScan } from "./use-scan.ts";

const PAGE_SIZE = 50;
const MAX_FOUND = 200;
/** Enough for most bodies, which can then be opened even after a receiver has taken their message. */
const PREVIEW_BYTES = 2048;

const STATES: readonly MessageState[] = ["active", "locked", "scheduled", "deferred", "retrying"];

interface BrowserProps {
  readonly entity: Holder;
  readonly subQueue: SubQueue;
  /** Narrows all that is shown and done. */
  readonly within?: Pick<Selection, "reason" | "sessionId">;
}

/** Looking takes no lock and raises no delivery count. */
export function MessageBrowser({ entity, subQueue, within }: BrowserProps): VNode {
  const [state, setState] = useState<MessageState | "all">(entity.kind === "topic" ? "scheduled" : "all");
  const [searchIn, setSearchIn] = useState<SearchIn>("text");
  const [typed, setTyped] = useState("");
  const [search, setSearch] = useState<Selection | null>(null);
  const path = formatAddress(entity.path, { subscription: null, subQueue });
  const selectionWith = (wanted: Selection | null): Selection => ({
    ...within,
    ...wanted,
    state: state === "all" ? undefined : state,
  });
  const selection = selectionWith(search);
  const typedSearch = typed.trim() === "" ? null : { [searchIn]: typed.trim() };
  const reach: Reach = { selection: selectionWith(typedSearch), show: () => setSearch(typedSearch) };
  const Results = search === null && within?.reason === undefined ? Pages : Findings;
  const states = STATES.filter((each) => each === state || canHold(entity, each));
  const choices: Choices<typeof state> = [["all", "All"], ...states.map((each) => [each, capitalized(each)] as const)];
  const type = (text: string): void => {
    setTyped(text);
    if (text === "") setSearch(null);
  };
  const submit = (): void => {
    reach.show();
    refresh();
  };
  return (
    <>
      <div class="toolbar">
        <MessageSearch {...{ typed, searchIn }} onType={type} onSearchIn={setSearchIn} onSubmit={submit} />
        {subQueue === "main" && entity.kind !== "topic" && (
          <Segments label="State" value={state} choices={choices} onChange={setState} />
        )}
      </div>
      <Results
        key={JSON.stringify([path, selection])}
        entity={entity}
        path={path}
        selection={selection}
        reach={reach}
      />
    </>
  );
}

function canHold({ kind, settings, counts }: Holder, state: MessageState): boolean {
  if (state === "scheduled") return kind === "queue";
  return state !== "retrying" || Boolean(counts?.retrying || ("retryBackoff" in settings && settings.retryBackoff));
}

type ResultsProps = Source & { readonly selection: Selection; readonly reach: Reach };

function Pages(props: ResultsProps): VNode {
  const { api } = useSession();
  const { path, selection } = props;
  const { state, sessionId } = selection;
  const [starts, setStarts] = useState<readonly string[]>(["0"]);
  const query = { path, state, sessionId, from: starts.at(-1), count: PAGE_SIZE, maxBodyBytes: PREVIEW_BYTES };
  const live = useLive([query], (signal) => api.call("browse", query, undefined, signal), { keep: true });
  const empty = (
    <Empty icon="message" title={`No ${state ?? ""} messages${starts.length > 1 ? " on this page" : ""}`}>
      They appear here as they arrive. Looking takes no lock and raises no delivery count.
    </Empty>
  );
  return (
    <Loaded live={live}>
      {({ items, next }) => (
        <>
          <MessageTable {...props} messages={items} summary="In order of sequence number" empty={empty} />
          <Pager
            page={starts.length - 1}
            hasNext={next !== null}
            onChange={(page) => setStarts([...new Set([...starts, next ?? "0"])].slice(0, page + 1))}
          />
        </>
      )}
    </Loaded>
  );
}

function Findings(props: ResultsProps): VNode {
  const { api } = useSession();
  const { path, selection } = props;
  const parameters = { path, limit: MAX_FOUND, maxBodyBytes: PREVIEW_BYTES };
  const { findings, tally, state, error, stop } = useScan([], (signal) =>
    api.stream("search", parameters, selection, signal),
  );
  if (error !== undefined) return <Problem error={error} />;
  const isWhole = state === "done" && findings.length < MAX_FOUND;
  const matches = plural(findings.length, "match", "matches");
  const searched = plural(tally?.scanned ?? 0, "message");
  const empty = (
    <Empty icon="search" title={isWhole ? "No messages match" : "None so far"}>
      Searched {searched}.
    </Empty>
  );
  return (
    <>
      {state === "running" && (
        <ProgressLine tally={tally}>
          <Button onClick={stop}>Stop</Button>
        </ProgressLine>
      )}
      <MessageTable
        {...props}
        messages={findings.map(({ message }) => message)}
        matches={new Map(findings.map(({ message, match }) => [message.sequenceNumber, match]))}
        summary={isWhole ? `${matches} in ${searched}` : `The first ${matches}. These actions reach all of them`}
        empty={empty}
      />
    </>
  );
}
