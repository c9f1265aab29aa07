import type { Clock, Timer } from "./runtime.ts";

/** Each namespace's message time: the shared clock, plus the lead that a test has given that namespace. */
export class NamespaceClocks {
  private readonly leads = new Map<string, number>();
  private readonly sleepers = new Set<() => void>();

  constructor(private readonly shared: Clock) {}

  leadOf(namespace: string): number {
    return this.leads.size === 0 ? 0 : (this.leads.get(namespace) ?? 0);
  }

  nowMs(namespace: string): number {
    return this.shared.nowMs() + this.leadOf(namespace);
  }

  /** Calls back once, no sooner than `delayMs` from now in that namespace. */
  after(namespace: string, delayMs: number, callback: () => void): Timer {
    const dueAtMs = this.nowMs(namespace) + delayMs;
    const check = (): void => {
      const remainingMs = dueAtMs - this.nowMs(namespace);
      if (remainingMs > 0) timer = this.sleep(remainingMs, check);
      else callback();
    };
    let timer = this.sleep(delayMs, check);
    return { cancel: () => timer.cancel() };
  }

  /** One timer for work in many namespaces: it ends after `delayMs` of shared time, or early if any lead rises. */
  sleep(delayMs: number, callback: () => void): Timer {
    const cancel = (): void => {
      timer.cancel();
      this.sleepers.delete(wake);
    };
    const wake = (): void => {
      cancel();
      callback();
    };
    const timer = this.shared.after(delayMs, wake);
    this.sleepers.add(wake);
    return { cancel };
  }

  /** Never moves a clock back. Timers that fall due have fired when this returns. */
  raiseLead(namespace: string, leadMs: number): void {
    if (leadMs <= this.leadOf(namespace)) return;
    this.leads.set(namespace, leadMs);
    for (const wake of [...this.sleepers]) if (this.sleepers.has(wake)) wake();
  }

  /** For a namespace that has been deleted, whose name may be used again. */
  forget(namespace: string): void {
    this.leads.delete(namespace);
  }
}
