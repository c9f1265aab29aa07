import type { VNode } from "preact";
import { linkTo } from "../lib/route.ts";

interface HolderProps {
  readonly lock: { readonly holder: string; readonly connectionId: string | null };
}

/** Who holds a lock, as a link to its connection if it has one. */
export function Holder({ lock: { holder, connectionId } }: HolderProps): VNode {
  if (connectionId === null) return <span title={holder}>{holder}</span>;
  return (
    <a class="holder" href={linkTo(["connections", connectionId])} title={`The connection of ${holder}`}>
      {holder}
    </a>
  );
}
