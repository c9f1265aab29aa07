import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import {
  type Attempt,
  type AuditOutcome,
  type Auditor,
  type AuditRow,
  type ChangeRecorder,
  ownAttempt,
} from "../model/audit.ts";
import { excerpt } from "../model/names.ts";
import { type AuditPage, type AuditQuery, auditIdPrefix } from "../store/audit-store.ts";
import type { GatewayStore } from "../store/gateway-store.ts";
import { AuditEntry } from "./entry.ts";
import { type AuditLimits, Retention } from "./retention.ts";
import { UnprovedLimit } from "./unproved-limit.ts";
import { AuditWriter } from "./writer.ts";

export interface AuditOptions {
  readonly store: Pick<GatewayStore, "audit" | "isUpgraded">;
  readonly runtime: Pick<Runtime, "steadyClock" | "wallTimeMs" | "random">;
  readonly logger: Logger;
  readonly nodeId: string;
  readonly limits: AuditLimits;
}

export const REFUSED_SIGN_IN = { actor: null, front: null, action: "signIn", target: null } as const;

const MAX_DETAILS = 40;
const REPEATS = { withinMs: 600_000, remembered: 1_000 } as const;

/** A node's way into the audit trail. Every record is also a line of the log. */
export class AuditTrail implements Auditor {
  private readonly writer: AuditWriter;
  private readonly retention: Retention;
  private readonly unproved: UnprovedLimit;
  /** By all that they say, oldest first. */
  private readonly repeatable = new Map<string, { readonly first: AuditRow; times: number }>();
  private readonly idSuffix: string;
  private serial = 0;

  constructor(private readonly options: AuditOptions) {
    const { store, runtime, logger, limits } = options;
    this.idSuffix = runtime.random.bytes(5).toString("hex");
    this.retention = new Retention(store.audit, limits, runtime, logger);
    this.writer = new AuditWriter(store.audit, runtime.steadyClock, logger, (count) =>
      this.rowOf({ ...ownAttempt("audit", "storeRecords"), details: { onlyInLog: count } }, "failed"),
    );
    this.unproved = new UnprovedLimit(runtime.steadyClock, (namespace, omitted) => {
      void this.write(this.rowOf({ ...REFUSED_SIGN_IN, address: null, namespace, details: { omitted } }, "refused"));
    });
  }

  open(attempt: Attempt): AuditEntry {
    return new AuditEntry(this, attempt);
  }

  async run<T>(attempt: Attempt, work: (recorder: ChangeRecorder) => Promise<T>): Promise<T> {
    const entry = this.open(attempt);
    try {
      const result = await work(entry);
      await entry.end("done");
      return result;
    } catch (error) {
      await entry.fail(error);
      throw error;
    }
  }

  /** The warnings say why records may be missing. */
  async list(query: AuditQuery): Promise<AuditPage & { readonly warnings: string[] }> {
    const { store } = this.options;
    const [page, isUpgraded] = await Promise.all([store.audit.list(query), store.isUpgraded()]);
    const warnings = [];
    if (!isUpgraded) warnings.push("This unit is still being upgraded. Its nodes of version 1 record nothing.");
    if (this.writer.overdueCount > 0) warnings.push("This gateway has records that still wait to be stored.");
    return { ...page, warnings };
  }

  async close(): Promise<void> {
    this.retention.stop();
    this.unproved.endWindow();
    await this.writer.close();
  }

  /** With `earlier`, it is a later state of that record. */
  rowOf(attempt: Attempt, outcome: AuditOutcome, earlier: AuditRow | null = null): AuditRow {
    const { namespace, actor, address, front, action, target } = attempt;
    const atMs = earlier?.record.atMs ?? Math.floor(this.options.runtime.wallTimeMs());
    const details = Object.entries(attempt.details ?? {})
      .slice(-MAX_DETAILS)
      .map(([name, value]) => [name, typeof value === "string" ? excerpt(value) : value]);
    const record = {
      id: earlier?.record.id ?? this.newId(atMs),
      atMs,
      namespace: namespace && excerpt(namespace.name),
      actor: actor && excerpt(actor),
      address,
      front,
      node: this.options.nodeId,
      action,
      target: target && excerpt(target),
      outcome,
      details: Object.fromEntries(details),
    };
    return { namespaceId: namespace?.id ?? null, record };
  }

  write(row: AuditRow): Promise<void> {
    this.noteStored([row]);
    return this.writer.write(row);
  }

  /** For what a program that polls or retries does again and again. The first record counts the repeats. */
  async writeRepeatable(row: AuditRow): Promise<void> {
    const { id: _, atMs, ...content } = row.record;
    const key = JSON.stringify([row.namespaceId, content]);
    for (const [known, { first }] of this.repeatable) {
      if (atMs - first.record.atMs < REPEATS.withinMs && this.repeatable.size < REPEATS.remembered) break;
      this.repeatable.delete(known);
    }
    const repeat = this.repeatable.get(key);
    if (repeat === undefined) {
      this.repeatable.set(key, { first: row, times: 1 });
      return this.write(row);
    }
    const { record } = repeat.first;
    const details = { ...record.details, times: ++repeat.times, lastAtMs: atMs };
    await this.writer.write({ ...repeat.first, record: { ...record, details } });
  }

  async writeUnproved(row: AuditRow): Promise<void> {
    if (this.unproved.admits(row)) await this.write(row);
  }

  noteStored(rows: readonly AuditRow[]): void {
    for (const { record } of rows) this.options.logger.info({ audit: record }, "audit");
    this.retention.noteGrowth();
  }

  private newId(atMs: number): string {
    return `${auditIdPrefix(atMs)}${(this.serial++ % 2 ** 32).toString(16).padStart(8, "0")}${this.idSuffix}`;
  }
}
