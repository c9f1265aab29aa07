import type { Logger } from "../base/logger.ts";
import type { Runtime, Timer } from "../base/runtime.ts";
import type { AuditStore } from "../store/audit-store.ts";

export interface AuditLimits {
  readonly maxAgeMs: number;
  readonly maxBytes: number;
}

export const DEFAULT_AUDIT_LIMITS: AuditLimits = { maxAgeMs: 90 * 86_400_000, maxBytes: 256 * 1024 * 1024 };

const AFTER_GROWTH_MS = 10_000;
const WHILE_QUIET_MS = 600_000;

/** Keeps the trail within its limits, in short steps. */
export class Retention {
  private timer: Timer;
  private isDueSoon = true;
  private isStopped = false;

  constructor(
    private readonly store: AuditStore,
    private readonly limits: AuditLimits,
    private readonly runtime: Pick<Runtime, "steadyClock" | "wallTimeMs">,
    private readonly logger: Logger,
  ) {
    this.timer = this.trimAfter(AFTER_GROWTH_MS);
  }

  noteGrowth(): void {
    if (this.isDueSoon || this.isStopped) return;
    this.isDueSoon = true;
    this.timer.cancel();
    this.timer = this.trimAfter(AFTER_GROWTH_MS);
  }

  stop(): void {
    this.isStopped = true;
    this.timer.cancel();
  }

  private trimAfter(delayMs: number): Timer {
    return this.runtime.steadyClock.after(delayMs, () => void this.trim());
  }

  private async trim(): Promise<void> {
    const { maxAgeMs, maxBytes } = this.limits;
    this.isDueSoon = true;
    try {
      while (!this.isStopped && (await this.store.trim(this.runtime.wallTimeMs() - maxAgeMs, maxBytes)));
    } catch (error) {
      this.logger.debug({ err: error }, "cannot trim the audit trail");
    }
    this.isDueSoon = false;
    if (!this.isStopped) this.timer = this.trimAfter(WHILE_QUIET_MS);
  }
}
