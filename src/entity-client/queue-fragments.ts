import type { FragmentAddress, LockRef, SessionLock, Source, StoredMessage } from "../model/commands.ts";
import type { Located } from "../model/partitioning.ts";
import { type CommandBatcher, RELEASE } from "./command-batcher.ts";
import type { Fragments } from "./fragments.ts";
import { lockRefOf } from "./lock-token.ts";
import type { Throttle } from "./throttle.ts";

const ignore = (): void => {};

/**
 * Where messages wait: one queue, subscription or dead-letter queue, in all its fragments. Nobody waits for a release
 * to be answered, because a lock that could not be released runs out by itself.
 */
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
    this.batcher.submit(entity, { kind: "settle", entity, source: this.source, locks, outcome: RELEASE }, ignore);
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
    this.batcher.submit(entity, { kind: "releaseSession", entity, source: this.source, session }, ignore);
  }
}
