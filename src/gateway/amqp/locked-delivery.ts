import assert from "node:assert/strict";
import { Code } from "../../amqp/codec/codes.ts";
import type { Writer } from "../../amqp/codec/writer.ts";
import { type PeerOutcome, rejected, transactional } from "../../amqp/delivery-state.ts";
import { OutgoingDelivery, type OutgoingLink } from "../../amqp/outgoing-link.ts";
import type { StoredMessage } from "../../model/commands.ts";
import type { Refusal } from "../../model/errors.ts";
import { writeDelivery } from "../../model/message/index.ts";
import { patchBytes } from "../../model/properties.ts";
import {
  COMPLETE_UNAWAITED,
  LOCK_TOKEN_BYTES,
  type Lock,
  type MessageSource,
  RELEASE,
  writeDeliveryTag,
} from "../entities/index.ts";
import type { ClientContext } from "./context.ts";
import { CONFIRMATIONS, toOutcome, withoutLock } from "./outcomes.ts";

export interface DeliveryOrigin {
  readonly client: ClientContext;
  readonly link: OutgoingLink;
  readonly source: MessageSource;
  readonly path: string;
}

const ignore = (): void => {};

/** A message for a receiver. Its tag is its lock token, and once it is written only the lock is kept. */
export class LockedDelivery extends OutgoingDelivery implements Lock {
  readonly sequence: number;
  readonly lockNonce: number;
  private message: StoredMessage | null;

  constructor(
    private readonly origin: DeliveryOrigin,
    message: StoredMessage,
    readonly fragment: number,
  ) {
    super(origin.link);
    this.sequence = message.sequence;
    this.lockNonce = message.lockNonce;
    this.message = origin.link.sendsSettled ? withoutLock(message) : message;
  }

  writeTag(writer: Writer): void {
    writer.sized(Code.binary8, LOCK_TOKEN_BYTES);
    const offset = writer.reserve(LOCK_TOKEN_BYTES);
    writeDeliveryTag(writer.buffer, offset, this.fragment, this);
  }

  writeMessage(writer: Writer): Buffer {
    const { message } = this;
    assert(message !== null, "a delivery is written once");
    // Nothing remembers a settled delivery once it is written, and until then it may have to be put back.
    if (!this.link.sendsSettled) this.message = null;
    return writeDelivery(writer, message, this.fragment);
  }

  undelivered(): void {
    const { origin, message, fragment } = this;
    if (this.link.sendsSettled && message !== null) origin.source.putBack({ ...message, fragment });
    else origin.source.settle(this, RELEASE, ignore);
  }

  decided(outcome: PeerOutcome, transactionId: Buffer | null): void {
    const { client, source, path } = this.origin;
    try {
      if (transactionId !== null) {
        this.stage(outcome, Buffer.from(transactionId));
        return;
      }
      const isUnawaited = this.isSettled && outcome.kind === "accepted";
      source.settle(this, isUnawaited ? COMPLETE_UNAWAITED : toOutcome(outcome), (refusal) => {
        if (refusal === null) this.answer(CONFIRMATIONS[outcome.kind], true);
        else this.answer(rejected(client.log.refused("settle", path, asLockRefusal(refusal))), true);
      });
    } catch (error) {
      // Nothing was done, so the message is still locked and can be settled in another way.
      const reason = client.transactions.explain("settle", path, error);
      if (transactionId !== null && this.isSettled) client.transactions.doom(transactionId, reason);
      this.answer(
        transactionId === null ? rejected(reason) : transactional(Buffer.from(transactionId), rejected(reason)),
        false,
      );
      this.reopen();
    }
  }

  /** The client waits for an answer before it commits. The delivery is settled only then, to survive a rollback. */
  private stage(outcome: PeerOutcome, transactionId: Buffer): void {
    const { client, source } = this.origin;
    const confirmation = transactional(transactionId, CONFIRMATIONS[outcome.kind]);
    const staged = toOutcome(outcome);
    client.transactions
      .join(transactionId, "patch" in staged ? patchBytes(staged.patch) : 0)
      .settle(source, this, staged);
    client.transactions.whenEnded(transactionId, (isCommitted) =>
      isCommitted ? this.settle(confirmation) : this.reopen(),
    );
    this.answer(confirmation, false);
  }
}

/** The .NET SDK takes "not found" as a cue to try again on the management node. */
function asLockRefusal(refusal: Refusal): Refusal {
  if (refusal.kind !== "entityNotFound") return refusal;
  return { kind: "messageLockLost", message: "The lock is lost, because the entity has been deleted." };
}
