import { useEffect, useState } from "preact/hooks";
import type { Done, Progress } from "../../src/api/types.ts";
import { useChanges } from "../lib/live.ts";

type Tally = Progress | Done;

export interface Scan<Finding> {
  readonly findings: readonly Finding[];
  readonly tally: Tally | null;
  readonly state: "running" | "done" | "stopped";
  readonly error?: unknown;
}

const STARTING: Scan<never> = { findings: [], tally: null, state: "running" };

function isTally(event: { readonly type: string }): event is Tally {
  return event.type === "progress" || event.type === "done";
}

/** Reads through a whole entity: once for each `question`, and again after a change. */
export function useScan<Event extends { readonly type: string }>(
  question: readonly unknown[],
  start: (signal: AbortSignal) => AsyncIterable<Event>,
): Scan<Exclude<Event, Tally>> & { readonly stop: () => void } {
  const [scan, setScan] = useState<Scan<Exclude<Event, Tally>>>(STARTING);
  const [running, setRunning] = useState<AbortController | null>(null);
  useEffect(() => {
    const cancellation = new AbortController();
    const { signal } = cancellation;
    const findings: Array<Exclude<Event, Tally>> = [];
    const follow = async (): Promise<void> => {
      for await (const event of start(signal)) {
        signal.throwIfAborted();
        if (isTally(event))
          setScan({ findings: [...findings], tally: event, state: event.type === "done" ? "done" : "running" });
        else findings.push(event as Exclude<Event, Tally>);
      }
    };
    setRunning(cancellation);
    setScan(STARTING);
    follow().catch((error: unknown) => signal.aborted || setScan((last) => ({ ...last, state: "stopped", error })));
    return () => cancellation.abort();
  }, [JSON.stringify(question), useChanges()]);
  const stop = (): void => {
    running?.abort();
    setScan((last) => ({ ...last, state: "stopped" }));
  };
  return { ...scan, stop };
}
