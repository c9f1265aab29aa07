import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Queue, ReasonGroup, Subscription } from "../../src/api/types.ts";
import { formatAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { formatCount, plural } from "../lib/format.ts";
import { refresh } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { SearchBox, Segments } from "../ui/fields.tsx";
import { Empty, Problem } from "../ui/states.tsx";
import { ProgressLine } from "./long-operation.tsx";
import { MessageBrowser } from "./message-browser.tsx";
import { useScan } from "./use-scan.ts";

const FIRST_GROUPS = 12;
const MORE_GROUPS = 60;

const NO_REASON = "No reason given";

type Group = Pick<ReasonGroup, "reason" | "description"> & { readonly count: number | null };
type DeadLetterQueue = "deadLetter" | "transferDeadLetter";

export function DeadLetters({ entity }: { readonly entity: Queue | Subscription }): VNode {
  const [chosen, setChosen] = useState<DeadLetterQueue>("deadLetter");
  const hasTransfers = Boolean(entity.counts?.transferDeadLetter);
  const subQueue = hasTransfers ? chosen : "deadLetter";
  const count = entity.counts?.[subQueue];
  return (
    <>
      {hasTransfers && (
        <Segments
          label="Dead-letter queue"
          value={chosen}
          onChange={setChosen}
          choices={[
            ["deadLetter", "Not processed"],
            ["transferDeadLetter", "Not forwarded"],
          ]}
        />
      )}
      {count === 0 ? (
        <div class="card">
          <Empty icon="check" title="No dead letters">
            A message comes here when a receiver gives up on it, or after{" "}
            {plural(entity.settings.maxDeliveryCount, "failed delivery", "failed deliveries")}.
          </Empty>
        </div>
      ) : (
        <ByReason key={subQueue} entity={entity} subQueue={subQueue} count={count} />
      )}
    </>
  );
}

interface ByReasonProps {
  readonly entity: Queue | Subscription;
  readonly subQueue: DeadLetterQueue;
  readonly count: number | undefined;
}

/** Grouping reads every dead letter, so it is done on request and not on a timer. */
function ByReason({ entity, subQueue, count }: ByReasonProps): VNode {
  const { api } = useSession();
  const path = formatAddress(entity.path, { subscription: null, subQueue });
  const [chosen, setChosen] = useState<Group | null>(null);
  const [typed, setTyped] = useState("");
  const [shownCount, setShownCount] = useState(FIRST_GROUPS);
  const { findings, tally, state, error, stop } = useScan([path], (signal) =>
    api.stream("groupDeadLetters", { path }, undefined, signal),
  );
  const isChosen = ({ reason }: Group): boolean => reason === chosen?.reason;
  const wanted = typed.trim();
  const fitting = findings.filter(({ reason }) => (reason ?? NO_REASON).toLowerCase().includes(wanted.toLowerCase()));
  const largest = fitting.slice(0, shownCount);
  // The server keeps only so many groups. A reason beyond them is chosen by typing it whole.
  const ungrouped =
    state === "done" ? (tally?.scanned ?? 0) - findings.reduce((sum, group) => sum + group.count, 0) : 0;
  // The chosen group stays in view when it empties, since it still narrows the list below.
  const groups: readonly Group[] =
    chosen === null || state === "running" || largest.some(isChosen)
      ? largest
      : [...largest, { ...chosen, count: findings.find(isChosen)?.count ?? (ungrouped > 0 ? null : 0) }];
  const isStale = state === "stopped" || (state === "done" && tally?.scanned !== count);
  return (
    <>
      <Problem error={error} />
      <fieldset class="reasons" aria-label="Reasons">
        {state === "running" && (
          <ProgressLine tally={tally}>
            <Button onClick={stop}>Stop</Button>
          </ProgressLine>
        )}
        {(findings.length > FIRST_GROUPS || typed !== "") && (
          <div class="toolbar">
            <SearchBox label="Find a reason" value={typed} onChange={setTyped} />
            <small>
              {wanted === ""
                ? plural(findings.length, "reason")
                : `${formatCount(fitting.length)} of ${plural(findings.length, "reason")}`}
              {ungrouped > 0 && `. ${plural(ungrouped, "dead letter")} with other reasons: type one whole to choose it`}
            </small>
          </div>
        )}
        {groups.map((group) => (
          <button
            key={group.reason}
            type="button"
            class="card"
            aria-pressed={isChosen(group)}
            onClick={() => setChosen(isChosen(group) ? null : group)}
          >
            <strong title={group.reason ?? undefined}>{group.reason ?? NO_REASON}</strong>
            <b>{group.count === null ? "–" : formatCount(group.count)}</b>
            <small title={group.description ?? undefined}>{group.description ?? "No description"}</small>
            <i style={{ "--share": `${(100 * (group.count ?? 0)) / Math.max(1, tally?.scanned ?? 1)}%` }} />
          </button>
        ))}
        {fitting.length > shownCount && (
          <Button look="quiet" onClick={() => setShownCount(shownCount + MORE_GROUPS)}>
            Show {plural(Math.min(MORE_GROUPS, fitting.length - shownCount), "more reason")}
          </Button>
        )}
        {ungrouped > 0 && wanted !== "" && !findings.some(({ reason }) => reason === wanted) && (
          <Button onClick={() => setChosen({ reason: wanted, description: null, count: null })}>
            Choose this reason
          </Button>
        )}
        {isStale && (
          <Button look="quiet" icon="redo" onClick={refresh}>
            Count again
          </Button>
        )}
      </fieldset>
      <MessageBrowser entity={entity} subQueue={subQueue} within={{ reason: chosen?.reason }} />
    </>
  );
}
