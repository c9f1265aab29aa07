import type { Clock, Timer } from "../base/runtime.ts";
import type { AuditRow, NamespaceRef } from "../model/audit.ts";

export const UNPROVED = { windowMs: 60_000, perAddress: 5, perNode: 60 } as const;

/** Bounds the records of callers who have proved nothing, since anybody can cause those. The rest are counted. */
export class UnprovedLimit {
  private readonly byAddress = new Map<string | null, number>();
  private readonly omitted = new Map<string | null, { readonly namespace: NamespaceRef | null; count: number }>();
  private admittedCount = 0;
  private window: Timer | null = null;

  constructor(
    private readonly clock: Clock,
    private readonly summarize: (namespace: NamespaceRef | null, count: number) => void,
  ) {}

  admits({ namespaceId: id, record: { address, namespace: name } }: AuditRow): boolean {
    this.window ??= this.clock.after(UNPROVED.windowMs, () => this.endWindow());
    const count = this.byAddress.get(address) ?? 0;
    if (count < UNPROVED.perAddress && this.admittedCount < UNPROVED.perNode) {
      this.byAddress.set(address, count + 1);
      this.admittedCount++;
      return true;
    }
    const tally = this.omitted.get(id) ?? { namespace: id === null || name === null ? null : { id, name }, count: 0 };
    tally.count++;
    this.omitted.set(id, tally);
    return false;
  }

  endWindow(): void {
    this.window?.cancel();
    this.window = null;
    for (const { namespace, count } of this.omitted.values()) this.summarize(namespace, count);
    this.omitted.clear();
    this.byAddress.clear();
    this.admittedCount = 0;
  }
}
