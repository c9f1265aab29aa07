/** The counts of a whole container in one answer. Asking each of 10,000 entities by a command would cost far more. */

import type { FragmentStats } from "./commands.ts";

/** A broker of version 1 refuses it as `notImplemented`. */
export const COUNTS_TOPIC = "containerCounts";

export interface CountsRequest {
  readonly container: number;
  /** Without it, all. */
  readonly namespace?: string;
  /** The mark of an earlier answer. */
  readonly unlessMark?: string;
}

export interface ContainerCounts {
  /** Totals start from 0 in each. */
  readonly epoch: number;
  /** The same for as long as no message comes, goes or changes its state. */
  readonly mark: string;
  /**
   * Null if `unlessMark` still holds. Fragments and subscriptions whose counts are all 0 are left out, and a fragment
   * that is set aside has null.
   */
  readonly fragments: ReadonlyArray<readonly [entityId: string, stats: FragmentStats | null]> | null;
}
