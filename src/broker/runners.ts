import { type FragmentRef, fragmentKey } from "../model/commands.ts";
import type { Container } from "./container.ts";
import { Runner } from "./runner.ts";
import { catchUpTask } from "./tasks.ts";

/** The fragments of one container. */
export class Runners {
  /** By entity id, then by fragment number. */
  private readonly byEntity = new Map<string, Map<number, Runner>>();
  private readonly reportedUnknown = new Set<string>();

  constructor(private readonly container: Container) {}

  of({ namespace, entityId, fragment }: Omit<FragmentRef, "version">): Runner {
    const known = this.byEntity.get(entityId)?.get(fragment);
    if (known !== undefined) return known;
    const runner = new Runner(
      this.container,
      { namespace, fragment: fragmentKey({ entityId, fragment }) },
      entityId,
      fragment,
    );
    this.byEntity.set(entityId, (this.byEntity.get(entityId) ?? new Map<number, Runner>()).set(fragment, runner));
    return runner;
  }

  forget({ entityId, number }: Runner): void {
    const fragments = this.byEntity.get(entityId);
    fragments?.delete(number);
    if (fragments?.size === 0) this.byEntity.delete(entityId);
  }

  *all(): Generator<Runner> {
    for (const fragments of this.byEntity.values()) yield* fragments.values();
  }

  census(): { readonly entities: number; readonly waitingMessages: number } {
    let entities = 0;
    let waitingMessages = 0;
    for (const { fragment } of this.all()) {
      if (fragment === null || fragment.deleted) continue;
      entities++;
      for (const queue of fragment.queues()) waitingMessages += queue.lanes.main.members.size;
    }
    return { entities, waitingMessages };
  }

  /** Catches up on changes that nobody told us of, such as a deletion while the container had no owner. */
  reconcile(): void {
    const { container } = this;
    const { directory, logger } = container.services;
    const loaded = [...this.all()].filter(({ fragment }) => fragment !== null && !fragment.deleted);
    if (loaded.length === 0) return;
    directory.fragmentsIn(container.id).then(
      (refs) => container.act(() => this.compare(loaded, refs)),
      (err: unknown) => logger.debug({ err, container: container.id }, "Definitions could not be checked"),
    );
  }

  private compare(loaded: readonly Runner[], refs: readonly FragmentRef[]): void {
    const versions = new Map(refs.map((ref) => [fragmentKey(ref), ref.version]));
    for (const runner of loaded) {
      const { scope } = runner;
      const version = versions.get(scope.fragment);
      if (version !== undefined) {
        if (version > runner.version) runner.submit(catchUpTask(version));
      } else if (!this.reportedUnknown.has(scope.fragment)) {
        this.reportedUnknown.add(scope.fragment);
        this.container.services.logger.warn(
          { ...scope, entity: runner.fragment?.definition.name, store: this.container.store.name },
          "An entity has data but neither a definition nor a tombstone in the gateway store. Its data is kept",
        );
      }
    }
  }
}
