import { Journal } from "../messaging/storage/journal.ts";
import { type FragmentRecord, LoadedRecords } from "../messaging/storage/records.ts";
import { SENDER_RETENTION_MS } from "../model/broker-port.ts";
import type { Reply } from "../model/commands.ts";
import type { Result } from "../model/errors.ts";
import type { Recipient } from "./outgoing.ts";

/** Most commands answer with nothing but success, and that answer is never stored. */
export const PLAIN_SUCCESS: Result<Reply> = { ok: true, value: null };

/** These field names are part of the stored format. */
interface StoredCommandLog {
  /** Every command up to this one has been applied, except those in `unapplied`. */
  readonly highest: number;
  readonly unapplied: readonly number[];
  readonly replies: ReadonlyArray<readonly [number, Result<Reply>]>;
  readonly seenAtMs: number;
}

export type Verdict = "new" | "gap" | "waiting" | "applied" | "confirmed";

/** How far one sender's numbered commands have got in one container. */
export class CommandLog {
  private highest: number;
  private confirmed = 0;
  /** Passed by later commands, and still to come: withheld, or known to the last owner and not applied by it. */
  private readonly skipped: Set<number>;
  /** Accepted here, and waiting behind their entity. */
  private readonly waiting = new Set<number>();
  private readonly replies: Map<number, Result<Reply>>;
  seenAtMs: number;
  /** Where its last command came from, and so where its replies go. */
  recipient: Recipient | null = null;
  private flushPending = false;

  constructor(
    readonly id: string,
    private readonly journal: Journal,
    private readonly wallTimeMs: () => number,
    stored?: StoredCommandLog,
  ) {
    this.highest = stored?.highest ?? 0;
    this.skipped = new Set(stored?.unapplied);
    this.replies = new Map(stored?.replies);
    this.seenAtMs = stored?.seenAtMs ?? wallTimeMs();
  }

  judge(number: number, confirmed: number): Verdict {
    if (confirmed > this.confirmed) this.confirm(confirmed);
    if (number === this.highest + 1) {
      this.highest = number;
      return "new";
    }
    if (number > this.highest) return "gap";
    if (number <= this.confirmed) return "confirmed";
    if (this.skipped.delete(number)) return "new";
    return this.waiting.has(number) ? "waiting" : "applied";
  }

  /** For a command that was judged new, and will come again. */
  skip(number: number): void {
    this.skipped.add(number);
  }

  /** For a command that cannot be applied at once. */
  hold(number: number): void {
    this.waiting.add(number);
  }

  /** The sender no longer waits for this one: it ran out of time. */
  hasGivenUp(number: number): boolean {
    return number <= this.confirmed;
  }

  /** A repeatable command needs no record, unless its reply overtakes others and so would leave a gap in a resend. */
  applied(number: number, result: Result<Reply>, repeatable: boolean): void {
    if (this.waiting.size > 0) this.waiting.delete(number);
    if (!repeatable && result !== PLAIN_SUCCESS) this.replies.set(number, result);
    if (!repeatable || this.overtakes(number)) this.flushLater();
  }

  replyTo(number: number): Result<Reply> {
    return this.replies.get(number) ?? PLAIN_SUCCESS;
  }

  flushLater(): void {
    if (this.flushPending) return;
    this.flushPending = true;
    this.journal.flushLater(this);
  }

  flush(): void {
    this.flushPending = false;
    this.seenAtMs = this.wallTimeMs();
    const unapplied = [...this.skipped, ...this.waiting];
    const stored: StoredCommandLog = {
      highest: this.highest,
      unapplied,
      replies: [...this.replies],
      seenAtMs: this.seenAtMs,
    };
    this.journal.put("sender", this.id, stored);
  }

  /** The first that waits is the earliest, unless it came before one that was skipped, and that is in the record already. */
  private overtakes(number: number): boolean {
    const [first = number] = this.waiting;
    return first < number || this.skipped.size > 0;
  }

  private confirm(confirmed: number): void {
    this.confirmed = confirmed;
    // Repeatable commands leave no trace in the store, so after a takeover the sender can be ahead of it.
    this.highest = Math.max(this.highest, confirmed);
    if (this.replies.size > 0)
      for (const number of this.replies.keys()) if (number <= confirmed) this.replies.delete(number);
    if (this.skipped.size > 0) for (const number of this.skipped) if (number <= confirmed) this.skipped.delete(number);
  }
}

/** What makes a resent command act once. It is stored in the same commit as what the commands did. */
export class CommandLogs {
  readonly journal: Journal;
  private readonly byId = new Map<string, CommandLog>();
  private readonly heardFrom = new Set<CommandLog>();
  private recent: CommandLog | null = null;

  constructor(
    wrote: (bytes: number) => void,
    private readonly wallTimeMs: () => number,
  ) {
    this.journal = new Journal(wrote);
  }

  load(records: readonly FragmentRecord[]): void {
    for (const [id, stored] of new LoadedRecords(records).values<StoredCommandLog>("sender")) {
      this.byId.set(id, new CommandLog(id, this.journal, this.wallTimeMs, stored));
    }
  }

  /** Null for a sender that has been forgotten. Starting it afresh could apply one of its commands twice. */
  find(id: string, confirmed: number): CommandLog | null {
    if (this.recent?.id === id) return this.recent;
    let log = this.byId.get(id);
    if (log === undefined) {
      if (confirmed > 0) return null;
      log = new CommandLog(id, this.journal, this.wallTimeMs);
      this.byId.set(id, log);
      log.flushLater();
    }
    this.heardFrom.add(log);
    this.recent = log;
    return log;
  }

  forgetSilent(): void {
    const nowMs = this.wallTimeMs();
    for (const log of this.byId.values()) {
      if (this.heardFrom.has(log)) log.seenAtMs = nowMs;
      if (nowMs - log.seenAtMs < SENDER_RETENTION_MS) continue;
      this.byId.delete(log.id);
      this.journal.delete("sender", log.id);
    }
    this.heardFrom.clear();
    this.recent = null;
  }
}
