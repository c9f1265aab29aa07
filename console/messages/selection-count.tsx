import type { VNode } from "preact";
import type { Selection } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { formatCount, plural } from "../lib/format.ts";
import { Problem } from "../ui/states.tsx";
import { useScan } from "./use-scan.ts";

/** How many messages an action would reach, counted as its question is asked. */
export function SelectionCount({ path, selection }: { readonly path: string; readonly selection: Selection }): VNode {
  const { api } = useSession();
  const { tally, state, error } = useScan([], (signal) => api.stream("countMessages", { path }, selection, signal));
  if (error !== undefined) return <Problem error={error} />;
  const { matched = 0, locked = 0 } = tally ?? {};
  return (
    <p class="reach" role="status">
      {state === "done" ? (
        <>
          <b>{plural(matched - locked, "message")}</b> right now.
          {locked > 0 && ` Receivers have locked ${formatCount(locked)} more, which will be left alone.`}
        </>
      ) : (
        `Counting… ${matched > locked ? `${formatCount(matched - locked)} so far.` : ""}`
      )}
    </p>
  );
}
