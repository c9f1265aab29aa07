/** Part of the package's public types, which must not need Node's. So this file imports nothing. */

export interface Fault {
  readonly kind: (typeof FAULT_KINDS)[number];
  /** A queue, a topic, or a subscription as `topic/Subscriptions/name`. By default, the whole namespace. */
  readonly entity?: string;
  /** How often it strikes on each gateway. By default once, or with a duration, every time. */
  readonly count?: number;
  /** By the message clock. */
  readonly durationMs?: number;
}

export const FAULT_KINDS = ["serverBusy", "lockLost", "droppedConnection"] as const;
