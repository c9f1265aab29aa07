import { isDeepStrictEqual } from "node:util";
import type { Catalog } from "../catalog/index.ts";
import type { AuthorizationRule, Right } from "../model/authorization-rule.ts";
import { type KeyFinding, secretsOf } from "../model/key-declaration.ts";
import { findAuthorizationRule } from "../model/keys.ts";
import type { AnySettings } from "../model/setting-table.ts";
import { describeAt, type EntityConfig, type FilePosition, type Warn } from "./config.ts";
import type { Plan } from "./plan.ts";

type Keyed = EntityConfig<AnySettings>;

const PROPERTY = { primaryKey: "PrimaryKey", secondaryKey: "SecondaryKey" };

/** A key that a file adds or changes. It holds no secret. */
export interface InstalledKey {
  /** Null for the namespace. */
  readonly entity: string | null;
  readonly name: string;
  readonly rights: readonly Right[];
  readonly outcome: "created" | "updated";
}

/** Those of a file that differ from what is stored. Applying it installs them, but for secrets that were retired. */
export function differingKeys({ config, storedKeys, entities }: Plan): InstalledKey[] {
  const holders = [
    { entity: null, declared: config.authorizationRules, storedKeys },
    ...entities.map(({ config, storedKeys }) => ({ entity: config.name, declared: keysOf(config), storedKeys })),
  ];
  return holders.flatMap(({ entity, declared, storedKeys }) =>
    declared.flatMap((rule) => {
      const stored = findAuthorizationRule(storedKeys, rule.keyName);
      const isSame = hasSecretsOf(stored, rule) && isDeepStrictEqual(new Set(stored?.rights), new Set(rule.rights));
      return isSame ? [] : describe(entity, stored, rule);
    }),
  );
}

export function hasSecretsOf(stored: AuthorizationRule | null, declared: AuthorizationRule): boolean {
  return secretsOf(declared).every((secret) => secretsOf(stored).includes(secret));
}

/** Gives one namespace and its entities the keys of a file, and notes those that it changed. It deletes none. */
export class FileKeys {
  readonly installed: InstalledKey[] = [];

  constructor(
    private readonly catalog: Catalog,
    private readonly namespace: string,
    private readonly warn: Warn,
  ) {}

  /** Says whether any changed. */
  async apply(entity: string | null, rules: readonly AuthorizationRule[], place: FilePosition): Promise<boolean> {
    const { catalog, namespace } = this;
    let changed = false;
    for (const rule of rules) {
      const { before, after, findings } = await catalog.declaredKeys.apply({ namespace, entity }, rule, "file");
      if (after !== null && !isDeepStrictEqual(before, after)) {
        changed = true;
        this.installed.push(describe(entity, before, after));
      }
      const problems = after === null ? [DELETED] : findings.map(explain);
      for (const problem of problems) this.warn(describeAt(place, `The key '${rule.keyName}' ${problem}`));
    }
    return changed;
  }

  /** Has new entities written together with their keys, and gives those for which nothing is left to `apply`. */
  async create(
    entities: readonly Keyed[],
    write: (keysOf: (entity: Keyed) => readonly AuthorizationRule[]) => Promise<unknown>,
  ): Promise<ReadonlySet<Keyed>> {
    const { catalog, namespace } = this;
    const declared = entities.map((each) => ({ holder: { namespace, entity: each.name }, keys: keysOf(each) }));
    const { rules, recordDeclarations } = await catalog.declaredKeys.forNewHolders(declared);
    const given = new Map(entities.flatMap((each, index) => (rules[index] ? [[each, rules[index]] as const] : [])));
    await write((entity) => given.get(entity) ?? []);
    for (const [{ name }, keys] of given) for (const key of keys) this.installed.push(describe(name, null, key));
    await recordDeclarations();
    return new Set(given.keys());
  }
}

function keysOf({ settings }: Keyed): readonly AuthorizationRule[] {
  return settings.authorizationRules ?? [];
}

function describe(entity: string | null, before: AuthorizationRule | null, after: AuthorizationRule): InstalledKey {
  return { entity, name: after.keyName, rights: after.rights, outcome: before === null ? "created" : "updated" };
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
