/** What passes between a tail and the tap that collects a fragment's arrivals for it. */

import type { BrowsedMessage, Source } from "./commands.ts";

export interface TapRequest {
  readonly source: Source;
  /** The holder of the demand that opened the tap. */
  readonly holder: string;
  /** Where the last page ended. All before it is forgotten, so asking twice does no harm. */
  readonly after: TapPosition | null;
}

export interface TapPosition {
  /** A new owner opens a new tap, which knows nothing of what came before it. */
  readonly tapId: string;
  readonly count: number;
}

/** Arrivals that a full tap only counted. In a main queue, their numbers are in this range. */
export interface TapOverflow {
  readonly count: number;
  readonly fromSequence: number;
  readonly untilSequence: number;
}

export interface TapPage {
  readonly end: TapPosition;
  /** The queue's next sequence number when the tap opened. */
  readonly openedAtSequence: number;
  /** As they were on arrival. */
  readonly messages: readonly BrowsedMessage[];
  /** Arrivals whose bytes the tap had no room for, and which have gone since. */
  readonly gone: number;
  /** It follows the messages. */
  readonly overflow: TapOverflow | null;
  /** No arrival with this number, or a higher one, is in this page or an earlier one. */
  readonly nextSequence: number;
}
