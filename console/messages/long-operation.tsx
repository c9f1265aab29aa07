import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Done, Progress } from "../../src/api/types.ts";
import { plural } from "../lib/format.ts";
import { refresh } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog, useClose } from "../ui/dialog.tsx";
import { ProgressBar } from "../ui/progress.tsx";
import { Notice, Problem } from "../ui/states.tsx";
import { toast } from "../ui/toasts.tsx";

export type Tally = Progress | Done;

export interface LongOperation {
  /** Such as "Deleting". */
  readonly doing: string;
  /** Such as "Deleted". */
  readonly done: string;
  readonly run: (signal: AbortSignal) => AsyncIterable<Tally>;
}

export function startOperation(operation: LongOperation): void {
  openDialog(<ProgressDialog {...operation} />);
}

export function ProgressLine({
  tally,
  children,
}: {
  readonly tally: Tally | null;
  readonly children?: ComponentChildren;
}): VNode {
  return <ProgressBar steps={tally && { finished: tally.scanned, total: tally.total }}>{children}</ProgressBar>;
}

/** Closing it cancels the operation. It stays open only if the operation ended short of what was asked. */
function ProgressDialog({ doing, done, run }: LongOperation): VNode {
  const close = useClose();
  const [cancellation] = useState(new AbortController());
  const [tally, setTally] = useState<Tally | null>(null);
  const [ending, setEnding] = useState<{ readonly error?: unknown } | null>(null);
  const summaryOf = (changed: number): string => `${done} ${plural(changed, "message")}`;
  useEffect(() => {
    const { signal } = cancellation;
    const follow = async (): Promise<void> => {
      for await (const next of run(signal)) {
        setTally(next);
        if (next.type !== "done" || next.changed < next.matched) continue;
        toast(summaryOf(next.changed));
        close();
      }
    };
    follow()
      .then(
        () => setEnding({}),
        (error: unknown) => setEnding(signal.aborted ? {} : { error }),
      )
      .finally(refresh);
    return () => cancellation.abort();
  }, []);

  const changed = tally?.changed ?? 0;
  const isDone = tally?.type === "done";
  return (
    <Dialog
      title={ending === null ? `${doing} messages` : isDone ? "Finished" : "Stopped"}
      onDismiss={ending === null ? () => cancellation.abort() : undefined}
    >
      <div class="dialog-body" aria-live="polite">
        <ProgressLine tally={tally} />
        {ending !== null && changed > 0 && (
          <p>
            {summaryOf(changed)}
            {isDone ? "." : ", and perhaps a few more."}
          </p>
        )}
        {isDone && changed < tally.matched && (
          <Notice>Left alone: {plural(tally.matched - changed, "message")} that a receiver had locked or taken.</Notice>
        )}
        <Problem error={ending?.error} />
      </div>
      <footer>
        <Button onClick={ending === null ? () => cancellation.abort() : close}>
          {ending === null ? "Cancel" : "Done"}
        </Button>
      </footer>
    </Dialog>
  );
}
