import type { Scope } from "../store/messaging-store.ts";

/**
 * Fragments whose own work has crashed their container, and why. The container loads again without them, so that one
 * entity cannot keep the others down. A restart, or a move to another broker, tries them again.
 */
export class FailedFragments {
  private readonly reasons = new Map<string, string>();

  add({ fragment }: Scope, reason: string): void {
    this.reasons.set(fragment, reason);
  }

  reasonOf({ fragment }: Scope): string | undefined {
    return this.reasons.get(fragment);
  }

  forget({ fragment }: Scope): void {
    this.reasons.delete(fragment);
  }
}
