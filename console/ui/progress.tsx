import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Steps } from "../../src/api/types.ts";
import { formatCount } from "../lib/format.ts";

export function ProgressBar({
  steps,
  children,
}: {
  readonly steps: Steps | null;
  readonly children?: ComponentChildren;
}): VNode {
  return (
    <div class="progress">
      <progress aria-label="Progress" max={Math.max(1, steps?.total ?? 1)} value={steps?.finished ?? 0} />
      <small>{steps ? `${formatCount(steps.finished)} of about ${formatCount(steps.total)}` : "Starting…"}</small>
      {children}
    </div>
  );
}

export interface Watch {
  readonly onProgress: (steps: Steps) => void;
  /** The user has asked it to stop, or has left the page. */
  readonly signal: AbortSignal;
}

export interface Watched {
  /** Runs an action that may take long. */
  readonly run: <Result>(action: (watch: Watch) => Promise<Result>) => Promise<Result>;
  /** How far the action says that it has come. */
  readonly steps: Steps | null;
  /** Asks the action to stop. Absent if none is running or it has been asked, so that a hung one traps nobody. */
  readonly stop: (() => void) | undefined;
}

export function useWatch(): Watched {
  const [running, setRunning] = useState<AbortController | null>(null);
  const [steps, onProgress] = useState<Steps | null>(null);
  useEffect(() => () => running?.abort(), [running]);
  const run: Watched["run"] = async (action) => {
    const cancellation = new AbortController();
    setRunning(cancellation);
    onProgress(null);
    try {
      return await action({ onProgress, signal: cancellation.signal });
    } finally {
      setRunning(null);
    }
  };
  const stop = (): void => {
    running?.abort(new Error("Stopped. What was done by then stays done."));
    setRunning(null);
  };
  return { run, steps, stop: running === null ? undefined : stop };
}
