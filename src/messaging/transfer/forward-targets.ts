import type { ForwardTarget } from "../../model/broker-port.ts";
import { nameKey } from "../../model/definitions.ts";
import { NotReady } from "../not-ready.ts";

/** The entities that a fragment forwards to, as they were looked up by name. */
export class ForwardTargets {
  private readonly known = new Map<string, ForwardTarget>();
  /** That there is no such entity is believed for one batch only. */
  private readonly missing = new Set<string>();

  /** Null if there is no such entity. Throws NotReady until it has been looked up. */
  require(name: string): ForwardTarget | null {
    const target = this.known.get(nameKey(name)) ?? null;
    if (target === null && !this.missing.delete(nameKey(name))) throw new NotReady({ kind: "forwardTarget", name });
    return target;
  }

  supply(name: string, target: ForwardTarget | null): void {
    if (target === null) this.missing.add(nameKey(name));
    else this.known.set(nameKey(name), target);
  }

  forget(entityId: string): void {
    for (const [name, target] of this.known) if (target.fragments[0]?.entityId === entityId) this.known.delete(name);
  }

  forgetAll(): void {
    this.known.clear();
  }

  forgetMissing(name: string): void {
    this.missing.delete(nameKey(name));
  }
}
