import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Done, Progress, Stopped } from "../../src/api/types.ts";
import { plural } from "../lib/format.ts";
import { refresh } from "../lib/live.ts";
import { Store, useStore } from "../lib/store.ts";
import { Button } from "../ui/button.tsx";
import { closeDialogs, Dialog, openDialog, useClose } from "../ui/dialog.tsx";
import { ProgressBar } from "../ui/progress.tsx";
import { type Remedy, showOutcome } from "./outcome.tsx";

export type Tally = Progress | Done | Stopped;

export interface LongOperation<Each extends Tally> {
  /** Such as "Deleting". */
  readonly doing: string;
  /** Such as "Deleted". */
  readonly done: string;
  /** The signal asks it to stop, and to end with its true count. */
  readonly run: (stop: AbortSignal) => AsyncIterable<Each>;
  /** Why it did less than was asked. */
  readonly notes: (last: Each) => string[];
  readonly remedy?: () => Remedy | undefined;
}

interface Standing {
  readonly tally: Tally | null;
  readonly phase: "running" | "stopping" | "ended";
}

/** The operation outlives its dialog, so that its outcome is shown even to a user who has left the page. */
export function startOperation<Each extends Tally>({ doing, done, run, notes, remedy }: LongOperation<Each>): void {
  const stopping = new AbortController();
  const standing = new Store<Standing>({ tally: null, phase: "running" });
  let last: Each | undefined;
  const stop = (): void => {
    if (standing.value.phase !== "running") return;
    standing.set({ ...standing.value, phase: "stopping" });
    stopping.abort();
  };
  const follow = async (): Promise<void> => {
    for await (last of run(stopping.signal)) standing.set({ ...standing.value, tally: last });
  };
  const end = (error: unknown): void => {
    standing.set({ ...standing.value, phase: "ended" });
    refresh();
    const count = `${done} ${plural(last?.changed ?? 0, "message")}`;
    const unsure = last?.changed ? `${count}, and perhaps more` : undefined;
    showOutcome({
      title: last?.type === "done" ? "Finished" : stopping.signal.aborted ? "Stopped" : "Failed",
      summary: error === undefined ? count : unsure,
      isWhole: last?.type === "done",
      notes: last === undefined ? [] : notes(last),
      remedy: remedy?.(),
      error,
    });
  };
  openDialog(<ProgressDialog doing={doing} standing={standing} stop={stop} />);
  follow().then(() => end(undefined), end);
}

/** The question, and the message that it was asked from, give way to the progress. */
export async function startFromQuestion<Each extends Tally>(operation: LongOperation<Each>): Promise<null> {
  closeDialogs();
  startOperation(operation);
  return null;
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

interface ProgressDialogProps {
  readonly doing: string;
  readonly standing: Store<Standing>;
  readonly stop: () => void;
}

function ProgressDialog({ doing, standing, stop }: ProgressDialogProps): VNode | null {
  const close = useClose();
  const { tally, phase } = useStore(standing);
  useEffect(() => stop, []);
  useEffect(() => void (phase === "ended" && close()), [phase]);
  if (phase === "ended") return null;
  const isRunning = phase === "running";
  return (
    <Dialog title={isRunning ? `${doing} messages` : "Stopping…"} onDismiss={isRunning ? stop : undefined}>
      <div class="dialog-body" aria-live="polite">
        <ProgressLine tally={tally} />
      </div>
      <footer>
        <Button disabled={!isRunning} onClick={stop}>
          Cancel
        </Button>
      </footer>
    </Dialog>
  );
}
