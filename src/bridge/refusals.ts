/** What a server's refusal means for the bridge. */

import { LOST, PeerRefusal } from "../amqp/client/refusal.ts";
import { Condition } from "../amqp/errors.ts";

export const BUSY = "com.microsoft:server-busy";
export const DISABLED = "com.microsoft:entity-disabled";
export const TIMEOUT = "com.microsoft:timeout";
export const SESSION_IS_HELD = "com.microsoft:session-cannot-be-locked";
export const MESSAGE_NOT_FOUND = "com.microsoft:message-not-found";

/** After these it is not known whether the work was done. */
const INTERRUPTIONS: readonly string[] = [
  LOST,
  TIMEOUT,
  Condition.internalError,
  Condition.connectionForced,
  Condition.detachForced,
  "com.microsoft:operation-cancelled",
  "com.microsoft:message-lock-lost",
  "com.microsoft:session-lock-lost",
];

const FAULTS_OF_A_MESSAGE: readonly string[] = [
  Condition.messageSizeExceeded,
  Condition.notAllowed,
  "com.microsoft:argument-error",
  "com.microsoft:argument-out-of-range",
];

export function isRefusal(error: unknown, ...conditions: readonly string[]): error is PeerRefusal {
  return error instanceof PeerRefusal && conditions.includes(error.condition);
}

export function isInterruption(error: unknown): error is PeerRefusal {
  return isRefusal(error, ...INTERRUPTIONS);
}

/** Azure words this in several ways, so no whole sentence is matched. */
export function saysThrottled({ message }: Error): boolean {
  return /being throttled/i.test(message);
}

/** Other messages may still be taken. */
export function isFaultOfAMessage(error: unknown): error is PeerRefusal {
  return isRefusal(error, ...FAULTS_OF_A_MESSAGE);
}
