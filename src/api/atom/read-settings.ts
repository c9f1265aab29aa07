import type { Randomness } from "../../base/runtime.ts";
import type { AuthorizationRule, Right } from "../../model/authorization-rule.ts";
import { completeRule, findAuthorizationRule, includesRight } from "../../model/keys.ts";
import { LIMITS } from "../../model/limits.ts";
import { type AnySettings, rowsOf, SETTING_ROWS, type SendSettings } from "../../model/setting-table.ts";
import type { Setting, SettingHolder } from "../../model/setting-types.ts";
import { BOOLEAN, DURATION, INTEGER, readScalar, type XmlElement } from "../../text/xml-reader.ts";

type TextReader = (name: string, text: string) => unknown;

const word: TextReader = (_, text) => text.trim();

/** Keys are read apart, since those that are left out depend on the entity's present ones. */
const READERS: Readonly<Record<Setting["type"], TextReader | null>> = {
  boolean: (name, text) => readScalar(BOOLEAN, name, text),
  count: (name, text) => Number(readScalar(INTEGER, name, text)),
  duration: (name, text) => readScalar(DURATION, name, text),
  choice: word,
  text: (_, text) => text,
  entityName: word,
  backoff: null,
  retention: null,
  keys: null,
};

/** Azure's largest size for one partition in the Standard tier. */
const LARGEST_STANDARD_MEGABYTES = 5120;

/** What a description asks for. The catalog judges the values; `checkElements` judges the other elements. */
export function readSettings(description: XmlElement): Partial<AnySettings> {
  const asked: Record<string, unknown> = {};
  for (const { key, name, type, isLeftOutOfXml, isReadOnly } of SETTING_ROWS) {
    const read = READERS[type];
    if (read === null || isLeftOutOfXml || isReadOnly) continue;
    const child = description.children(name).find((each) => !each.isBlank);
    if (child !== undefined) asked[key] = read(name, child.text);
  }
  return asked;
}

/** An update replaces every setting but those of which its client knows nothing. */
export function settingsToKeep(
  holder: SettingHolder,
  current: Partial<AnySettings>,
  apiVersion: string,
): Partial<AnySettings> {
  const unknown = rowsOf(holder).filter(({ isOwn, since = "" }) => isOwn || apiVersion < since);
  return Object.fromEntries(unknown.map(({ key }) => [key, current[key]]));
}

/** The .NET SDK cannot read a description that names a right which Azure lacks, or a rule with no right. */
export function asAzureRules(rules: readonly AuthorizationRule[]): AuthorizationRule[] {
  return rules
    .map((rule) => ({ ...rule, rights: rule.rights.filter((right) => right !== "View") }))
    .filter(({ rights }) => rights.length > 0);
}

/**
 * A key that is left out stays as it is, or for a new rule is random. What `asAzureRules` hid from the client stays
 * too, so that an update of something else does not take it away.
 */
export function readAuthorizationRules(
  description: XmlElement,
  current: readonly AuthorizationRule[],
  random: Randomness,
): AuthorizationRule[] {
  const shown = asAzureRules(current);
  const isShown = (keyName: string): boolean => findAuthorizationRule(shown, keyName) !== null;
  const named = (description.child("AuthorizationRules")?.children() ?? []).map((rule) => {
    const keyName = rule.word("KeyName") ?? "";
    const before = findAuthorizationRule(current, keyName);
    const rights = (rule.child("Rights")?.children() ?? []).map((right) => right.text.trim() as Right);
    if (isShown(keyName) && before?.rights.includes("View") && !includesRight(rights, "View")) rights.push("View");
    const asked = {
      keyName,
      primaryKey: rule.word("PrimaryKey"),
      secondaryKey: rule.word("SecondaryKey"),
      rights,
    };
    return { ...completeRule(asked, before, random), keyName };
  });
  return [...named, ...current.filter(({ keyName }) => !isShown(keyName) && !findAuthorizationRule(named, keyName))];
}

/** A partitioned entity reports the size of all its fragments together. */
export function reportedSize({ maxSizeInMegabytes, enablePartitioning }: SendSettings): number {
  return maxSizeInMegabytes * (enablePartitioning ? LIMITS.fragmentsPerPartitionedEntity : 1);
}

/** An update sends back the size that it read, or a new one, which may be of one fragment or of all. */
export function fragmentSize(askedMegabytes: number | undefined, current: SendSettings): number | undefined {
  if (askedMegabytes === undefined || !current.enablePartitioning) return askedMegabytes;
  const each = askedMegabytes / LIMITS.fragmentsPerPartitionedEntity;
  const isTotal = each === current.maxSizeInMegabytes || askedMegabytes > LARGEST_STANDARD_MEGABYTES;
  return isTotal && Number.isInteger(each) ? each : askedMegabytes;
}
