import { readEnvelope, readMessageId } from "../../message/index.ts";
import { disabledForReceiving } from "../../model/access.ts";
import type { ForwardTarget } from "../../model/broker-port.ts";
import type { FragmentAddress, SubQueue } from "../../model/commands.ts";
import { entityNotFound } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { fragmentForKey, partitionKeyOf } from "../../model/partitioning.ts";
import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import { refusedByTarget, TOO_MANY_HOPS } from "../queue/dead-letter-reasons.ts";
import { type Queue, ROOT_QUEUE_ID } from "../queue/queue.ts";
import type { Message } from "../storage/message.ts";
import { readableTogether } from "../storage/message-bytes.ts";
import { giveUpForwarding } from "./forward-outcome.ts";
import type { ForwardTargets } from "./forward-targets.ts";
import type { Outbox } from "./outbox.ts";

const FORWARDED_SUB_QUEUES: readonly SubQueue[] = ["main", "deadLetter"];

/** Auto-forwarding: binds the available messages of forwarding queues to their targets, in the transfer queue. */
export class Forwarding {
  private readonly jobs = new WeakMap<Queue, readonly Job[]>();
  /** Until a transfer ends. */
  private readonly heldBack = new Set<Queue>();
  private nextKeyless = 0;

  constructor(
    private readonly context: Context,
    private readonly targets: ForwardTargets,
    private readonly outbox: Outbox,
  ) {}

  forwardSoon(queue: Queue): void {
    let jobs = this.jobs.get(queue);
    if (jobs === undefined) {
      jobs = FORWARDED_SUB_QUEUES.map((subQueue) => new Job(this.context.host, () => this.bindSome(queue, subQueue)));
      this.jobs.set(queue, jobs);
    }
    for (const job of jobs) job.soon();
  }

  resume(): void {
    for (const queue of this.heldBack) this.forwardSoon(queue);
    this.heldBack.clear();
  }

  private bindSome(queue: Queue, subQueue: SubQueue): boolean {
    const name = queue.forwardTargetOf(subQueue);
    if (name === null || disabledForReceiving(queue.path, queue.settings.status) !== null) return false;
    const { budget } = this.context;
    const inTransfer = queue.messages.count(subQueue, "transferring");
    const allowance = subQueue === "deadLetter" ? queue.deadLetterPace.allowance(inTransfer) : budget.batch;
    if (allowance === 0 || this.outbox.isTakingBack) return this.holdBack(queue);
    const upcoming = queue.messages.getAll(queue.subQueues[subQueue].upcoming(Math.min(allowance, budget.batch)));
    // The messages that a target was looked up for may have gone meanwhile.
    if (upcoming.length === 0) this.targets.forgetMissing(name);
    if (upcoming.length === 0 || queue.expiry.applyToDue(upcoming)) return upcoming.length > 0;

    const messages = readableTogether(upcoming, budget.limits.bytes);
    const target = this.targets.require(name);
    if (target !== null) return this.bind(queue, messages, target);
    for (const message of messages) giveUpForwarding(queue, message, refusedByTarget(entityNotFound(name)));
    return true;
  }

  private bind(queue: Queue, messages: readonly Message[], target: ForwardTarget): boolean {
    if (target.fragments.length > 1) queue.packSet.require(messages.map(({ body }) => body));
    // A queue that detects duplicates would drop its own message on the first of its rounds.
    const wouldDropAsDuplicate =
      queue.id === ROOT_QUEUE_ID &&
      target.requiresDuplicateDetection &&
      target.fragments[0]?.entityId === this.context.definition.id;
    const bound = new Map<FragmentAddress, Message[]>();
    this.nextKeyless++;
    for (const message of messages) {
      if (wouldDropAsDuplicate || message.hops >= LIMITS.forwardingHops) {
        giveUpForwarding(queue, message, TOO_MANY_HOPS);
        continue;
      }
      const address = this.fragmentFor(target, queue, message);
      const batch = bound.get(address) ?? [];
      if (batch.push(message) === 1) bound.set(address, batch);
    }
    if (![...bound.keys()].every((address) => this.outbox.hasRoomFor(address))) return this.holdBack(queue);
    for (const [address, batch] of bound) this.outbox.forward(queue, batch, address);
    queue.activity.accessed();
    return true;
  }

  private holdBack(queue: Queue): false {
    this.heldBack.add(queue);
    return false;
  }

  private fragmentFor(
    { fragments, requiresDuplicateDetection }: ForwardTarget,
    queue: Queue,
    { body }: Message,
  ): FragmentAddress {
    if (fragments.length === 1) return fragments[0] as FragmentAddress;
    const bytes = queue.packSet.read(body);
    const key = partitionKeyOf(readEnvelope(bytes), () => readMessageId(bytes), requiresDuplicateDetection);
    return fragments[
      key === null ? this.nextKeyless % fragments.length : fragmentForKey(key, fragments.length)
    ] as FragmentAddress;
  }
}
