/** Work on the items of a file, with each refusal traced to its line. */

import { RefusalError } from "../model/errors.ts";
import type { SettingKey } from "../model/setting-table.ts";
import { SettingError } from "../model/settings.ts";
import { ConfigError, type FilePosition, type Named } from "./config.ts";

/** New entities share one write to the gateway store, and their containers' commits overlap. */
export const AT_ONCE = 50;

export type Located = Named & { readonly settingPlaces?: ReadonlyMap<SettingKey, FilePosition> };

export function* batchesOf<Item>(items: readonly Item[]): Generator<readonly Item[]> {
  for (let start = 0; start < items.length; start += AT_ONCE) yield items.slice(start, start + AT_ONCE);
}

/** All are awaited, so that nothing changes after the first refusal has been reported. */
export async function allOf<Value>(work: ReadonlyArray<Promise<Value>>): Promise<Value[]> {
  return (await Promise.allSettled(work)).map((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
}

/** Does a step again if another node got there first, and gives any refusal the line that caused it. */
export async function at<T>(item: Located, step: () => Promise<T>): Promise<T> {
  try {
    return await step().catch((error: unknown) => {
      const raced = error instanceof RefusalError && (error.kind === "entityExists" || error.kind === "entityNotFound");
      return raced ? step() : Promise.reject(error);
    });
  } catch (error) {
    throw error instanceof RefusalError && !(error instanceof ConfigError) ? locate(item, error) : error;
  }
}

function locate(item: Located, error: RefusalError): ConfigError {
  // Nothing is wrong with the file then, and it is worth applying again.
  if (error.kind === "serverBusy" || error.kind === "timeout")
    return new ConfigError(item.place, error.message, error.kind);
  if (!(error instanceof SettingError)) return new ConfigError(item.place, error.message);
  // Without Azure's words, which say the same again for the sake of programs.
  const { message } = new SettingError(error.setting, error.value, error.allowed);
  return new ConfigError(item.settingPlaces?.get(error.setting) ?? item.place, message);
}
