import type { Context } from "../context.ts";
import type { Key } from "./cells.ts";
import type { FieldReader, FieldWriter } from "./fields.ts";
import type { Flushable } from "./journal.ts";
import { type Message, STATUS_COUNT, statusOf } from "./message.ts";
import type { LoadedRecords } from "./records.ts";
import { tagged } from "./summary.ts";
import { Table, type TableFormat, type Totals } from "./table.ts";

/** What is known of a session's state without fetching it. */
export type StateFacts = readonly [bytes: number, updatedAtMs: number];

/** A session has one while it has active messages or state. */
export interface SessionHeader {
  readonly id: string;
  readonly activeCount: number;
  /** Its place in the waiting list: the number of its oldest active message, or of an older one that has gone. */
  readonly listedAt: number | null;
  readonly state: StateFacts | null;
}

/** The status of one of a session's messages. */
type Member = number;

/** Part of the stored format. */
type HeaderChange =
  | readonly [id: string, what: "counted", more: number, oldestActivated: number | null]
  | readonly [id: string, what: "relisted", sequence: number]
  | readonly [id: string, what: "state", state: StateFacts | null];

/** How a session's active messages have changed since its header was written. */
interface Tally {
  readonly prefix: string;
  more: number;
  oldestActivated: number | null;
}

interface SessionTotals extends Totals {
  stateCount: number;
}

/** A session that has active messages. */
export interface Listing {
  readonly sequence: number;
  readonly id: string;
}

export interface ListingListener {
  listed(sequence: number): void;
  unlisted(sequence: number): void;
}

const ACTIVE = statusOf("main", "active");
const HEADER = tagged(1 << STATUS_COUNT);
/** No message has the last status, so its bit is free. */
const HAS_STATE = 1 << (STATUS_COUNT - 1);
const HEADER_WITH_STATE = tagged(HEADER.tags | HAS_STATE);
const MEMBERS = Array.from({ length: STATUS_COUNT }, (_, status) => tagged(1 << status));
const LISTED = tagged(1);
const SEQUENCE_DIGITS = 10;

const WAITING_FORMAT: TableFormat<Listing, Totals, never> = {
  name: "waiting",
  newTotals: () => ({ bytes: 0 }),
  write: ({ id }, fields) => fields.text(id),
  read: (fields, sequence) => ({ id: fields.text(), sequence: sequence as number }),
  summaryOf: () => LISTED,
};

/** It ends in a way that no id can, so a session's keys lie together and sessions are in order of id. */
function prefixOf(id: string): string {
  return `${id.replaceAll("\0", "\0\u0001")}\0\0`;
}

function memberKey(prefix: string, sequence: number): string {
  return prefix + sequence.toString(32).padStart(SEQUENCE_DIGITS, "0");
}

/** It follows the session's newest message, so that a send changes one page. */
function headerKey(id: string): string {
  return `${prefixOf(id)}~`;
}

/** The stored sessions of one queue: each one's messages and state, and the order in which they wait to be accepted. */
export class SessionIndex implements Flushable {
  private readonly sessions: Table<SessionHeader | Member, SessionTotals, HeaderChange>;
  private readonly waiting: Table<Listing>;
  /** Of locked sessions. Nobody can accept those, so their headers are written once for each commit. */
  private readonly tallies = new Map<string, Tally>();

  constructor(
    queueId: string,
    private readonly context: Context,
    private readonly listener: ListingListener,
  ) {
    this.waiting = new Table(queueId, context, WAITING_FORMAT);
    this.sessions = new Table(queueId, context, {
      name: "sessions",
      newTotals: () => ({ bytes: 0, stateCount: 0 }),
      write: writeRow,
      read: readRow,
      summaryOf: (row) =>
        typeof row === "number" ? (MEMBERS[row] ?? HEADER) : row.state === null ? HEADER : HEADER_WITH_STATE,
      adjust: (row, change) => this.adjustHeader(row as SessionHeader | undefined, change),
      summaryOfChange: ([, what]) => (what === "state" ? HEADER_WITH_STATE : HEADER),
    });
  }

  get stateCount(): number {
    return this.sessions.totals.stateCount;
  }

  load(records: LoadedRecords): void {
    this.waiting.load(records);
    this.sessions.load(records);
  }

  /** Follows the addition, change or removal of a message. */
  update(before: Message | null, after: Message | null, isLocked: boolean): void {
    if (before?.status === after?.status) return;
    const { sessionId, sequence } = (after ?? before) as Message;
    const id = sessionId ?? "";
    const tally = this.tallies.get(id) ?? this.newTally(id);
    this.sessions.put(memberKey(tally.prefix, sequence), after?.status ?? null);
    if (after?.status === ACTIVE) {
      tally.more++;
      tally.oldestActivated = Math.min(tally.oldestActivated ?? sequence, sequence);
    } else if (before?.status === ACTIVE) tally.more--;
    if (!isLocked) this.writeHeader(id);
  }

