import { type Randomness, randomId } from "../../base/runtime.ts";
import { type BrokerChannel, FORMAT } from "../../model/broker-port.ts";
import type { Command, Reply } from "../../model/commands.ts";
import type { Refusal, Result } from "../../model/errors.ts";
import type { Backlog } from "./backlog.ts";
import { isLarge, LargeCommandQueues } from "./large-command-queues.ts";
import type { Done, PendingCommand } from "./pending-command.ts";

const COMPACTION_THRESHOLD = 1024;

/**
 * One sender's commands to one container. A command gets its number when it is first handed to an owner, so those
 * that never were can be refused without leaving a gap.
 */
export class CommandStream {
  senderId: string;
  private channel: BrokerChannel | null = null;
  /** Of the owner. */
  private format = FORMAT;
  private waiting: PendingCommand[] = [];
  /** Empty while there is no owner. */
  private largeCommands = new LargeCommandQueues();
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
    return this.waiting.length + this.largeCommands.size + this.handed.length - this.head;
  }

  add(pending: PendingCommand): void {
    this.backlog.count(this.container, pending, 1);
    this.hand(pending);
  }

  /** Sends all that is unanswered to a new owner, or holds it while there is none. */
  attach(channel: BrokerChannel | null, format = FORMAT): void {
    this.channel = channel;
    this.format = format;
    this.resend();
  }

  resend(): void {
    const unnumbered = this.waiting.concat(this.largeCommands.takeAll().filter(({ number }) => number === null));
    this.waiting = [];
    // Bytes that are still leaving for the last owner must not count as having reached this one.
    this.largeCommands = new LargeCommandQueues();
    if (this.channel !== null) for (const pending of this.handed.slice(this.head)) this.handAgain(pending);
    for (const pending of unnumbered) this.hand(pending);
  }

  /** The container knows nothing of this sender, so it has applied none of the unanswered commands. */
  startAfresh(): void {
    this.senderId = randomId(this.random);
    this.handed = this.handed.slice(this.head).filter((pending) => pending.done !== null);
    for (const [index, pending] of this.handed.entries()) pending.number = index + 1;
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

  /** Gives up on the large commands that were submitted by the time given and whose bytes are still on their way. */
  abandonLarge(submittedByMs: number, ifNeverHanded: Refusal, otherwise: Refusal): void {
    for (const large of this.largeCommands.leadersBy(submittedByMs)) {
      for (const follower of this.largeCommands.close(large) ?? []) this.hand(follower);
      if (large.number === null) this.finish(large)?.({ ok: false, error: ifNeverHanded });
      else this.answer(large.number, { ok: false, error: otherwise });
    }
  }

  /** A broker of format 1 takes numbers only in order, so a large command holds up all that follow it. */
  private handAgain(pending: PendingCommand): void {
    const { container, senderId, confirmed } = this;
    if (this.format === 1 || pending.done === null) this.transmit(pending);
    else if (!this.hand(pending)) {
      this.channel?.send({ kind: "withheld", container, senderId, number: pending.number as number, confirmed });
    }
  }

  /** Says whether it has left. */
  private hand(pending: PendingCommand): boolean {
    const { channel, largeCommands } = this;
    if (channel === null) {
      this.waiting.push(pending);
      return false;
    }
    // A settlement that waited could lose its lock, or be overtaken by the next demand.
    const mayWait = pending.command.kind !== "settle";
    if (mayWait && largeCommands.join(pending)) return false;
    if (!mayWait || !isLarge(pending) || channel.sendAhead === undefined) {
      this.transmit(pending);
      return true;
    }
    largeCommands.open(pending);
    channel.sendAhead(pending.command, () => {
      const followers = largeCommands.close(pending);
      if (followers === null) return;
      this.transmit(pending);
      for (const follower of followers) this.hand(follower);
    });
    return false;
  }

  private transmit(pending: PendingCommand): void {
    const { container, senderId, confirmed } = this;
    pending.number ??= confirmed + this.handed.push(pending) - this.head;
    const { number } = pending;
    if (number > confirmed)
      this.channel?.send({ kind: "command", container, senderId, number, confirmed, command: this.toSend(pending) });
  }

  /**
   * An answered command that wrote nothing may be unknown to a new owner, so its number is filled, harmlessly. So is that
   * of a check which format 1 lacks: the transaction's commit makes it anyway.
   */
  private toSend({ command, done }: PendingCommand): Command {
    const isFiller = done === null || (this.format === 1 && command.kind === "checkSteps");
    return isFiller ? { kind: "sync", entity: command.entity } : command;
  }

  private finish(pending: PendingCommand): Done | null {
    const { done } = pending;
    if (done === null) return null;
    pending.done = null;
    this.backlog.count(this.container, pending, -1);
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
