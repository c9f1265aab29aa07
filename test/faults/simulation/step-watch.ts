import type { StepKind } from "../../../src/broker/services.ts";
import type { StepLimits } from "../../../src/messaging/budget.ts";
import type { ScopeWrites } from "../../../src/store/messaging-store.ts";

/** Small enough for a run's few hundred messages to fill many steps and trees of several levels. */
export const TINY_STEPS: StepLimits = { rows: 10, bytes: 8_192, pageBytes: 160 };

/** A step may finish the piece that it has begun: a batch, or a session's batch within it. */
const PIECES_OVER = 3;
/** A command is done whole. The workload's largest settles a hundred messages of a session. */
const ROWS_OF_LARGEST_COMMAND = 500;
/** A commit takes two steps' bytes and the piece or command that fills it. A message that fills a pack is counted apart. */
const STEPS_PER_COMMIT = 6;
const LARGE_PACK_BYTES = 100_000;
const MOST_LARGE_BYTES_PER_COMMIT = 3 * 1024 * 1024;

/** Holds every step and commit of a run to the brokers' budget. */
export class StepWatch {
  readonly findings = new Set<string>();

  constructor(readonly limits: StepLimits) {}

  stepEnded(kind: StepKind, rows: number) {
    const mostRows = PIECES_OVER * this.limits.rows + (kind === "commands" ? ROWS_OF_LARGEST_COMMAND : 0);
    if (rows > mostRows) this.findings.add(`A step of ${kind} passed its budget: ${rows} rows, of ${mostRows}.`);
  }

  committing(writes: readonly ScopeWrites[]) {
    const sum = (sizes: number[]) => sizes.reduce((total, size) => total + size, 0);
    const chunks = writes.flatMap(({ putChunks }) =>
      putChunks.map(({ pieces }) => sum(pieces.map(({ length }) => length))),
    );
    const records = writes.flatMap(({ putRecords }) => putRecords.map(({ value }) => value.length));
    const small = sum([...records, ...chunks.filter((bytes) => bytes < LARGE_PACK_BYTES)]);
    const large = sum(chunks.filter((bytes) => bytes >= LARGE_PACK_BYTES));
    if (small > STEPS_PER_COMMIT * this.limits.bytes || large > 2 * this.limits.bytes + MOST_LARGE_BYTES_PER_COMMIT)
      this.findings.add(`A commit passed its budget: ${small} bytes, and ${large} of large messages.`);
  }
}
