import { DamagedStoreError } from "./messaging-store.ts";

/** A store cannot be used as it was given: locked, too new, or another unit's. Trying again will not help. */
export class StoreSetupError extends Error {
  override readonly name = "StoreSetupError";
}

/** A node was given a database that its unit no longer uses. */
export class RemovedStoreError extends StoreSetupError {}

/** Among the reasons why a store is unavailable, if one of its hosts is a standby. */
export const READ_ONLY = "the server is read-only";

/** A label names a store in a sentence, such as "messaging store 'east'". */
export function damaged(label: string, finding: string): DamagedStoreError {
  return new DamagedStoreError(`The ${label} is damaged: ${finding}. Restore it from a backup.`);
}

export function messageOf(error: unknown): string {
  // A refused connection to a name with several addresses has its text only in the inner errors.
  if (error instanceof AggregateError && error.errors.length > 0) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
