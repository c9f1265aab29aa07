import { useEffect, useState } from "preact/hooks";
import { Store, useStore } from "./store.ts";

export interface Live<Value> {
  /** The last answer. It outlasts a failure, so that a hiccup does not blank the page. */
  readonly value?: Value;
  readonly error?: unknown;
}

export interface LiveOptions {
  /** Null asks again only after a change, or a failure. */
  readonly everyMs?: number | null;
  /** Shows the answer to the previous question until the next arrives. */
  readonly keep?: boolean;
}

const USUAL_INTERVAL_MS = 2000;
const changes = new Store(0);

/** Makes everything on the page ask again now. */
export function refresh(): void {
  changes.set(changes.value + 1);
}

/** A number that differs after each `refresh`. */
export function useChanges(): number {
  return useStore(changes);
}

/** Asks the server again and again while the page is in view. `question` is all that `load` depends on, as JSON. */
export function useLive<Value>(
  question: readonly unknown[],
  load: (signal: AbortSignal) => Promise<Value>,
  { everyMs = USUAL_INTERVAL_MS, keep = false }: LiveOptions = {},
): Live<Value> {
  const key = JSON.stringify(question);
  const [state, setState] = useState<Live<Value> & { readonly key: string }>({ key });
  useEffect(() => {
    const cancellation = new AbortController();
    const { signal } = cancellation;
    let timer = 0;
    const askLater = (delayMs: number): void => {
      timer = window.setTimeout(() => (document.hidden ? askLater(delayMs) : ask()), delayMs);
    };
    const ask = async (): Promise<void> => {
      const answer: Live<Value> = await load(signal).then(
        (value) => ({ value }),
        (error: unknown) => ({ error }),
      );
      if (signal.aborted) return;
      setState((last) => ({ key, value: keep || last.key === key ? last.value : undefined, ...answer }));
      if (everyMs !== null || "error" in answer) askLater(everyMs ?? USUAL_INTERVAL_MS);
    };
    void ask();
    return () => {
      cancellation.abort();
      clearTimeout(timer);
    };
  }, [key, useChanges()]);
  return keep || state.key === key ? state : {};
}

/** The value, once it has stopped changing. */
export function useSettled<Value>(value: Value, quietMs = 150): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), quietMs);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
