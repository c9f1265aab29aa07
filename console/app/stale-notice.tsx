import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { formatRelative } from "../lib/format.ts";
import { staleSince } from "../lib/staleness.ts";
import { useStore } from "../lib/store.ts";
import { Notice } from "../ui/states.tsx";

export function StaleNotice(): VNode {
  const sinceMs = useStore(staleSince);
  return (
    <div class="stale-notice" aria-live="polite">
      {sinceMs !== null && (
        <Notice>
          <b>This page is out of date.</b> The last good answer came <Ago atMs={sinceMs} />. It keeps trying.
        </Notice>
      )}
    </div>
  );
}

function Ago({ atMs }: { readonly atMs: number }): VNode {
  const [nowMs, setNowMs] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNowMs(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return <time aria-live="off">{formatRelative(atMs, Math.max(nowMs, atMs + 1000))}</time>;
}
