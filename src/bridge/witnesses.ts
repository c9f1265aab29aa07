/**
 * A source keeps no trace of a cancellation. So a witness, a message that never falls due and lists the receipts of a
 * batch, is scheduled beside the batch and cancelled in the same request. A kill cannot split a request: if the witness
 * is still there, none of the batch was cancelled.
 */

import { randomBytes } from "node:crypto";
import { PeerRefusal } from "../amqp/client/refusal.ts";
import { valueAt } from "../amqp/codec/decode.ts";
import { asBigInt, asItems, stringMap } from "../amqp/codec/values.ts";
import { buildMessage } from "../message/index.ts";
import { DESCRIPTOR_BYTES } from "../message/layout.ts";
import type { Received } from "../message/resending.ts";
import { splitSequence } from "../model/partitioning.ts";
import type { Entity } from "./entities.ts";
import { BUSY, isInterruption, isRefusal } from "./refusals.ts";
import type { RemoteQueue } from "./remote-queue.ts";
import type { Tally } from "./tally.ts";
import type { Target } from "./target.ts";

const NEVER_MS = Date.UTC(3000, 0, 1);
const PREFIX = "busway-bridge-witness-";
const OWN_PREFIX = `${PREFIX}${randomBytes(8).toString("hex")}-`;
/** Far more keys than it takes to meet each of sixteen partitions. */
const MOST_KEYS = 400;

let idCount = 0;

export interface Witness {
  readonly id: string;
  /** Null if the source would not take it. */
  readonly sequenceNumber: bigint | null;
}

export function isWitness({ state, scheduledAtMs, messageId }: Received): boolean {
  return state === "scheduled" && scheduledAtMs === NEVER_MS && messageId.startsWith(PREFIX);
}

/** One of this process's may be in use. */
export function isLeftByAnother(message: Received): boolean {
  return isWitness(message) && !message.messageId.startsWith(OWN_PREFIX);
}

/** Tells the target that the batch of a witness that was left behind was not cancelled after all. */
export async function recall({ body, messageId }: Received, target: Target): Promise<void> {
  const receipts = String(valueAt(body, DESCRIPTOR_BYTES)).match(/\S+/g);
  if (receipts !== null) await target.recall(receipts, messageId);
}

/** Schedules the witnesses of one queue or topic. */
export class Witnesses {
  /** By partition, a key that leads there. */
  private readonly keys = new Map<number, string>();
  private triedKeyCount = 0;

  constructor(
    private readonly queue: RemoteQueue,
    private readonly entity: Entity,
    private readonly tally: Tally,
  ) {}

  partitionOf(sequenceNumber: bigint): number {
    return this.entity.settings.enablePartitioning ? splitSequence(sequenceNumber).fragment : 0;
  }

  /** In the batch's own partition, since one partition may do its part of a request while another fails. */
  async leave(receipts: readonly string[], partition: number): Promise<Witness> {
    try {
      const key = await this.keyFor(partition);
      if (key !== undefined) return await this.schedule(receipts, key);
    } catch (error) {
      if (isInterruption(error) || isRefusal(error, BUSY) || !(error instanceof PeerRefusal)) throw error;
    }
    this.tally.changed("The source takes no new messages, so a kill may double scheduled ones that then fall due.");
    return { id: OWN_PREFIX + idCount++, sequenceNumber: null };
  }

  /** A server's hash is its own, so keys are tried with empty witnesses. */
  private async keyFor(partition: number): Promise<string | undefined> {
    if (!this.entity.settings.enablePartitioning) return PREFIX;
    for (; !this.keys.has(partition) && this.triedKeyCount < MOST_KEYS; this.triedKeyCount++) {
      const key = PREFIX + this.triedKeyCount;
      const { sequenceNumber } = await this.schedule([], key);
      await this.queue.cancelScheduled([sequenceNumber]);
      this.keys.set(this.partitionOf(sequenceNumber), key);
    }
    return this.keys.get(partition);
  }

  private schedule(receipts: readonly string[], key: string): Promise<Witness & { readonly sequenceNumber: bigint }> {
    // Each attempt has an id of its own, since one that was interrupted may have left a witness that nobody cancels.
    return this.queue.server.backoff.whileInterrupted(async () => {
      const id = OWN_PREFIX + idCount++;
      const fields = { messageId: id, sessionId: key, partitionKey: key };
      const properties = { fields, application: new Map(), timeToLiveMs: null, scheduledAtMs: NEVER_MS };
      const message = buildMessage(properties, Buffer.from(receipts.join(" ")));
      const entry = stringMap({ message, "message-id": id, "session-id": key, "partition-key": key });
      const reply = await this.queue.call("schedule-message", { messages: [entry] });
      const sequenceNumber = asBigInt(asItems(reply.get("sequence-numbers"))?.[0]);
      if (sequenceNumber === null) throw new Error("The server's reply lacks a sequence number.");
      return { id, sequenceNumber };
    });
  }
}
