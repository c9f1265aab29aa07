import type { Clock, Timer } from "../../base/runtime.ts";
import type { BrokerChannel, Push } from "../../model/broker-port.ts";
import type { Demand, DemandListener, DemandTarget } from "../../model/router.ts";
import { pushBytes } from "./payload.ts";
import { UnstoredLocks } from "./unstored-locks.ts";

const BYTE_WINDOW = 4 * 1024 * 1024;
/** The JavaScript SDK closes a link whose drain takes 200 ms. */
export const DRAIN_WAIT_MS = 120;

/** What a demand needs of its container's route. */
export interface DemandRoute {
  readonly container: number;
  /** Null while the container has no owner. */
  readonly channel: BrokerChannel | null;
  /** Gives the demand an id on the present channel. */
  register(demand: StandingDemand): number;
  /** With `mayBePushedTo`, messages can still be on their way. */
  forget(demand: StandingDemand, mayBePushedTo: boolean): void;
}

interface Drain {
  done: (() => void) | null;
  readonly timer: Timer;
}

/** A receiver's credit, kept so that it can be stated again to each new owner. */
export class StandingDemand implements Demand {
  /** Null until it is stated to the present owner. */
  id: number | null = null;
  private state: "silent" | "open" | "closed" = "silent";
  /** The limits and totals count under the present id. */
  private messageLimit = 0;
  private byteLimit = 0;
  private highestMessageLimit = 0;
  private messages = 0;
  private bytes = 0;
  private messagesUnderEarlierIds = 0;
  /** Null unless it is for a session's messages. */
  private readonly unstoredLocks: UnstoredLocks | null;
  private keptFrom: number | null = null;
  /** Those that the present owner has yet to answer, even if they were given up on. */
  private drains: Drain[] = [];

  constructor(
    private readonly route: DemandRoute,
    private readonly clock: Clock,
    readonly target: DemandTarget,
    readonly listener: DemandListener,
  ) {
    this.unstoredLocks = typeof target.wants === "string" ? null : new UnstoredLocks();
  }

  setCredit(count: number, keptFrom?: number): void {
    if (this.state === "closed") return;
    this.keptFrom = keptFrom ?? null;
    this.state = "open";
    this.messageLimit = this.messages + count;
    this.byteLimit = this.bytes + BYTE_WINDOW;
    this.tellOwner(false);
  }

  drain(done: () => void): void {
    const asksOwner = this.state === "open" && this.route.channel !== null;
    const drain: Drain = { done, timer: this.clock.after(asksOwner ? DRAIN_WAIT_MS : 0, () => finishDrain(drain)) };
    if (asksOwner) {
      this.drains.push(drain);
      this.tellOwner(true);
    }
    this.messageLimit = this.messages;
  }

  close(): void {
    if (this.state === "closed") return;
    this.state = "closed";
    const { container, channel } = this.route;
    if (this.id !== null) channel?.send({ kind: "closeDemand", container, demandId: this.id });
    this.route.forget(this, this.messages < this.highestMessageLimit);
  }

  /** The owner has changed, and whatever was stated to the last one is gone. */
  restate(): void {
    this.id = null;
    this.drains = [];
    this.messageLimit = Math.max(0, this.messageLimit - this.messages);
    this.byteLimit = Math.max(0, this.byteLimit - this.bytes);
    this.messagesUnderEarlierIds += this.messages;
    this.highestMessageLimit = 0;
    this.messages = 0;
    this.bytes = 0;
    if (this.state === "open") this.tellOwner(false);
  }

  pushed({ messages, storedCount }: Push): void {
    this.messages += messages.length;
    this.bytes += pushBytes(messages);
    const received = this.messagesUnderEarlierIds + this.messages;
    this.unstoredLocks?.add(messages, received - (storedCount ?? received));
    this.listener.messages(messages);
  }

  drained(): void {
    const drain = this.drains.shift();
    if (drain !== undefined) finishDrain(drain);
  }

  private tellOwner(drain: boolean): void {
    const { container, channel } = this.route;
    if (channel === null) return;
    const target = this.id === null ? this.target : null;
    this.id ??= this.route.register(this);
    this.highestMessageLimit = Math.max(this.highestMessageLimit, this.messageLimit);
    channel.send({
      kind: "demand",
      container,
      demandId: this.id,
      target,
      messageLimit: this.messageLimit,
      byteLimit: this.byteLimit,
      drain,
      sessionReceived: this.messagesUnderEarlierIds,
      ...(target !== null && this.unstoredLocks !== null && { sessionLocks: this.unstoredLocks.all() }),
      keptFrom: this.keptFrom,
    });
  }
}

function finishDrain(drain: Drain): void {
  const { done } = drain;
  drain.done = null;
  drain.timer.cancel();
  done?.();
}
