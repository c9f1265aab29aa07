/**
 * Paths as an operator writes them. `parseAddress` reads the URLs of SDKs, and so drops a query, decodes escapes and
 * skips empty parts. Done to a name, that would reach another entity than the one that was named.
 */

import { RefusalError } from "./errors.ts";
import { checkName, excerpt } from "./names.ts";
import { hasScheme } from "./paths.ts";
import type { SettingHolder } from "./setting-types.ts";

/** Whether it is no URL, and yet holds what would start a URL's query or fragment. */
export function wouldBeCutShort(path: string): boolean {
  return !hasScheme(path) && /[?#]/.test(path);
}

export function checkWrittenPath(path: string): void {
  if (!wouldBeCutShort(path)) return;
  throw new RefusalError("badArgument", `'${excerpt(path)}' is not a valid name: no name holds a ? or a #.`);
}

/** What is created gets exactly the name that was written. */
export function checkNewPath(kind: SettingHolder, path: string): void {
  const [, topic, subscription] = /^(.+?)\/subscriptions\/(.*)$/is.exec(path) ?? [];
  if (topic === undefined || subscription === undefined) {
    checkName(kind, path);
  } else {
    checkName("topic", topic);
    checkName("subscription", subscription);
  }
}
