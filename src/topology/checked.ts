/** What the readers of templates and of Service Bus Explorer's files share. */

import { DEFAULT_NAMESPACE } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { checkName, excerpt, isValidName } from "../model/names.ts";
import { ConfigError, describeAt, type FilePosition, type Warn } from "./config.ts";

/** Gives this place to whatever the work refuses. */
export function checked<Result>(place: FilePosition, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    const isUnplaced = error instanceof RefusalError && !(error instanceof ConfigError);
    throw isUnplaced ? new ConfigError(place, error.message) : error;
  }
}

/** A file's first namespace is the default one, so a name that cannot be its alias is no reason to refuse the file. */
export function namespaceName(name: string, isFirst: boolean, place: FilePosition, warn: Warn): string {
  if (isValidName("namespace", name)) return name;
  if (!isFirst) checked(place, () => checkName("namespace", name));
  const problem = `'${excerpt(name)}' cannot be part of a host name, so this namespace is served as '${DEFAULT_NAMESPACE}'.`;
  warn(describeAt(place, problem));
  return DEFAULT_NAMESPACE;
}
