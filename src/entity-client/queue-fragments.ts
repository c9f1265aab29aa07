import type { CommandOf, FragmentAddress, LockRef, SessionLock, Source, StoredMessage } from "../model/commands.ts";
import { LIMITS } from "../model/limits.ts";
import type { Located } from "../model/partitioning.ts";
import { type CommandBatcher, RELEASE } from "./command-batcher.ts";
import type { Fragments } from "./fragments.ts";
import { lockRefOf } from "./lock-token.ts";
import type { Throttle } from "./throttle.ts";

const ignore = (): void => {};
const RELEASE_AGAIN_MS = 1_000;

/** Where messages wait: one queue, subscription or dead-letter queue, in all its fragments. */
export class QueueFragments {
  constructor(
    readonly batcher: CommandBatcher,
    readonly fragments: Fragments,
    readonly source: Source,
  ) {}

  get throttle(): Throttle | null {
    return this.batcher.throttles.of(this.fragments.at(0).namespace);
  }

  /** Gives back messages that no client has seen. Their delivery is not counted. */
  releaseMessages(entity: FragmentAddress, messages: readonly LockRef[]): void {
    const locks = messages.map(lockRefOf);
    this.release({ kind: "settle", entity, source: this.source, locks, outcome: RELEASE }, entity);
  }

  /** Gives back messages that were received and deleted, and that no client has seen. They keep their turn. */
  putBack(messages: readonly Located<StoredMessage>[]): void {
    for (const entity of new Set(messages.map(({ fragment }) => this.fragments.at(fragment)))) {
      const own = messages.filter(({ fragment }) => fragment === entity.fragment);
      this.batcher.submit(entity, { kind: "putBack", entity, source: this.source, messages: own }, ignore);
    }
  }

  releaseSession({ fragment, sessionId, lockNonce }: Located<SessionLock>): void {
    const entity = this.fragments.at(fragment);
    const session = { sessionId, lockNonce };
    this.release({ kind: "releaseSession", entity, source: this.source, session }, entity);
  }

  /** A lock outlives an outage, so its release is tried for as long as any lock lasts. Nobody waits for the answer. */
  private release(command: CommandOf<"settle"> | CommandOf<"releaseSession">, entity: FragmentAddress): void {
    const { steadyClock } = this.batcher.runtime;
    const endMs = steadyClock.nowMs() + LIMITS.longestLockMs;
    const attempt = (): void =>
      this.batcher.submit(entity, command, (result) => {
        const mayPass = !result.ok && (result.error.kind === "serverBusy" || result.error.kind === "timeout");
        if (mayPass && steadyClock.nowMs() < endMs) steadyClock.after(RELEASE_AGAIN_MS, attempt);
      });
    attempt();
  }
}
