/** What passes between a tail and the tap that stores a fragment's arrivals for it. */

import type { BrowsedMessage, Source } from "./commands.ts";

export interface TailOf {
  readonly source: Source;
  /** Names the tail, as it does in its demand. */
  readonly holder: string;
}

export interface TapPosition {
  /** The fragment's first number. It changes when a store has gone back in time, and arrivals are numbered anew. */
  readonly era: number;
  /** Of the next arrival to read. */
  readonly number: number;
}

export interface TapOpening {
  readonly start: TapPosition;
  /** The queue's next sequence number at that place. */
  readonly nextSequence: number;
}

export interface TapRequest extends TailOf {
  /** Where the last page ended. Only what is before it is let go, so asking twice does no harm. */
  readonly from: TapPosition;
}

export interface TapPage {
  /** Arrivals between `from` and `end` that the tap no longer has. */
  readonly missed: number;
  /** As they were on arrival. */
  readonly messages: readonly BrowsedMessage[];
  readonly end: TapPosition;
  readonly isAtEnd: boolean;
}
