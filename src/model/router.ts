import type { CommandKind, CommandOf, FragmentRef, ReplyTo, Source, StoredMessage } from "./commands.ts";
import { type Refusal, RefusalError, type Result } from "./errors.ts";

/** What a standing receiver wants from one fragment. */
export interface DemandTarget {
  readonly entity: FragmentRef;
  readonly source: Source;
  /**
   * "messages" is a plain receiver. "freeSessions" is never given messages: it only hears `available` when a session
   * can be accepted, and "arrivals" when a tail has something to read. The last is a receiver that holds a session.
   */
  readonly wants: "messages" | "freeSessions" | "arrivals" | { readonly sessionId: string; readonly lockNonce: number };
  /** Shown to operators as the holder of its locks. */
  readonly holder: string;
}

export interface DemandListener {
  /** Locked, durable and in order. There can be more than the latest credit, if it was lowered: release those. */
  messages(messages: readonly StoredMessage[]): void;
  /** There is something to take and the demand has no credit. Said once after each `setCredit` and each new owner. */
  available(): void;
  /** The entity is gone or disabled, the session lock is lost, or the demand is not allowed. Nothing follows. */
  ended(reason: Refusal): void;
}

/** It outlives changes of owner: the router states it again to each. */
export interface Demand {
  /**
   * Allows `count` more messages than have arrived so far. Each call also allows a few MiB more than have arrived, so
   * call it again after a push, once there is room for more. `keptFrom` is the first of a session's messages that
   * have arrived and that its client has not been given.
   */
  setCredit(count: number, keptFrom?: number): void;
  /**
   * Takes what the credit can get now, then sets the credit to 0. `done` follows the last such message. If the owner
   * is absent or slow it is called anyway, well within the 200 ms that the JavaScript SDK waits.
   */
  drain(done: () => void): void;
  /** Messages still on their way are released uncounted. Those that have arrived stay locked. */
  close(): void;
}

/** Takes commands to whichever broker owns a container. No callback is ever called from within the call that set it. */
export interface Router {
  /**
   * Commands for one fragment act in the order submitted, once each, whatever happens to brokers. `serverBusy` means
   * that it never reached an owner; `timeout`, that the outcome is unknown.
   */
  submit<Kind extends CommandKind>(
    container: number,
    command: CommandOf<Kind>,
    done: (result: Result<ReplyTo<Kind>>) => void,
  ): void;
  /** Starts with no credit, and silent until the first `setCredit`. */
  openDemand(container: number, target: DemandTarget, listener: DemandListener): Demand;
  /** Whether the container has an owner that has been heard from within a lease. */
  isServing(container: number): boolean;
}

/** `submit` as a promise, for all but the hot path. Rejects with a RefusalError. */
export function request<Kind extends CommandKind>(
  router: Router,
  container: number,
  command: CommandOf<Kind>,
): Promise<ReplyTo<Kind>> {
  return new Promise((resolve, reject) => {
    router.submit(container, command, (result) =>
      result.ok ? resolve(result.value) : reject(RefusalError.from(result.error)),
    );
  });
}
