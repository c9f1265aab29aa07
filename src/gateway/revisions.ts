/** A revision stands for all that is stored of one entity, rule or key, so that a write can be made to depend on it. */

import { createHash } from "node:crypto";
import { NO_REVISION } from "../api/route-table.ts";
import { RefusalError } from "../model/errors.ts";

export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 20);
}

/** A topic's `version` is left out, because it also counts changes to subscriptions and rules. */
export function revisionOf(definition: object): string {
  return digest(JSON.stringify({ ...definition, version: undefined }));
}

/**
 * For the catalog to call on the very thing that a change would replace, or on null if there is none. `subject` starts
 * the refusal: "The key 'web'".
 */
export function revisionCheck(expected: string | undefined, subject: string): (current: object | null) => void {
  return (current) => {
    if (expected === undefined || expected === (current === null ? NO_REVISION : revisionOf(current))) return;
    const change = current === null ? "has been deleted" : "has been changed";
    const fault = expected === NO_REVISION ? "already exists" : `${change} since it was read`;
    throw new RefusalError("preconditionFailed", `${subject} ${fault}, so nothing was done.`);
  };
}
