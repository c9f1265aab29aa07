import { createHash } from "node:crypto";
import { propertiesAsSent, type Received } from "../message/resending.ts";
import type { SubQueue } from "../model/commands.ts";
import type { Entity } from "./entities.ts";

/** Of one of the source's messages: where it was found, and its names for the target. */
export class Carried {
  constructor(
    readonly message: Received,
    readonly subQueue: SubQueue,
    private readonly from: Entity,
  ) {}

  get kind(): "active" | "scheduled" | "deferred" | "deadLetters" {
    return this.subQueue === "main" ? this.message.state : "deadLetters";
  }

  /** It was scheduled, and no longer is. */
  get hasFallenDue(): boolean {
    return this.message.scheduledAtMs !== null && this.message.state !== "scheduled";
  }

  get entityKey(): string {
    return digest(this.from.identity).slice(0, 8);
  }

  /**
   * The same in every run, and when the message has meanwhile been deferred or dead-lettered. Those of one entity sort
   * by sequence number, so that a batch of them shares a few pages of the target's table.
   */
  get receipt(): string {
    const { sequenceNumber, enqueuedAtMs, messageId } = this.message;
    const number = BigInt.asUintN(64, sequenceNumber).toString(16).padStart(16, "0");
    return `${this.entityKey}${number}${digest(`${enqueuedAtMs} ${messageId}`).slice(0, 10)}`;
  }

  get scheduleKey(): string | null {
    return this.scheduleKeyIn(this.from.topic ?? this.from);
  }

  /** Of all that its sender gave it, since filters may send messages that differ in anything to different subscriptions. */
  scheduleKeyIn({ identity }: Entity): string | null {
    const { scheduledAtMs, partitionKey, bytes, body } = this.message;
    if (scheduledAtMs === null) return null;
    const content = Buffer.concat([propertiesAsSent(bytes), body]);
    return digest(JSON.stringify([identity, scheduledAtMs, partitionKey]), content).slice(0, 24);
  }

  /** A dead letter does not age, and a scheduled message not yet. Null is for ever. */
  timeLeftMs(nowMs: number): number | null {
    const { timeToLiveMs, enqueuedAtMs } = this.message;
    if (timeToLiveMs === null || this.kind === "deadLetters" || this.kind === "scheduled") return timeToLiveMs;
    return Math.max(1, Math.min(timeToLiveMs, enqueuedAtMs + timeToLiveMs - nowMs));
  }
}

function digest(text: string, bytes: Buffer = Buffer.alloc(0)): string {
  return createHash("sha256").update(text).update(bytes).digest("base64url");
}
