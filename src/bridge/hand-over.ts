import type { Received } from "../message/resending.ts";
import { MOST_BRIDGED_MESSAGES } from "../model/bridging.ts";
import type { SubQueue } from "../model/commands.ts";
import { FOREVER_MS } from "../model/limits.ts";
import type { Backoff } from "./backoff.ts";
import { FORMER_NUMBER } from "./busway-target.ts";
import { Carried } from "./carried.ts";
import type { DeliveryLimit } from "./delivery-limit.ts";
import type { Entity } from "./entities.ts";
import type { FallenDue } from "./fallen-due.ts";
import type { Locks } from "./locks.ts";
import { isFaultOfAMessage } from "./refusals.ts";
import { sideBySide } from "./side-by-side.ts";
import type { Tally } from "./tally.ts";
import type { Target } from "./target.ts";

const LANES_AT_ONCE = 16;
const FIRST_BATCH = 16;
/** Each is held locked while the others go by, so their number is bounded. */
const MOST_REFUSED = 100;

export interface Ends {
  readonly from: Entity;
  readonly to: Entity;
  readonly target: Target;
  readonly backoffs: readonly Backoff[];
  readonly tally: Tally;
  readonly deliveryLimit: DeliveryLimit;
  /** Null for a plain target. */
  readonly fallenDue: FallenDue | null;
}

/** Gives one entity's messages to the target, and only then lets the source forget them. */
export class HandOver {
  /** How many to take next. It halves when a server is busy, and grows while none is. */
  batchSize = FIRST_BATCH;
  private readonly refusedReceipts = new Set<string>();
  private readonly haltedSessions = new Set<string | null>();
  private busyCount = 0;

  constructor(readonly ends: Ends) {}

  carry(message: Received, subQueue: SubQueue): Carried {
    return new Carried(message, subQueue, this.ends.from);
  }

  /** The target has refused it, or one before it in its session. */
  mustStay(carried: Carried): boolean {
    if (this.refusedReceipts.size === 0) return false;
    const isHalted = this.isInOrder(carried) && this.haltedSessions.has(carried.message.sessionId);
    return isHalted || this.refusedReceipts.has(carried.receipt);
  }

  /** Says whether all have gone. The others are still held. */
  async move(messages: readonly Received[], subQueue: SubQueue, locks: Locks): Promise<boolean> {
    const { target, tally, fallenDue } = this.ends;
    let movedCount = 0;
    const complete = async (batch: readonly Carried[]): Promise<void> => {
      const completed = new Set(await locks.complete(batch.map(({ message }) => message)));
      movedCount += batch.length;
      if (!target.keepsReceipts) tally.mayBeDoubled += batch.length - completed.size;
      else await target.confirm(batch.filter(({ message }) => completed.has(message)).map(({ receipt }) => receipt));
    };
    const carried = messages.map((message) => this.carry(message, subQueue));
    const copied = (await fallenDue?.findCopiedUpstream(carried)) ?? new Set<Carried>();
    if (copied.size > 0) {
      this.count([...copied], 0);
      await complete([...copied]);
    }
    await this.copy(
      carried.filter((each) => !copied.has(each)),
      complete,
    );
    return movedCount === messages.length;
  }

  /** Calls `taken` with each batch that the target has. A message that it refuses holds up only its own session. */
  async copy(messages: readonly Carried[], taken: (batch: readonly Carried[]) => Promise<void>): Promise<void> {
    const { target } = this.ends;
    const put = async (offered: readonly Carried[]): Promise<void> => {
      const batch = offered.filter((each) => !this.mustStay(each));
      const [first] = batch;
      if (first === undefined) return;
      const stored = await target
        .put(batch)
        .catch((error: unknown) => (isFaultOfAMessage(error) ? error : Promise.reject(error)));
      if (typeof stored === "number") {
        this.count(batch, stored);
        await taken(batch);
      } else if (batch.length === 1) {
        this.refuse(first, stored.message);
      } else {
        await put(batch.slice(0, batch.length >> 1));
        await put(batch.slice(batch.length >> 1));
      }
    };
    await sideBySide(target.lanesOf(messages), LANES_AT_ONCE, async (lane) => {
      for (const batch of lane) await put(batch);
    });
    this.adjustBatchSize();
  }

  private isInOrder({ kind }: Carried): boolean {
    return kind === "active" && this.ends.from.settings.requiresSession === true;
  }

  private refuse(carried: Carried, reason: string): void {
    const { messageId, sequenceNumber, sessionId } = carried.message;
    const rest = this.isInOrder(carried) ? `, and so does the rest of the session '${sessionId}'` : "";
    this.refusedReceipts.add(carried.receipt);
    if (this.isInOrder(carried)) this.haltedSessions.add(sessionId);
    this.ends.tally.left(
      `The target refuses message ${sequenceNumber} ('${messageId}'), so it stays${rest}. ${reason}`,
    );
    if (this.refusedReceipts.size >= MOST_REFUSED) throw new Error(`The target has refused ${MOST_REFUSED} messages.`);
  }

  private count(batch: readonly Carried[], stored: number): void {
    const { tally } = this.ends;
    const nowMs = Date.now();
    tally.alreadyThere += batch.length - stored;
    for (const each of batch) {
      tally.moved[each.kind]++;
      for (const change of this.changesTo(each, nowMs)) tally.changed(change);
    }
  }

  private *changesTo(carried: Carried, nowMs: number): Generator<string> {
    const { to, target } = this.ends;
    const { kind, message } = carried;
    const ages = kind !== "deadLetters" || !target.keepsReceipts;
    if (ages && (carried.timeLeftMs(nowMs) ?? FOREVER_MS) > to.timeToLiveMs && to.timeToLiveMs < FOREVER_MS)
      yield "Some messages will expire sooner, because the target's default time to live is shorter than they had left.";
    if (kind === "scheduled" || (kind === "deferred" && target.keepsReceipts)) {
      const former = target.keepsReceipts ? ` The annotation ${FORMER_NUMBER} has the old one.` : "";
      yield `Each ${kind} message has a new sequence number.${former}`;
    }
    if (target.keepsReceipts) return;
    if (kind === "deferred") yield "Deferred messages arrive as active ones.";
    if (kind === "deadLetters") yield "Dead letters arrive as active messages, with their whole time to live.";
    if (message.deliveryCount > 0) yield "Delivery counts start again.";
  }

  private adjustBatchSize(): void {
    const busyCount = this.ends.backoffs.reduce((sum, { busyCount }) => sum + busyCount, 0);
    const growth = busyCount > this.busyCount ? 0.5 : busyCount > 0 ? 1.1 : 2;
    this.batchSize = Math.min(MOST_BRIDGED_MESSAGES, Math.ceil(this.batchSize * growth));
    this.busyCount = busyCount;
  }
}
