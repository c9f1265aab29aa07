import { nodeIdOf } from "./context.ts";
import type { Member, NodeReport } from "./peers/messages.ts";
import type { LostNode } from "./status.ts";

export const FORGET_NODE_TOPIC = "forgetNode";

const REMEMBERED_MS = 24 * 3_600_000;
const MAX_REMEMBERED = 1000;

/** A dead node's registration lapses within seconds, and whoever comes to look later should still see the gap. */
export class LostNodes {
  /** By node id, the one heard longest ago first. */
  private readonly heard = new Map<string, LostNode>();

  constructor(private readonly wallTimeMs: () => number) {}

  /** A node that says it is leaving will not be missed. */
  note({ processId, role, address }: Member, { draining }: NodeReport): void {
    const id = nodeIdOf(processId);
    this.heard.delete(id);
    if (!draining) this.heard.set(id, { id, role, address, lastHeardAtMs: this.wallTimeMs() });
    if (this.heard.size > MAX_REMEMBERED) this.heard.delete(this.heard.keys().next().value as string);
  }

  forget(id: string): void {
    this.heard.delete(id);
  }

  /** Those that were heard within the last day, but for the ones that still are. */
  except(present: ReadonlySet<string>): LostNode[] {
    const sinceMs = this.wallTimeMs() - REMEMBERED_MS;
    return [...this.heard.values()].filter(({ id, lastHeardAtMs }) => !present.has(id) && lastHeardAtMs > sinceMs);
  }
}
