import { isDeepStrictEqual } from "node:util";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { entityNotFound } from "../model/errors.ts";
import {
  type KeyDeclaration,
  type KeyFinding,
  type KeyHistory,
  reconcileKey,
  secretsOf,
} from "../model/key-declaration.ts";
import { completeRule, findAuthorizationRule, looksGenerated, withRule } from "../model/keys.ts";
import { type KeyFact, type KeyHolder, markOf } from "../store/key-history.ts";
import { type CatalogContext, reading, requireNamespace, storedEntity, writing } from "./context.ts";
import type { Entities } from "./entities.ts";
import type { Namespaces } from "./namespaces.ts";
import { CONFLICT } from "./serial.ts";

export interface KeyOutcome {
  readonly before: AuthorizationRule | null;
  readonly after: AuthorizationRule | null;
  readonly findings: readonly KeyFinding[];
}

/** A file says what all of a key's secrets are. `--root-key` says nothing of the secondary. */
export type KeySource = "file" | "flag";

interface HolderKeys {
  readonly holder: KeyHolder;
  readonly keys: readonly KeyDeclaration[];
}

export interface NewKeys {
  /** In the order asked. Null for a holder that has had one of these secrets before: its keys need `apply`. */
  readonly rules: ReadonlyArray<readonly AuthorizationRule[] | null>;
  /** To be called once they are stored. */
  recordDeclarations(): Promise<void>;
}

interface StoredKey {
  readonly rule: AuthorizationRule | null;
  /** False, with the key unchanged, if it is no longer `rule`. */
  replace(next: AuthorizationRule): Promise<boolean>;
}

/** A new store's first two writes make the default namespace and give it its root key. */
const REVISION_OF_FIRST_ROOT_KEY = 2;

/** Keys that come from a file or a flag, as against those that someone sets now and means. */
export class DeclaredKeys {
  constructor(
    private readonly context: CatalogContext,
    private readonly namespaces: Namespaces,
    private readonly entities: Entities,
  ) {}

  /** Safe to run on several nodes at once, and while the key is being replaced. */
  apply(holder: KeyHolder, given: KeyDeclaration, source: KeySource): Promise<KeyOutcome> {
    const { store, changes, runtime, logger } = this.context;
    const declared = withDistinctSecrets(given);
    const mark = (fact: KeyFact, ...secrets: string[]): string => markOf(holder, declared.keyName, fact, ...secrets);
    const declaration = mark("declared", ...secretsOf(declared));

    return changes.run(`$keys/${holder.namespace}/${holder.entity}`, async () => {
      const stored = await this.read(holder, declared.keyName);
      const secrets = [...secretsOf(declared), ...secretsOf(stored.rule)];
      const held = secrets.map((secret) => mark("held", secret));
      const asked = [declaration, ...held, ...secrets.map((secret) => mark("named", secret))];
      const known = await reading(logger, store.definitions.findKeyMarks(asked));
      const isUnexplained = (secret: string): boolean => looksGenerated(secret) && !known.has(mark("held", secret));
      const mayHaveChanged = secretsOf(stored.rule).some(isUnexplained) && (await this.mayHaveChanged(holder));
      const history: KeyHistory = {
        wasHeld: (secret) => known.has(mark("held", secret)),
        mayHideRotation: (secret) => mayHaveChanged && isUnexplained(secret),
        wasNamed: (secret) => source === "file" && known.has(mark("named", secret)),
        isRepeat: known.has(declaration),
      };
      const { rule, findings } = reconcileKey(declared, stored.rule, history, runtime.random);

      if (rule !== null && !isDeepStrictEqual(rule, stored.rule)) {
        if (!(await stored.replace(rule))) return CONFLICT;
      } else if (findings.length > 0) {
        // A secret that another node stored between the two reads would look retired.
        if (!isDeepStrictEqual(stored.rule, (await this.read(holder, declared.keyName)).rule)) return CONFLICT;
      }

      // The store has marked what came and went. These are for secrets of version 1, and for the next declaration.
      const named = source === "file" ? declarationMarks(holder, declared) : [];
      const missing = [...held, ...named].filter((each) => !known.has(each));
      if (missing.length > 0) await writing(logger, store.definitions.addKeyMarks(missing));
      return { before: stored.rule, after: rule, findings };
    });
  }

  /** For a file's entities that are about to be created together, so that their keys need no writes of their own. */
  async forNewHolders(given: readonly HolderKeys[]): Promise<NewKeys> {
    const { store, runtime, logger } = this.context;
    const holders = given.map(({ holder, keys }) => {
      const held = keys.flatMap((key) => secretsOf(key).map((secret) => markOf(holder, key.keyName, "held", secret)));
      return { holder, keys: keys.map(withDistinctSecrets), held };
    });
    const asked = holders.flatMap(({ held }) => held);
    const known = asked.length === 0 ? new Set() : await reading(logger, store.definitions.findKeyMarks(asked));
    const marks: string[] = [];
    const rules = holders.map(({ holder, keys, held }) => {
      if (held.some((mark) => known.has(mark))) return null;
      marks.push(...keys.flatMap((key) => declarationMarks(holder, key)));
      return keys.map((key) => completeRule(key, null, runtime.random));
    });
    const recordDeclarations = async (): Promise<void> => {
      if (marks.length > 0) await writing(logger, store.definitions.addKeyMarks(marks));
    };
    return { rules, recordDeclarations };
  }

  private async mayHaveChanged({ entity }: KeyHolder): Promise<boolean> {
    if (entity !== null) return true;
    const { store, logger } = this.context;
    return (await reading(logger, store.definitions.changedSince(REVISION_OF_FIRST_ROOT_KEY))).namespacesChanged;
  }

  private async read({ namespace, entity }: KeyHolder, keyName: string): Promise<StoredKey> {
    if (entity === null) {
      await reading(this.context.logger, this.context.cache.loadNamespaces());
      const rule = findAuthorizationRule(requireNamespace(this.context, namespace).authorizationRules, keyName);
      return { rule, replace: (next) => this.namespaces.swapAuthorizationRule(namespace, rule, next) };
    }
    const definition = await storedEntity(this.context, namespace, entity);
    if (definition === null) throw entityNotFound(entity);
    const rule = findAuthorizationRule(definition.settings.authorizationRules, keyName);
    const replace = async (next: AuthorizationRule): Promise<boolean> => {
      let isUnchanged = false;
      await this.entities.update(namespace, definition.kind, entity, (current) => {
        const rules = current.authorizationRules;
        isUnchanged = isDeepStrictEqual(findAuthorizationRule(rules, keyName), rule);
        return isUnchanged ? { ...current, authorizationRules: withRule(rules, keyName, next) } : current;
      });
      return isUnchanged;
    };
    return { rule, replace };
  }
}

function withDistinctSecrets(key: KeyDeclaration): KeyDeclaration {
  return key.secondaryKey === key.primaryKey ? { ...key, secondaryKey: undefined } : key;
}

function declarationMarks(holder: KeyHolder, key: KeyDeclaration): string[] {
  const secrets = secretsOf(key);
  const named = secrets.map((secret) => markOf(holder, key.keyName, "named", secret));
  return [markOf(holder, key.keyName, "declared", ...secrets), ...named];
}
