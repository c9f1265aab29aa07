import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ACTION_WORDS, detailsOf, type PlannedChange, subjectOf } from "../../src/api/plan-text.ts";
import type { ReplyOf } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { bytesOf } from "../lib/files.ts";
import { capitalized } from "../lib/format.ts";
import type { Live } from "../lib/live.ts";
import { type Column, Pager, Table } from "../ui/table.tsx";
import { Badge, type Tone } from "../ui/text.tsx";

const PER_PAGE = 50;

/** What is lost comes first, so that it is never on a later page than what is harmless. */
const ORDER: ReadonlyArray<PlannedChange["action"]> = ["delete", "change", "create", "leftOver"];
const TONES: Readonly<Record<PlannedChange["action"], Tone | undefined>> = {
  delete: "bad",
  change: "info",
  create: "good",
  leftOver: undefined,
};

const COLUMNS: ReadonlyArray<Column<PlannedChange>> = [
  {
    title: "Action",
    width: 6,
    cell: ({ action }) => <Badge tone={TONES[action]}>{capitalized(ACTION_WORDS[action])}</Badge>,
  },
  {
    title: "What",
    cell: (change) => (
      <div class="planned">
        <div>{subjectOf(change)}</div>
        {detailsOf(change).map((detail) => (
          <small key={detail}>{detail}</small>
        ))}
      </div>
    ),
  },
];

/** Never the answer to an earlier question, since that is what the user would agree to. */
export function useImportPlan(file: File, prune: true | undefined, round: number): Live<ReplyOf<"checkConfig">> {
  const { api } = useSession();
  const question = `${prune} ${round}`;
  const [answer, setAnswer] = useState<Live<ReplyOf<"checkConfig">> & { readonly question?: string }>({});
  useEffect(() => {
    const cancellation = new AbortController();
    setAnswer({});
    bytesOf(file)
      .then((config) => api.call("checkConfig", { prune }, config, cancellation.signal))
      .then(
        (value) => cancellation.signal.aborted || setAnswer({ question, value }),
        (error: unknown) => cancellation.signal.aborted || setAnswer({ question, error }),
      );
    return () => cancellation.abort();
  }, [question]);
  return answer.question === question ? answer : {};
}

export function ImportPlan({ changes }: { readonly changes: readonly PlannedChange[] }): VNode {
  const [page, setPage] = useState(0);
  if (changes.length === 0) return <p>Nothing differs.</p>;
  const sorted = changes.toSorted((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action));
  return (
    <div>
      <Table
        label="Plan"
        columns={COLUMNS}
        rows={sorted.slice(page * PER_PAGE, (page + 1) * PER_PAGE)}
        keyOf={subjectOf}
      />
      <Pager page={page} hasNext={changes.length > (page + 1) * PER_PAGE} onChange={setPage} />
    </div>
  );
}
