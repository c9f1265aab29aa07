import type { BrokerChannel } from "../../model/broker-port.ts";
import type { Command, Reply } from "../../model/commands.ts";
import type { Refusal, Result } from "../../model/errors.ts";
import { type Randomness, randomId } from "../../model/runtime.ts";

export type Done = (result: Result<Reply>) => void;

export interface PendingCommand {
  readonly command: Command;
  /** Null once it has been answered. */
  done: Done | null;
  readonly bytes: number;
  readonly submittedAtMs: number;
}

/** Shared by all the streams of a router. */
export interface Backlog {
  commands: number;
  bytes: number;
}

const COMPACTION_THRESHOLD = 1024;

/**
 * One sender's commands to one container. A command gets its number when it is first handed to an owner, so those
 * that never were can be refused without leaving a gap.
 */
export class CommandStream {
  senderId: string;
  private channel: BrokerChannel | null = null;
  private waiting: PendingCommand[] = [];
  /** `handed[head]` has the number `confirmed + 1` and is unanswered. */
  private handed: PendingCommand[] = [];
  private head = 0;
  private confirmed = 0;

  constructor(
    private readonly container: number,
    private readonly random: Randomness,
    private readonly backlog: Backlog,
  ) {
    this.senderId = randomId(random);
  }

  get length(): number {
    return this.waiting.length + this.handed.length - this.head;
  }

  add(pending: PendingCommand): void {
    this.backlog.commands += 1;
    this.backlog.bytes += pending.bytes;
    if (this.channel === null) this.waiting.push(pending);
    else this.transmit(this.handed.push(pending) - 1, pending.command);
  }

  /** Sends all that is unanswered to a new owner, or holds it while there is none. */
  attach(channel: BrokerChannel | null): void {
    this.channel = channel;
    if (channel === null) return;
    this.handed = this.handed.concat(this.waiting);
    this.waiting = [];
    this.resend();
  }

  resend(): void {
    for (let index = this.head; index < this.handed.length; index += 1) {
      const { command, done } = this.handed[index] as PendingCommand;
      // An answered command that wrote nothing may be unknown to a new owner. Its number is filled, harmlessly.
      this.transmit(index, done === null ? { kind: "sync", entity: command.entity } : command);
    }
  }

  /** The container knows nothing of this sender, so it has applied none of the unanswered commands. */
  startAfresh(): void {
    this.senderId = randomId(this.random);
    this.handed = this.handed.slice(this.head).filter((pending) => pending.done !== null);
    this.head = 0;
    this.confirmed = 0;
    this.resend();
  }

  answer(number: number, result: Result<Reply>): void {
    if (number <= this.confirmed) return;
    const pending = this.handed[this.head + number - this.confirmed - 1];
    if (pending === undefined) return;
    const done = this.finish(pending);
    this.confirm();
    done?.(result);
  }

  /** Gives up on the commands that an owner may have seen and that were submitted by the time given. */
  abandonHanded(submittedByMs: number, error: Refusal): void {
    while ((this.handed[this.head]?.submittedAtMs ?? Number.NaN) <= submittedByMs) {
      this.answer(this.confirmed + 1, { ok: false, error });
    }
  }

  /** Refuses the commands that no owner has seen and that were submitted by the time given. */
  refuseWaiting(submittedByMs: number, error: Refusal): void {
    const kept = this.waiting.findIndex((pending) => pending.submittedAtMs > submittedByMs);
    const refused = this.waiting.splice(0, kept === -1 ? this.waiting.length : kept);
    for (const pending of refused) this.finish(pending)?.({ ok: false, error });
  }

  private transmit(index: number, command: Command): void {
    const { container, senderId, confirmed } = this;
    const number = confirmed + 1 + index - this.head;
    this.channel?.send({ kind: "command", container, senderId, number, confirmed, command });
  }

  private finish(pending: PendingCommand): Done | null {
    const { done } = pending;
    if (done === null) return null;
    pending.done = null;
    this.backlog.commands -= 1;
    this.backlog.bytes -= pending.bytes;
    return done;
  }

  private confirm(): void {
    while (this.handed[this.head]?.done === null) {
      this.head += 1;
      this.confirmed += 1;
    }
    const unconfirmed = this.handed.length - this.head;
    // Confirmed entries still hold their message bodies, so they go as soon as the copy is cheap or worth it.
    if (this.head > 0 && (this.head >= unconfirmed || this.head >= COMPACTION_THRESHOLD)) {
      this.handed = this.handed.slice(this.head);
      this.head = 0;
    }
  }
}
