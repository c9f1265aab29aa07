/** What a fragment's history tells. It is plain data that can cross between nodes. */

import type { BrowsedMessage } from "./commands.ts";

/** Their order is part of the stored format. */
export const EVENT_KINDS = [
  "sent",
  "duplicate",
  "scheduled",
  "cancelled",
  "activated",
  "matched",
  "unmatched",
  "forwarded",
  "arrived",
  "delivered",
  "released",
  "abandoned",
  "lockLost",
  "deferred",
  "deadLettered",
  "expired",
  "completed",
  "resubmitted",
  "purged",
  "replayed",
] as const;

export type EventKind = (typeof EVENT_KINDS)[number];

/** The ways to finish after which a message is kept. */
export const ENDINGS = ["completed", "expired", "purged", "forwarded"] as const;

export type Ending = (typeof ENDINGS)[number];

export interface HistoryEvent {
  readonly kind: EventKind;
  readonly atMs: number;
  readonly path: string;
  readonly messageId: string;
  readonly correlationId: string | null;
  /** 0 if it was given no number. */
  readonly sequence: number;
  readonly hops: number;
  /** By the kind: its sender, its receiver, the rules with a line for each, the other entity, or the reason. */
  readonly detail: string;
  /** By the kind: the number of the delivery, or when it falls due. */
  readonly amount: number;
}

export interface KeptMessage extends BrowsedMessage {
  readonly finishedAtMs: number;
  readonly ending: Ending;
}

/** Where a pass over kept messages goes on. It ends at what had finished when it began. */
export type KeptCursor = readonly [chunk: number, position: number, endChunk: number];

export interface HistorySummary {
  readonly retentionMs: number;
  readonly bytes: number;
  readonly maxBytes: number;
  readonly oldestAtMs: number | null;
}

/** Who sent a message, as one text. */
export function senderText(client: string, key: string): string {
  return `${client.replaceAll("\n", " ")}\n${key}`;
}

export function readSenderText(text: string): { client?: string; key?: string } {
  const end = text.indexOf("\n");
  return end < 0 ? {} : { client: text.slice(0, end), key: text.slice(end + 1) };
}

/** 0 if it keeps no history. */
export function retentionOf({ historyMs }: { readonly historyMs: number | null }, serverDefaultMs: number): number {
  return historyMs ?? serverDefaultMs;
}
