/** Tells the links of an entity that its definition has changed, at no cost to those of other entities. */
export class EntityWatchers {
  private readonly byEntityId = new Map<string, Set<(isDeleted: boolean) => void>>();

  /** Returns a function that stops the calls. */
  watch(entityId: string, watcher: (isDeleted: boolean) => void): () => void {
    const watchers = this.byEntityId.get(entityId) ?? new Set();
    this.byEntityId.set(entityId, watchers.add(watcher));
    return (): void => {
      watchers.delete(watcher);
      if (watchers.size === 0) this.byEntityId.delete(entityId);
    };
  }

  notify(entityId: string, isDeleted: boolean): void {
    for (const watcher of this.byEntityId.get(entityId) ?? []) watcher(isDeleted);
  }
}
