import { asInteger, long, stringMap, uint } from "../amqp/codec/values.ts";
import { Condition } from "../amqp/errors.ts";
import { forResending } from "../message/resending.ts";
import { MOST_BRIDGED_MESSAGES, OPEN_BRIDGE, PUT_BRIDGED } from "../model/bridging.ts";
import type { Carried } from "./carried.ts";
import type { Entity } from "./entities.ts";
import { isRefusal } from "./refusals.ts";
import type { RemoteQueue } from "./remote-queue.ts";
import type { SignedIn } from "./remote-server.ts";
import type { Members } from "./requests.ts";
import { batchesOf, type Lane, type Target } from "./target.ts";

/** Programs keep the numbers of what they have deferred or scheduled, and need a way to the new ones. */
export const FORMER_NUMBER = "x-opt-former-sequence-number";

const MOST_BATCH_BYTES = 1024 * 1024;

/** The paths that each connection has opened. */
const opened = new WeakMap<SignedIn, Set<string>>();

/** A target that has Busway's own operations. To ask again after any failure doubles nothing. */
export class BuswayTarget implements Target {
  readonly keepsReceipts = true;

  private constructor(private readonly queue: RemoteQueue) {}

  /** Null if the server is no Busway, or is of version 1 in whole or in part. Nothing of Busway's is asked of Azure. */
  static async open(queue: RemoteQueue): Promise<BuswayTarget | null> {
    const target = new BuswayTarget(queue);
    try {
      return (await queue.server.backoff.whileInterrupted(() => target.openOnce())) ? target : null;
    } catch (error) {
      if (isRefusal(error, Condition.notImplemented)) return null;
      throw error;
    }
  }

  lanesOf(messages: readonly Carried[]): Lane[] {
    return [batchesOf(messages, MOST_BRIDGED_MESSAGES, MOST_BATCH_BYTES)];
  }

  put(batch: readonly Carried[]): Promise<number> {
    return this.request(() => ({ messages: batch.map((each) => stringMap(membersOf(each))) }));
  }

  /**
   * Those that fell due in `origin`, this entity's counterpart, after they had been copied to here. None is stored. The
   * answer is only a count, so a mixed batch is halved.
   */
  async findCopies(forwarded: readonly Carried[], origin: Entity): Promise<Carried[]> {
    const messages = forwarded.map((each) =>
      stringMap({ ...membersOf(each), "schedule-key": each.scheduleKeyIn(origin), "forwarded-to": each.entityKey }),
    );
    const unknownCount = await this.request(() => ({ messages }));
    if (unknownCount === 0) return [...forwarded];
    if (unknownCount === forwarded.length) return [];
    const half = forwarded.length >> 1;
    return [
      ...(await this.findCopies(forwarded.slice(0, half), origin)),
      ...(await this.findCopies(forwarded.slice(half), origin)),
    ];
  }

  async confirm(receipts: readonly string[], witness: string | null = null): Promise<void> {
    for (let start = 0; start < receipts.length; start += MOST_BRIDGED_MESSAGES)
      await this.request(() => ({ confirmed: receipts.slice(start, start + MOST_BRIDGED_MESSAGES), witness }));
  }

  async recall(receipts: readonly string[], witness: string): Promise<void> {
    await this.request(() => ({ recalled: [...receipts], witness }));
  }

  /** Its links are the queue's. */
  async close(): Promise<void> {}

  /** The members are made for each attempt, since time to live runs on. */
  private request(members: () => Members): Promise<number> {
    return this.queue.server.backoff.whileInterrupted(async () => {
      await this.openOnce();
      return (
        asInteger(
          (await this.queue.request(PUT_BRIDGED, { messages: [], confirmed: [], ...members() })).get("stored"),
        ) ?? 0
      );
    });
  }

  private async openOnce(): Promise<boolean> {
    const { queue } = this;
    const signedIn = await queue.server.signIn();
    if (signedIn.product !== "Busway") return false;
    if (!opened.get(signedIn)?.has(queue.path)) await queue.request(OPEN_BRIDGE, {});
    opened.set(signedIn, (opened.get(signedIn) ?? new Set<string>()).add(queue.path));
    return true;
  }
}

function membersOf(carried: Carried): Members {
  const { message, subQueue, receipt, scheduleKey } = carried;
  const nowMs = Date.now();
  const annotations: Members = message.state === "active" ? {} : { [FORMER_NUMBER]: long(message.sequenceNumber) };
  return {
    message: forResending(message.bytes, { nowMs, timeToLiveMs: carried.timeLeftMs(nowMs), annotations }),
    receipt,
    "schedule-key": scheduleKey,
    "sub-queue": subQueue,
    state: message.state,
    "delivery-count": uint(message.deliveryCount),
    "dead-letter-source": message.deadLetterSource ?? null,
  };
}
