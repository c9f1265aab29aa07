import type { Budget } from "./budget.ts";
import type { DeclaredResource } from "./declared-resource.ts";
import { isList, TemplateError } from "./values.ts";

/** One template's resources, by all that it may call them. */
export class ResourceIndex {
  private readonly byKey = new Map<string, DeclaredResource[]>();

  constructor(
    private readonly resources: readonly DeclaredResource[],
    private readonly budget: Budget,
  ) {
    for (const resource of resources) {
      const name = budget.attempt(resource.name);
      const names = name instanceof TemplateError ? [] : [name, name.slice(name.lastIndexOf("/") + 1)];
      const id = name instanceof TemplateError ? name : budget.attempt(() => resource.id());
      const keys = [...resource.origin.aliases, ...names, ...(id instanceof TemplateError ? [] : [id])];
      for (const key of new Set(keys.map(keyOf))) {
        if (!this.byKey.get(key)?.push(resource)) this.byKey.set(key, [resource]);
      }
    }
  }

  find(reference: string): readonly DeclaredResource[] {
    return this.byKey.get(keyOf(reference)) ?? [];
  }

  /** Each comes after its parent and what it depends on, and otherwise where it was written. */
  inOrder(): DeclaredResource[] {
    const ordered = new Set<DeclaredResource>();
    const entered = new Set<DeclaredResource>();
    const finished = new Set<readonly DeclaredResource[]>();
    // No recursion, since each turn of a long loop may depend on the next.
    const path = [
      { resource: null as DeclaredResource | null, waits: this.resources.values() as Iterator<DeclaredResource> },
    ];
    for (let top = path.at(-1); top !== undefined; top = path.at(-1)) {
      this.budget.spend(1);
      const next = top.waits.next();
      if (next.done) {
        path.pop();
        if (top.resource !== null) ordered.add(top.resource);
      } else if (!entered.has(next.value)) {
        entered.add(next.value);
        path.push({ resource: next.value, waits: this.awaitedBy(next.value, ordered, finished) });
      }
    }
    return [...ordered];
  }

  private *awaitedBy(
    resource: DeclaredResource,
    ordered: ReadonlySet<DeclaredResource>,
    finished: Set<readonly DeclaredResource[]>,
  ): Generator<DeclaredResource> {
    const written = this.budget.attempt(() => resource.field("dependsOn"));
    const id = this.budget.attempt(() => resource.id());
    const parentId = typeof id === "string" ? id.split("/").slice(0, -2).join("/") : null;
    for (const reference of [parentId, ...(isList(written) ? written : [])]) {
      this.budget.spend(1);
      this.budget.spendOn(reference);
      const group = typeof reference === "string" ? this.find(reference) : [];
      if (finished.has(group)) continue;
      yield* group;
      if (group.length > 1 && group.every((each) => ordered.has(each))) finished.add(group);
    }
  }
}

/** An id counts from its provider on: `dependsOn` often leaves out the rest. */
function keyOf(reference: string): string {
  return reference.toLowerCase().replace(/^\/.*?\/providers\//, "");
}
