import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../../src/api/client.ts";
import { noteStale } from "./staleness.ts";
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
const OVERDUE_MS = 2500;
const FIRST_PATIENCE_MS = 8000;
const changes = new Store(0);

/** Makes everything on the page ask again now. */
export function refresh(): void {
  changes.set(changes.value + 1);
}

/** A number that differs after each `refresh`. */
export function useChanges(): number {
  return useStore(changes);
}

/** A refusal of the question itself is news, and not the lack of any. */
function isVerdict(error: unknown): boolean {
  return error instanceof ApiError && error.status < 500 && error.status !== 429;
}

/**
 * Asks the server again and again while the page is in view, and has the page marked as out of date while that fails
 * or takes long. `question` is all that `load` depends on, as JSON.
 */
export function useLive<Value>(
  question: readonly unknown[],
  load: (signal: AbortSignal) => Promise<Value>,
  { everyMs = USUAL_INTERVAL_MS, keep = false }: LiveOptions = {},
): Live<Value> {
  const key = JSON.stringify(question);
  const [state, setState] = useState<Live<Value> & { readonly key: string }>({ key });
  /** When the answer that is shown came. */
  const shown = useRef({ key, atMs: null as number | null }).current;
  useEffect(() => {
    if (shown.key !== key && !keep) shown.atMs = null;
    shown.key = key;
    if (shown.atMs === null) noteStale(shown, null);
    let attempt = new AbortController();
    let patienceMs = FIRST_PATIENCE_MS;
    let timers: number[] = [];
    const later = (delayMs: number, work: () => void): number => timers.push(window.setTimeout(work, delayMs));
    const callOff = (): void => {
      for (const timer of timers) clearTimeout(timer);
      timers = [];
    };
    const askLater = (delayMs: number): void =>
      void later(delayMs, () => (document.hidden ? askLater(delayMs) : ask()));
    const take = (answer: Live<Value>): void => {
      callOff();
      if (!("error" in answer)) shown.atMs = Date.now();
      noteStale(shown, "error" in answer && !isVerdict(answer.error) ? shown.atMs : null);
      setState((last) => ({ key, value: keep || last.key === key ? last.value : undefined, ...answer }));
      if (everyMs !== null || "error" in answer) askLater(everyMs ?? USUAL_INTERVAL_MS);
    };
    // A frozen server neither answers nor fails, and behind a load balancer a new request may reach another.
    const giveUp = (): void => {
      attempt.abort();
      patienceMs *= 2;
      take({ error: new Error("The server is not answering.") });
    };
    const ask = async (): Promise<void> => {
      attempt = new AbortController();
      const { signal } = attempt;
      if (everyMs !== null) {
        later(OVERDUE_MS, () => noteStale(shown, shown.atMs));
        later(patienceMs, giveUp);
      }
      const answer: Live<Value> = await load(signal).then(
        (value) => ({ value }),
        (error: unknown) => ({ error }),
      );
      if (!signal.aborted) take(answer);
    };
    void ask();
    return () => {
      attempt.abort();
      callOff();
    };
  }, [key, useChanges()]);
  useEffect(() => () => noteStale(shown, null), []);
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
