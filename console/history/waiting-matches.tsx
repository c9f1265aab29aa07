/** Messages that are still there have no index by id, so they are found by reading each entity that holds any. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { OperationsClient } from "../../src/api/client.ts";
import type { Done, Progress, StoredMessage } from "../../src/api/types.ts";
import { formatAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { describeError } from "../lib/errors.ts";
import { plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import type { Source } from "../messages/actions.tsx";
import { ProgressLine } from "../messages/long-operation.tsx";
import { MessageDetail, Standing } from "../messages/message-detail.tsx";
import { preview } from "../messages/message-table.tsx";
import { useScan } from "../messages/use-scan.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { Loaded, Notice } from "../ui/states.tsx";
import { type Column, ROW_OPENER, Table } from "../ui/table.tsx";
import { PlaceLink } from "./timeline.tsx";

/** Reading more than this is work enough to be asked for. */
const READ_UNASKED = 20_000;
const MAX_FOUND = 100;
const PAGE = 1000;

interface Place extends Source {
  readonly count: number;
}

type Hit = Source & { readonly type: "hit"; readonly message: StoredMessage };
type Failed = { readonly type: "failed"; readonly path: string; readonly error: unknown };

async function placesWithMessages(api: OperationsClient, signal: AbortSignal): Promise<[Place[], string[]]> {
  const places = new Map<string, Place>();
  const warnings = new Set<string>();
  for (const measure of ["active", "scheduled", "deadLetter", "transferDeadLetter"] as const) {
    const subQueue = measure === "active" || measure === "scheduled" ? "main" : measure;
    for (let skip = 0, total = 1; skip < total; skip += PAGE) {
      const query = { subscriptions: true, where: `${measure}>0`, skip, top: PAGE };
      const page = await api.call("listEntities", query, undefined, signal);
      total = page.total;
      for (const warning of page.warnings) warnings.add(warning);
      for (const entity of page.items) {
        // A topic's other counts are those of its subscriptions.
        if (entity.kind === "relay" || (entity.kind === "topic" && ["active", "deadLetter"].includes(measure)))
          continue;
        const path = formatAddress(entity.path, { subscription: null, subQueue });
        places.set(path, { entity, path, count: (places.get(path)?.count ?? 0) + (entity.counts?.[measure] ?? 0) });
      }
    }
  }
  return [[...places.values()].sort((left, right) => left.count - right.count), [...warnings]];
}

const totalOf = (places: readonly Place[]): number => places.reduce((sum, { count }) => sum + count, 0);

async function* findIn(
  api: OperationsClient,
  places: readonly Place[],
  id: string,
  signal: AbortSignal,
): AsyncGenerator<Hit | Failed | Progress | Done> {
  const literal = `'${id.replaceAll("'", "''")}'`;
  const filter = ["MessageId", "CorrelationId", "SessionId"].map((name) => `sys.${name} = ${literal}`).join(" OR ");
  const tally = { scanned: 0, matched: 0, changed: 0, total: totalOf(places) };
  for (const { entity, path } of places) {
    const before = tally.scanned;
    const parameters = { path, limit: MAX_FOUND - tally.matched, maxBodyBytes: 2048 };
    if (parameters.limit <= 0) break;
    try {
      for await (const event of api.stream("search", parameters, { filter }, signal)) {
        if (event.type === "message") tally.matched++;
        else tally.scanned = before + event.scanned;
        yield event.type === "message" ? { ...event, type: "hit", entity, path } : { type: "progress", ...tally };
      }
    } catch (error) {
      yield { type: "failed", path, error };
    }
  }
  yield { type: "done", ...tally };
}

export function WaitingMatches({ id }: { readonly id: string }): VNode {
  const { api } = useSession();
  const [isAsked, setAsked] = useState(false);
  const live = useLive([], (signal) => placesWithMessages(api, signal), { everyMs: null });
  return (
    <section class="stack">
      <h2>Still waiting</h2>
      <Loaded live={live}>
        {([places, warnings]) => (
          <>
            {warnings.map((warning) => (
              <Notice key={warning}>{warning}</Notice>
            ))}
            {isAsked || totalOf(places) <= READ_UNASKED ? (
              <Matches id={id} places={places} />
            ) : (
              <div class="card padded spread">
                To find it among those that wait, {plural(totalOf(places), "message")} must be read.
                <Button icon="search" onClick={() => setAsked(true)}>
                  Read them
                </Button>
              </div>
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}

const COLUMNS: ReadonlyArray<Column<Hit>> = [
  { title: "In", cell: ({ path }) => <PlaceLink path={path} /> },
  {
    title: "Message",
    cell: ({ entity, path, message }) => (
      <button
        type="button"
        class={ROW_OPENER}
        aria-label={`Open message ${message.sequenceNumber}`}
        onClick={() => openDialog(<MessageDetail entity={entity} path={path} listed={message} />)}
      >
        {preview(message, undefined)}
      </button>
    ),
  },
  { title: "Message ID", isMinor: true, cell: ({ message }) => <code>{message.messageId}</code> },
  {
    title: "State",
    width: 8,
    cell: (hit) => <Standing {...hit} />,
  },
];

function Matches({ id, places }: { readonly id: string; readonly places: readonly Place[] }): VNode {
  const { api } = useSession();
  const question = places.map(({ path }) => path);
  const { findings, tally, state, stop } = useScan(question, (signal) => findIn(api, places, id, signal));
  const hits = findings.filter((finding) => finding.type === "hit");
  const failures = findings.filter((finding) => finding.type === "failed");
  const read = plural(tally?.scanned ?? 0, "waiting message");
  const isWhole = state === "done" && hits.length < MAX_FOUND;
  return (
    <>
      {state === "running" && (
        <ProgressLine tally={tally}>
          <Button onClick={stop}>Stop</Button>
        </ProgressLine>
      )}
      {failures[0] && (
        <Notice>
          {failures[0].path}
          {failures.length > 1 && ` and ${failures.length - 1} more`} could not be read.{" "}
          {describeError(failures[0].error)}
        </Notice>
      )}
      {hits.length > 0 && (
        <Table
          label="Waiting messages"
          columns={COLUMNS}
          rows={hits}
          keyOf={({ path, message }) => `${path} ${message.sequenceNumber}`}
        />
      )}
      <small>
        {plural(hits.length, "match", "matches")} in {isWhole ? read : `the first ${read}`}, by message, correlation or
        session ID.
      </small>
    </>
  );
}
