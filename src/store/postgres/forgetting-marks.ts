import { type Fence, type Scope, type ScopeWrites, scopeNameOf } from "../messaging-store.ts";

const BEFORE_ANY_MS = Number.MIN_SAFE_INTEGER;

/**
 * Where each scope of a container goes on forgetting message ids. An index keeps its deleted entries until a vacuum, so
 * commits that each began at the oldest would grow ever longer. The marks hold only while nobody else writes.
 */
export class ForgettingMarks {
  /** No id of the scope was seen earlier. */
  private readonly marksMs = new Map<string, number>();

  constructor(private readonly fence: Fence) {}

  holdUnder({ owner, epoch }: Fence): boolean {
    return owner === this.fence.owner && epoch === this.fence.epoch;
  }

  of(scope: Scope): number {
    return this.marksMs.get(scopeNameOf(scope)) ?? BEFORE_ANY_MS;
  }

  /** `reachedMs` has a time for each of the scopes that forgot, in their order. */
  committed(writes: readonly ScopeWrites[], reachedMs: readonly number[]): void {
    let place = 0;
    for (const scope of writes) {
      if (scope.forgetIdsBeforeMs !== null) this.marksMs.set(scopeNameOf(scope), reachedMs[place++] ?? BEFORE_ANY_MS);
      if (scope.drop || scope.rememberIds.length > 0) this.keepTrue(scope);
    }
  }

  private keepTrue(scope: ScopeWrites): void {
    const markMs = this.of(scope);
    if (scope.drop || scope.rememberIds.some(([, seenAtMs]) => seenAtMs < markMs))
      this.marksMs.delete(scopeNameOf(scope));
  }
}
