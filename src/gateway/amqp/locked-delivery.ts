import assert from "node:assert/strict";
import { Code } from "../../amqp/codec/codes.ts";
import type { Writer } from "../../amqp/codec/writer.ts";
import { type PeerOutcome, rejected, transactional } from "../../amqp/delivery-state.ts";
import { OutgoingDelivery, type OutgoingLink } from "../../amqp/outgoing-link.ts";
import {
  COMPLETE_UNAWAITED,
  LOCK_TOKEN_BYTES,
  type Lock,
  lockTokenUuid,
  type MessageSource,
  RELEASE,
  writeDeliveryTag,
} from "../../entity-client/index.ts";
import { writeDelivery } from "../../message/index.ts";
import type { StoredMessage } from "../../model/commands.ts";
import { messageLockLost, type Refusal, RefusalError, type RefusalKind } from "../../model/errors.ts";
import { patchBytes } from "../../model/properties.ts";
import type { ClientContext } from "./context.ts";
import type { LastAnswer } from "./last-answer.ts";
import { confirmationOf, toOutcome, withoutLock } from "./outcomes.ts";

export interface DeliveryOrigin {
  readonly client: ClientContext;
  readonly link: OutgoingLink;
  readonly source: MessageSource;
  readonly path: string;
  readonly lastAnswer: LastAnswer;
}

const LOCK_LOST: ReadonlySet<RefusalKind> = new Set(["messageLockLost", "sessionLockLost"]);

/** Each is copied into its frame at once, so one buffer serves all. */
const LOCK_TOKEN = Buffer.alloc(LOCK_TOKEN_BYTES);

const ignore = (): void => {};

/** A message for a receiver. Its tag is its lock token, if it has a lock, and once it is written only the lock is kept. */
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
    const isLocked = !this.link.sendsSettled;
    writer.sized(Code.binary8, isLocked ? LOCK_TOKEN_BYTES : 0);
    if (!isLocked) return;
    const offset = writer.reserve(LOCK_TOKEN_BYTES);
    writeDeliveryTag(writer.buffer, offset, this.fragment, this);
  }

  writeMessage(writer: Writer): Buffer {
    const { message, fragment } = this;
    assert(message !== null, "a delivery is written once");
    const lockToken = this.link.sendsSettled ? null : lockTokenUuid(this, LOCK_TOKEN);
    // Nothing remembers a settled delivery once it is written, and until then it may have to be put back.
    if (lockToken !== null) this.message = null;
    return writeDelivery(writer, message, { fragment, lockToken, showsState: false });
  }

  undelivered(): void {
    const { origin, message, fragment } = this;
    if (this.link.sendsSettled && message !== null) origin.source.putBack({ ...message, fragment });
    else origin.source.settle(this, RELEASE, ignore);
  }

  decided(outcome: PeerOutcome, transactionId: Buffer | null): void {
    const id = transactionId && Buffer.from(transactionId);
    try {
      if (id === null) this.settleNow(outcome);
      else this.stage(outcome, id);
    } catch (error) {
      this.refuse(error, id);
    }
  }

  private settleNow(outcome: PeerOutcome): void {
    const { client, source, path, lastAnswer } = this.origin;
    const isUnawaited = this.isSettled && outcome.kind === "accepted";
    const confirmation = confirmationOf(outcome);
    source.settle(this, isUnawaited ? COMPLETE_UNAWAITED : toOutcome(outcome), (refusal) => {
      if (refusal === null) lastAnswer.give(this, confirmation);
      else this.answer(rejected(client.log.refused("settle", path, asLockRefusal(refusal))), true);
    });
  }

  /** The client waits for an answer before it commits. The delivery is settled only then, to survive a rollback. */
  private stage(outcome: PeerOutcome, transactionId: Buffer): void {
    const { client, source, path } = this.origin;
    const confirmation = transactional(transactionId, confirmationOf(outcome));
    const staged = toOutcome(outcome);
    const transaction = client.transactions.join(
      transactionId,
      source.definition.namespace,
      "patch" in staged ? patchBytes(staged.patch) : 0,
    );
    transaction.settle(source, this, staged);
    // A client that has settled hears no answer, so the commit is the first to tell it.
    const checked = this.isSettled ? Promise.resolve() : transaction.checkLocks();
    checked.then(
      () => this.answer(confirmation, false),
      (error: unknown) => {
        const refusal = error instanceof RefusalError ? RefusalError.from(asLockRefusal(error)) : error;
        const isLost = refusal instanceof RefusalError && LOCK_LOST.has(refusal.kind);
        this.answer(transactional(transactionId, rejected(client.log.failed("settle", path, refusal))), isLost);
      },
    );
    client.transactions.whenEnded(transactionId, (isCommitted) =>
      isCommitted ? this.settle(confirmation) : this.rolledBack(),
    );
  }

  /** A delivery that is settled by now is left with no outcome, so it meets its link's default one. */
  private rolledBack(): void {
    const { defaultOutcome } = this.link;
    this.reopen();
    if (this.isSettled && defaultOutcome !== null) this.origin.source.settle(this, toOutcome(defaultOutcome), ignore);
  }

  /** Nothing was done, so the message is still locked and can be settled in another way. */
  private refuse(error: unknown, transactionId: Buffer | null): void {
    const { client, path } = this.origin;
    const reason = client.transactions.explain("settle", path, error);
    if (transactionId !== null && this.isSettled) client.transactions.doom(transactionId, reason);
    this.answer(transactionId === null ? rejected(reason) : transactional(transactionId, rejected(reason)), false);
    this.reopen();
  }
}

/** The .NET SDK takes "not found" as a cue to try again on the management node. */
function asLockRefusal(refusal: Refusal): Refusal {
  return refusal.kind === "entityNotFound" ? messageLockLost("The entity has been deleted.") : refusal;
}
