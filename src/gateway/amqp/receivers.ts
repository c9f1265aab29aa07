import type { OutgoingLink } from "../../amqp/outgoing-link.ts";
import { NO_SESSION } from "./errors.ts";
import type { LastAnswer } from "./last-answer.ts";
import type { ReceivePattern } from "./receive-pattern.ts";

export interface StoppableReceiver {
  readonly link: OutgoingLink;
  readonly holdsSession: boolean;
  /** Null once the lock is lost, which the link may outlast. */
  readonly lockedSessionId: string | null;
  readonly pattern: ReceivePattern;
  readonly lastAnswer: LastAnswer;
  readonly hasLastMessage: boolean;
  /** Once receivers are stopped: takes one more message from the entity, and keeps it back. */
  fetchLastMessage(): void;
  sendLastMessage(): void;
  roomChanged(): void;
}

/** The receivers of one connection, and those of its links that wait for the next free session. */
export class Receivers {
  readonly open = new Set<StoppableReceiver>();
  /** The connection is about to close, so it takes no more messages or sessions. */
  areStopped = false;
  private readonly sessionWaits = new Map<OutgoingLink, () => void>();

  add(receiver: StoppableReceiver): void {
    this.open.add(receiver);
    receiver.link.onClose(() => this.open.delete(receiver));
  }

  /** `stopLooking` is called if receivers are stopped. Call the result when the link has a session. */
  addSessionWait(link: OutgoingLink, stopLooking: () => void): () => void {
    const forget = (): void => void this.sessionWaits.delete(link);
    this.sessionWaits.set(link, stopLooking);
    link.onClose(forget);
    if (this.areStopped) stopLooking();
    return forget;
  }

  stop(): void {
    this.areStopped = true;
    for (const receiver of this.open) receiver.roomChanged();
    for (const stopLooking of this.sessionWaits.values()) stopLooking();
  }

  sendLastAnswers(): void {
    for (const { lastAnswer } of this.open) lastAnswer.send();
  }

  refuseSessionWaits(): void {
    for (const link of this.sessionWaits.keys()) link.close(NO_SESSION);
  }
}
