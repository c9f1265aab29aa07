import { useState } from "preact/hooks";
import type { MessageState, StoredMessage } from "../../src/api/types.ts";
import { formatCount } from "../lib/format.ts";
import { toast } from "../ui/toasts.tsx";

/** As many as a selection can name. */
const MAX_TICKS = 10_000;

export interface Ticks {
  /** By sequence number, with the state that each had when it was ticked, or has now if it is shown. */
  readonly ticked: ReadonlyMap<string, MessageState>;
  readonly set: (messages: readonly StoredMessage[], isTicked: boolean) => void;
  readonly clear: () => void;
}

/** Ticks outlast their rows: across pages, and so that "Delete" does not turn into "Purge" under the pointer. */
export function useTicks(shown: readonly StoredMessage[]): Ticks {
  const [kept, keep] = useState<Ticks["ticked"]>(new Map());
  const ticked = new Map(kept);
  for (const { sequenceNumber, state } of shown) if (ticked.has(sequenceNumber)) ticked.set(sequenceNumber, state);
  const set: Ticks["set"] = (messages, isTicked) => {
    const next = new Map(ticked);
    for (const { sequenceNumber, state } of messages) {
      if (isTicked) next.set(sequenceNumber, state);
      else next.delete(sequenceNumber);
    }
    if (next.size > MAX_TICKS) toast(`Up to ${formatCount(MAX_TICKS)} can be ticked. Search to reach more.`, "warning");
    keep(next.size > MAX_TICKS ? ticked : next);
  };
  return { ticked, set, clear: () => keep(new Map()) };
}
