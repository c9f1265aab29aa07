import type {
  Attempt,
  AuditDetails,
  AuditOutcome,
  AuditRow,
  ChangeRecorder,
  DefinitionChange,
  NamespaceRef,
} from "../model/audit.ts";
import { RefusalError, type RefusalKind } from "../model/errors.ts";
import { describeChange } from "./describe-changes.ts";
import type { AuditTrail } from "./trail.ts";

/** The other refusals may quote what was sent, which can be a body or a secret. */
const QUOTES_NO_INPUT: ReadonlySet<RefusalKind> = new Set([
  "unauthorized",
  "entityExists",
  "entityDisabled",
  "preconditionFailed",
  "quotaExceeded",
  "serverBusy",
  "timeout",
]);

/** One request on its way into the trail. The changes that it makes to definitions are recorded as they are stored. */
export class AuditEntry implements ChangeRecorder {
  private begun: AuditRow | null = null;
  private changeCount = 0;
  private hasEnded = false;

  constructor(
    private readonly trail: AuditTrail,
    private attempt: Attempt,
  ) {}

  /** Adds what has been learnt since. Details join those that are there. */
  note(more: Partial<Attempt>): void {
    this.attempt = { ...this.attempt, ...more, details: { ...this.attempt.details, ...more.details } };
  }

  /** For work that is not stored with its record: if this node dies midway, the trail still says that it began. */
  async begin(): Promise<void> {
    this.begun = this.trail.rowOf(this.attempt, "started");
    await this.trail.write(this.begun);
  }

  /** Only the first ending counts. It resolves when the record is stored, or has been left to wait for the store. */
  async end(outcome: Exclude<AuditOutcome, "started">, details: AuditDetails = {}): Promise<void> {
    if (this.hasEnded) return;
    this.hasEnded = true;
    const { recordsSuccess, isRepeatable, actor } = this.attempt;
    if (outcome === "done" && recordsSuccess !== "always" && (recordsSuccess === "never" || this.changeCount > 0))
      return;
    this.note({ details });
    const row = this.trail.rowOf(this.attempt, outcome, this.begun);
    if (actor === null) return this.trail.writeUnproved(row);
    return isRepeatable || (outcome === "refused" && this.begun === null)
      ? this.trail.writeRepeatable(row)
      : this.trail.write(row);
  }

  /** `mayHaveActed` is for work that had got somewhere before it was refused. */
  fail(error: unknown, mayHaveActed = false): Promise<void> {
    if (!(error instanceof RefusalError)) return this.end("failed", { error: "internal" });
    const isRefusal = !mayHaveActed && this.changeCount === 0 && error.kind !== "timeout" && error.kind !== "internal";
    const details = { error: error.kind, ...(QUOTES_NO_INPUT.has(error.kind) && { because: error.message }) };
    return this.end(isRefusal ? "refused" : "failed", details);
  }

  rowsFor(namespace: NamespaceRef, changes: readonly DefinitionChange[]): AuditRow[] {
    return changes
      .flatMap(describeChange)
      .map((description) => this.trail.rowOf({ ...this.attempt, namespace, ...description }, "done"));
  }

  committed(rows: readonly AuditRow[]): void {
    this.changeCount += rows.length;
    this.trail.noteStored(rows);
  }
}
