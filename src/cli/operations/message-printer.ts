import type { Match, StoredMessage } from "../../api/types.ts";
import { LIMITS } from "../../model/limits.ts";
import type { ClientFlags } from "../flags.ts";
import { type Columns, escapeControls, formatCell, formatRow, formatTime, print, widthsOf } from "./output.ts";

const PREVIEW_BYTES = 100;

/** People see the start of a body, and scripts all of it. */
export function bodyLimit({ json }: ClientFlags): number {
  return json ? LIMITS.messageBytes : PREVIEW_BYTES;
}

export function jsonLine(value: unknown): string {
  return escapeControls(JSON.stringify(value));
}

/** For a table: the place that a search found, where the start of the body would be. */
export function withExcerpt(message: StoredMessage, { before, text, after }: Match): StoredMessage {
  return { ...message, body: before + text + after, bodyEncoding: "text", bodyTruncated: false };
}

function bodyOf({ body, bodyEncoding, bodyTruncated }: StoredMessage): string {
  return `${bodyEncoding === "base64" ? "base64:" : ""}${body}${bodyTruncated ? "…" : ""}`;
}

function notesOf({
  sessionId,
  subject,
  dueAtMs,
  lock,
  applicationProperties,
  deadLetteredAtMs,
}: StoredMessage): string | null {
  const died = deadLetteredAtMs === undefined ? undefined : formatTime(deadLetteredAtMs);
  const due = dueAtMs === null ? undefined : formatTime(dueAtMs);
  const notes = Object.entries({ died, session: sessionId, subject, due, holder: lock?.holder })
    .filter(([, value]) => value !== undefined)
    .concat(
      Object.entries(applicationProperties ?? {}).map(([name, value]) => [
        name,
        String(typeof value === "object" && value !== null ? value.value : value),
      ]),
    );
  const text = notes.map(([name, value]) => `${name}=${value}`).join(" ");
  return text.length > 60 ? `${text.slice(0, 59)}…` : text || null;
}

const COLUMNS: Columns<StoredMessage> = {
  SEQUENCE: (message) => message.sequenceNumber,
  STATE: (message) => message.state,
  ENQUEUED: (message) => formatTime(message.enqueuedAtMs),
  FAILED: (message) => message.deliveryCount,
  ID: (message) => message.messageId,
  PROPERTIES: notesOf,
  BODY: bodyOf,
};

export type FinishedMessage = StoredMessage & { readonly finishedAtMs: number; readonly outcome: string };

export const FINISHED_COLUMNS: Columns<FinishedMessage> = {
  SEQUENCE: (message) => message.sequenceNumber,
  OUTCOME: (message) => message.outcome,
  FINISHED: (message) => formatTime(message.finishedAtMs),
  ID: (message) => message.messageId,
  PROPERTIES: notesOf,
  BODY: bodyOf,
};

/** Prints messages as they come: as a table whose columns only widen, a JSON array, or JSON Lines. */
export class MessagePrinter<Message extends StoredMessage = StoredMessage> {
  count = 0;
  private widths: number[] = [];

  constructor(
    private readonly form: "table" | "array" | "lines",
    private readonly columns: Columns<Message> = COLUMNS,
  ) {}

  async add(messages: readonly Message[]): Promise<void> {
    if (messages.length === 0) return;
    const isFirst = this.count === 0;
    this.count += messages.length;
    if (this.form === "lines") return print(`${messages.map(jsonLine).join("\n")}\n`);
    if (this.form === "array") return print(`${isFirst ? "[" : ","}\n${messages.map(jsonLine).join(",\n")}`);
    const rows = messages.map((message) => Object.values(this.columns).map((column) => formatCell(column(message))));
    if (isFirst) rows.unshift(Object.keys(this.columns));
    this.widths = widthsOf(rows).map((width, column) => Math.max(width, this.widths[column] ?? 0));
    return print(rows.map((row) => formatRow(row, this.widths)).join(""));
  }

  async end(): Promise<void> {
    if (this.form === "array") await print(this.count === 0 ? "[]\n" : "\n]\n");
  }
}
