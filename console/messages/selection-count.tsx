import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Done, Progress } from "../../src/api/types.ts";
import { isRefusal } from "../lib/errors.ts";
import { formatCount, plural } from "../lib/format.ts";
import { Problem } from "../ui/states.tsx";
import { useScan } from "./use-scan.ts";

interface SelectionCountProps {
  readonly count: (signal: AbortSignal) => AsyncIterable<Progress | Done>;
  /** The selection itself is at fault, so no action can take it. A count that fails otherwise forbids nothing. */
  readonly onInvalid: () => void;
}

/** How many messages an action would reach, counted as its question is asked. */
export function SelectionCount({ count, onInvalid }: SelectionCountProps): VNode {
  const { tally, state, error } = useScan([], count);
  useEffect(() => {
    if (isRefusal(error, "badArgument")) onInvalid();
  }, [error, onInvalid]);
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