  /** Must follow the end of a session's lock. */
  writeHeader(id: string): void {
    const tally = this.tallies.get(id);
    if (tally === undefined) return;
    const { more, oldestActivated } = tally;
    this.tallies.delete(id);
    if (more !== 0 || oldestActivated !== null)
      this.sessions.adjust(headerKey(id), [id, "counted", more, oldestActivated]);
  }

  flush(): void {
    for (const id of this.tallies.keys()) this.writeHeader(id);
  }

  setState(id: string, state: StateFacts | null): void {
    this.sessions.adjust(headerKey(id), [id, "state", state]);
  }

  /** Moves a session that has been required to where its oldest active message is. */
  relist({ id, sequence: listedAt }: Listing, sequence: number): void {
    // Such a listing would never be moved, and so would be found again for ever.
    if (this.headerOf(id)?.listedAt !== listedAt) throw new Error("The list of waiting sessions is damaged.");
    this.sessions.adjust(headerKey(id), [id, "relisted", sequence]);
  }

  require(ids: readonly string[]): void {
    this.sessions.require(ids.map(headerKey));
  }

  /** Makes sure that the waiting list has every session that it should. */
  requireCaughtUp(): void {
    this.sessions.requireCaughtUp();
  }

  headerOf(id: string): SessionHeader | undefined {
    return this.sessions.get(headerKey(id)) as SessionHeader | undefined;
  }

  activeCountOf(id: string, header: SessionHeader | undefined): number {
    return (header?.activeCount ?? 0) + (this.tallies.get(id)?.more ?? 0);
  }

  /** In order of id. */
  headersAfter(id: string | null, limit: number, withStateOnly = false): SessionHeader[] {
    return this.sessions.search({
      from: id === null ? "" : `${headerKey(id)}~`,
      tags: withStateOnly ? HAS_STATE : HEADER.tags,
      limit,
    }) as SessionHeader[];
  }

  sequencesOf(id: string, from: number, tags: number, limit: number): number[] {
    const keys = this.sessions.searchKeys({ from: memberKey(prefixOf(id), from), before: headerKey(id), tags, limit });
    return (keys as string[]).map((key) => Number.parseInt(key.slice(-SEQUENCE_DIGITS), 32));
  }

  /** The places in the waiting list that are taken. */
  listedFrom(from: number, limit: number): number[] {
    return this.waiting.searchKeys({ from, tags: LISTED.tags, limit }) as number[];
  }

  listingAt(sequence: number): Listing | undefined {
    return this.waiting.get(sequence);
  }

  /** For an index that is empty, and will never be used again. */
  erase(): void {
    this.sessions.erase();
    this.waiting.erase();
  }

  /** Makes sure that no write is still to be made. */
  requireSettled(): void {
    this.flush();
    this.sessions.requireCaughtUp();
    this.waiting.requireCaughtUp();
  }

  private newTally(id: string): Tally {
    const tally = { prefix: prefixOf(id), more: 0, oldestActivated: null };
    if (this.tallies.set(id, tally).size === 1) this.context.journal.flushLater(this);
    return tally;
  }

  private adjustHeader(before: SessionHeader | undefined, change: HeaderChange): SessionHeader | null {
    const [id] = change;
    let { activeCount = 0, listedAt = null, state = null } = before ?? {};
    if (change[1] === "counted") {
      activeCount = Math.max(0, activeCount + change[2]);
      if (change[3] !== null) listedAt = Math.min(listedAt ?? change[3], change[3]);
      if (activeCount === 0) listedAt = null;
    } else if (change[1] === "relisted") listedAt = change[2];
    else if (change[1] === "state") {
      this.sessions.totals.stateCount += Number(change[2] !== null) - Number(state !== null);
      this.sessions.grow((change[2]?.[0] ?? 0) - (state?.[0] ?? 0));
      state = change[2];
    }
    this.move(id, before?.listedAt ?? null, listedAt);
    return activeCount === 0 && state === null ? null : { id, activeCount, listedAt, state };
  }

  private move(id: string, from: number | null, to: number | null): void {
    if (from === to) return;
    if (from !== null) {
      this.waiting.put(from, null);
      this.listener.unlisted(from);
    }
    if (to === null) return;
    this.waiting.put(to, { id, sequence: to });
    this.listener.listed(to);
  }
}

function writeRow(row: SessionHeader | Member, fields: FieldWriter): void {
  if (typeof row === "number") {
    fields.number(row);
    return;
  }
  fields.number(row.activeCount);
  fields.number(row.listedAt ?? 0);
  for (const value of row.state ?? [0]) fields.number(value);
}

function readRow(fields: FieldReader, key: Key): SessionHeader | Member {
  const text = key as string;
  if (!text.endsWith("~")) return fields.number();
  const id = text.slice(0, -3).replaceAll("\0\u0001", "\0");
  const activeCount = fields.number();
  const listedAt = fields.number() || null;
  const stateBytes = fields.number();
  return { id, activeCount, listedAt, state: stateBytes === 0 ? null : [stateBytes, fields.number()] };
}
