import { type HistorySummary, retentionOf } from "../../model/history.ts";
import type { Context } from "../context.ts";
import type { PackSet } from "../storage/pack-set.ts";
import type { LoadedRecords } from "../storage/records.ts";
import { LateNames } from "./late-names.ts";
import { HistoryLog, type LogState } from "./log.ts";
import { Recorder } from "./recorder.ts";
import { maxBytesOf, Upkeep } from "./upkeep.ts";

/** Stands for the first named pack while no pack is named. */
const UNNAMED = 2 ** 48;

const EMPTY: LogState = {
  firstChunk: 0,
  nextChunk: 0,
  firstSegment: 0,
  nextSegment: 0,
  firstUnindexed: 0,
  unindexedKeys: 0,
  bytes: 0,
  oldestAtMs: 0,
  firstNamedPack: UNNAMED,
};

/** Turns a fragment's history on and off. One that never had any has none of its parts. */
export class History {
  private parts: { readonly log: HistoryLog; readonly upkeep: Upkeep; readonly lateNames: LateNames } | null = null;

  constructor(
    private readonly context: Context,
    private readonly packSet: PackSet,
  ) {}

  /** Null if there is nothing to read. */
  get log(): HistoryLog | null {
    return this.parts === null || this.parts.log.isEmpty ? null : this.parts.log;
  }

  get lateNames(): LateNames | null {
    return this.parts?.lateNames ?? null;
  }

  load(records: LoadedRecords): void {
    const state = records.value<LogState>("historyState", "");
    if (state !== undefined) this.begin(state);
    this.reconfigure();
  }

  /** Must follow a change of the definition. */
  reconfigure(): void {
    const { context } = this;
    const retentionMs = retentionOf(context.definition.settings, context.host.defaultHistoryMs);
    const parts = this.parts ?? (retentionMs > 0 ? this.begin({ ...EMPTY }) : null);
    if (parts === null) return;
    const { log, upkeep, lateNames } = parts;
    log.retentionMs = retentionMs;
    if (retentionMs === 0) {
      context.history = null;
      if (log.state.firstNamedPack !== UNNAMED) log.stateChanged();
      log.state.firstNamedPack = UNNAMED;
    } else if (context.history === null) {
      context.history = new Recorder(log, lateNames);
      if (log.state.firstNamedPack === UNNAMED) log.state.firstNamedPack = this.packSet.usage.nextId;
    }
    upkeep.watch();
  }

  /** Writes the events that were waiting for a commit to share. */
  leave(): void {
    if (!this.context.isDeleted) this.parts?.log.storeSoon();
  }

  summary(): HistorySummary {
    const { log, parts } = this;
    return {
      retentionMs: parts?.log.retentionMs ?? 0,
      bytes: log?.state.bytes ?? 0,
      maxBytes: maxBytesOf(this.context),
      oldestAtMs: log?.state.oldestAtMs ?? null,
    };
  }

  private begin(state: LogState): NonNullable<History["parts"]> {
    const log: HistoryLog = new HistoryLog(this.context, this.packSet.usage, state, () => upkeep.watch());
    const upkeep = new Upkeep(log);
    this.parts = { log, upkeep, lateNames: new LateNames(this.context, this.packSet) };
    return this.parts;
  }
}
