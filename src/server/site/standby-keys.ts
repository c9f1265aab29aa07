import type { KeyDirectory } from "../../auth/authenticator.ts";
import { DEFAULT_NAMESPACE, type NamespaceDefinition, nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import type { SqlDatabase } from "../../store/sql/database.ts";
import { SqlDefinitionReader } from "../../store/sql/definition-reader.ts";

/** The default namespace as a standby has it. Only its root key opens status and metrics, so no other is needed. */
export class StandbyKeys implements KeyDirectory {
  private namespace: NamespaceDefinition | null = null;

  /** What was known stands if the standby is down, or has no unit in it yet. */
  async refresh(database: SqlDatabase): Promise<void> {
    this.namespace = await new SqlDefinitionReader(database)
      .findNamespace(DEFAULT_NAMESPACE)
      .catch(() => this.namespace);
  }

  findNamespace(nameOrAlias: string): NamespaceDefinition | null {
    const names = [DEFAULT_NAMESPACE, ...(this.namespace?.aliases ?? [])];
    return names.includes(nameKey(nameOrAlias)) ? this.namespace : null;
  }

  defaultNamespace(): NamespaceDefinition {
    if (this.namespace === null) throw new RefusalError("serverBusy", "The standby has no keys to check against yet.");
    return this.namespace;
  }

  async findEntity(): Promise<null> {
    return null;
  }

  cachedEntity(): null {
    return null;
  }
}
