import { isDeepStrictEqual } from "node:util";
import type { Catalog, KeyHolder } from "../catalog/index.ts";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import type { KeyFinding } from "../model/key-declaration.ts";
import { describeAt, type FilePosition } from "./config.ts";

export type Warn = (warning: string) => void;

const PROPERTY = { primaryKey: "PrimaryKey", secondaryKey: "SecondaryKey" };

/** Gives a namespace or an entity the keys of a file, and says whether any changed. It deletes none. */
export async function applyKeys(
  catalog: Catalog,
  holder: KeyHolder,
  rules: readonly AuthorizationRule[],
  place: FilePosition,
  warn: Warn,
): Promise<boolean> {
  let changed = false;
  for (const rule of rules) {
    const { before, after, findings } = await catalog.declaredKeys.apply(holder, rule, "file");
    changed ||= !isDeepStrictEqual(before, after);
    const problems = after === null ? [DELETED] : findings.map(explain);
    for (const problem of problems) warn(describeAt(place, `The key '${rule.keyName}' ${problem}`));
  }
  return changed;
}

const DELETED =
  "is stale: it has been deleted, and is not made again with its old secrets. Remove it, or give it new ones.";

function explain(finding: KeyFinding): string {
  switch (finding.kind) {
    case "retired":
      return `is stale: its ${PROPERTY[finding.slot]} has been retired, and is not used. Give it the current secret or a new one.`;
    case "perhapsRetired":
      return `may be stale: version 1 stored another ${PROPERTY[finding.slot]}, perhaps by rotation, and that one stays. Give it the current secret or a new one.`;
    case "demoted":
      return "is stale: its PrimaryKey is now the secondary secret, and works until that is replaced too.";
    case "outdated":
      return "also has a secret that another version of this file gave it. That one works until it is replaced.";
  }
}
