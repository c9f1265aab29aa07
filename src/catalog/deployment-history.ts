import { createHash } from "node:crypto";
import { nameKey } from "../model/definitions.ts";
import { type CatalogContext, reading, writing } from "./context.ts";
import { type GroupName, groupKey } from "./resource-groups.ts";

export interface DeploymentRecord {
  readonly name: string;
  readonly atMs: number;
  /** The namespaces that it changed or read, which decide who may see it. */
  readonly namespaceIds: readonly string[];
  /** As Resource Manager shows them. */
  readonly properties: object;
}

const SECTION = "deployments";
const KEPT_IN_GROUP = 100;
const KEPT_FOR_MS = 30 * 24 * 3_600_000;

/** Tenants that share a group may give their deployments the same name. */
function keyOf(group: GroupName, { name, namespaceIds }: DeploymentRecord): string {
  const tenants = createHash("sha256").update(namespaceIds.toSorted().join()).digest("hex");
  return `${groupKey(group)}/${nameKey(name)}/${tenants}`;
}

/** The oldest of whichever tenants have the most, so that a busy one does not push out the others' outputs. */
function surplusOf(newestFirst: readonly DeploymentRecord[]): DeploymentRecord[] {
  const counts = new Map<string, number>();
  const ranked = newestFirst.map((record) => {
    const tenants = record.namespaceIds.toSorted().join();
    const rank = counts.get(tenants) ?? 0;
    counts.set(tenants, rank + 1);
    return { record, rank };
  });
  return ranked
    .sort((left, right) => left.rank - right.rank)
    .slice(KEPT_IN_GROUP)
    .map(({ record }) => record);
}

/** The latest template deployments of each resource group, so that a later command can read their outputs. */
export class DeploymentHistory {
  constructor(private readonly context: CatalogContext) {}

  /** Newest first. */
  async list(group: GroupName): Promise<DeploymentRecord[]> {
    const { store, logger } = this.context;
    const entries = await reading(logger, store.registry.list(SECTION, `${groupKey(group)}/`));
    return entries
      .map(({ value }): DeploymentRecord => JSON.parse(value))
      .sort((left, right) => right.atMs - left.atMs);
  }

  async add(group: GroupName, record: DeploymentRecord): Promise<void> {
    const { store, logger } = this.context;
    const entry = { key: keyOf(group, record), holder: "", value: JSON.stringify(record) };
    await writing(logger, store.registry.put(SECTION, entry, KEPT_FOR_MS));
    await this.remove(group, surplusOf(await this.list(group)));
  }

  async remove(group: GroupName, records: readonly DeploymentRecord[]): Promise<void> {
    const { store, logger } = this.context;
    for (const record of records) await writing(logger, store.registry.remove(SECTION, keyOf(group, record)));
  }
}
