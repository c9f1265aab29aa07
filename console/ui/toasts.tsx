import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Store, useStore } from "../lib/store.ts";
import { Icon } from "./icon.tsx";

interface Toast {
  readonly text: string;
  readonly icon: "check" | "warning";
}

const SHOWN_FOR_MS = 4000;
const latest = new Store<Toast | null>(null);

export function toast(text: string, icon: Toast["icon"] = "check"): void {
  const shown = { text, icon };
  latest.set(shown);
  setTimeout(() => latest.value === shown && latest.set(null), SHOWN_FOR_MS);
}

export function ToastHost(): VNode {
  const shown = useStore(latest);
  const host = useRef<HTMLDivElement>(null);
  // Showing it anew puts it above any dialog that has opened since.
  useLayoutEffect(() => {
    host.current?.togglePopover(false);
    host.current?.togglePopover(true);
  }, [shown]);
  return (
    <div ref={host} class="toasts" popover="manual" role="status">
      {shown && (
        <p>
          <Icon name={shown.icon} />
          {shown.text}
        </p>
      )}
    </div>
  );
}
