import { Descriptor, descriptorCode } from "../../amqp/codec/descriptors.ts";
import { type AmqpValue, asDescribed, asItems } from "../../amqp/codec/values.ts";
import { ACCEPTED, declared, rejected } from "../../amqp/delivery-state.ts";
import { Condition, type ErrorCondition } from "../../amqp/errors.ts";
import type { IncomingDelivery, IncomingLink } from "../../amqp/incoming-link.ts";
import type { LinkSession } from "../../amqp/link.ts";
import type { Runtime, Timer } from "../../base/runtime.ts";
import type { EntityClient, Transaction } from "../../entity-client/index.ts";
import { readValueMessage } from "../../message/index.ts";
import { RefusalError } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { type AmqpRefusal, toAmqpRefusal } from "./errors.ts";
import { outOfRoom, rejectRequest, whyDiscarded } from "./incoming.ts";
import { FRONT_LIMITS } from "./limits.ts";
import type { RefusalLog } from "./refusal-log.ts";

const ID_BYTES = 16;
const COORDINATOR = "coordinator";

const UNKNOWN: ErrorCondition = {
  condition: Condition.unknownTransaction,
  description: "The transaction was not declared on this connection, or has ended.",
};

const TIMED_OUT: ErrorCondition = {
  condition: Condition.transactionTimeout,
  description: `The transaction was rolled back because it was open for ${LIMITS.transactionMs / 1000} seconds.`,
};

/** A transaction that cannot be used, in the words of the AMQP standard. */
class TransactionError extends Error {
  constructor(readonly reason: ErrorCondition) {
    super(reason.description);
  }
}

interface Declared {
  readonly coordinator: IncomingLink;
  readonly endListeners: Array<(isCommitted: boolean) => void>;
  /** Begun by the first operation. */
  work: Transaction | null;
  timer: Timer | null;
  /** Why it can no longer commit. */
  failure: ErrorCondition | null;
}

/** The transactions of one connection (AMQP 1.0, part 4). An id is good on all its sessions and links. */
export class Transactions {
  private readonly byId = new Map<string, Declared>();
  private readonly coordinatedSessions = new WeakSet<LinkSession>();
  private readonly sharedSessions = new WeakSet<LinkSession>();

  constructor(
    private readonly entities: EntityClient,
    private readonly runtime: Runtime,
    private readonly log: RefusalLog,
  ) {}

  get openCount(): number {
    return this.byId.size;
  }

  /** No flag asks for cross-entity transactions: a client that wants them puts other links beside its coordinator. */
  noteEntityLink(session: LinkSession): void {
    this.sharedSessions.add(session);
  }

  acceptCoordinator(link: IncomingLink): void {
    if (this.coordinatedSessions.has(link.session)) this.sharedSessions.add(link.session);
    this.coordinatedSessions.add(link.session);
    link.onClose(() => {
      for (const [key, transaction] of this.byId) {
        if (transaction.coordinator === link && this.byId.delete(key)) this.end(transaction, false);
      }
    });
    link.accept(
      {
        message: (delivery, bytes) => {
          this.control(delivery, bytes).then(
            (state) => delivery.settle(state),
            (error: unknown) => delivery.settle(rejected(this.explain("transaction", COORDINATOR, error))),
          );
        },
        discarded: (delivery, reason) => rejectRequest(this.log, delivery, whyDiscarded(delivery, reason)),
      },
      { maxMessageBytes: FRONT_LIMITS.controlMessageBytes, window: FRONT_LIMITS.requestWindow },
    );
  }

  /** The transaction to stage an operation in. `sizeBytes` of memory are set aside until it ends. */
  join(id: Buffer, namespace: string, sizeBytes: number): Transaction {
    const transaction = this.find(id);
    if (transaction.failure !== null) throw new TransactionError(transaction.failure);
    const { session } = transaction.coordinator;
    const { share } = session.transport;
    if (!share.tryHold(sizeBytes)) throw outOfRoom();
    if (sizeBytes > 0) transaction.endListeners.push(() => share.release(sizeBytes));
    transaction.work ??= this.entities.beginTransaction({ crossEntity: this.sharedSessions.has(session) });
    transaction.timer ??= this.runtime.namespaceClocks.after(namespace, LIMITS.transactionMs, () => {
      transaction.failure = TIMED_OUT;
      this.end(transaction, false);
    });
    return transaction.work;
  }

  whenEnded(id: Buffer, listener: (isCommitted: boolean) => void): void {
    this.find(id).endListeners.push(listener);
  }

  /** For an operation whose refusal the client will never hear of: the rest must not commit without it. */
  doom(id: Buffer, { description }: ErrorCondition): void {
    const transaction = this.byId.get(id.toString("hex"));
    if (transaction !== undefined) transaction.failure ??= { condition: Condition.transactionRollback, description };
  }

  /** `RefusalLog.failed` for operations that may be part of a transaction. */
  explain(operation: string, address: string, error: unknown): AmqpRefusal {
    if (!(error instanceof TransactionError)) return this.log.failed(operation, address, error);
    this.log.record(operation, address, error.reason, "notAllowed");
    return { ...error.reason, status: 400 };
  }

  private async control({ link }: IncomingDelivery, bytes: Buffer): Promise<AmqpValue> {
    const request = asDescribed(readValueMessage(bytes).body);
    const kind = request && descriptorCode(request.descriptor);
    const [id = null, fail] = asItems(request?.value) ?? [];
    if (kind === Descriptor.declare && id === null) return declared(this.declare(link));
    if (kind === Descriptor.declare) throw new RefusalError("notImplemented", "Transactions cannot be distributed.");
    if (kind !== Descriptor.discharge || !Buffer.isBuffer(id)) {
      throw new RefusalError("badArgument", "A coordinator takes only a declare, or a discharge with its txn-id.");
    }
    const transaction = this.find(id);
    this.byId.delete(id.toString("hex"));
    if (fail === true) this.end(transaction, false);
    else await this.commit(transaction);
    return ACCEPTED;
  }

  private declare(coordinator: IncomingLink): Buffer {
    if (this.byId.size >= FRONT_LIMITS.openTransactions) {
      const message = `A connection may have at most ${FRONT_LIMITS.openTransactions} open transactions.`;
      throw new RefusalError("quotaExceeded", message);
    }
    const id = this.runtime.random.bytes(ID_BYTES);
    this.byId.set(id.toString("hex"), { coordinator, endListeners: [], work: null, timer: null, failure: null });
    return id;
  }

  private async commit(transaction: Declared): Promise<void> {
    transaction.timer?.cancel();
    try {
      if (transaction.failure !== null) throw new TransactionError(transaction.failure);
      await transaction.work?.commit();
    } catch (error) {
      this.end(transaction, false);
      // After a timeout the commit may have happened, so it must not be called a rollback.
      if (!(error instanceof RefusalError) || error.kind === "timeout") throw error;
      const description = `The transaction was rolled back. ${toAmqpRefusal(error).description}`;
      throw new TransactionError({ condition: Condition.transactionRollback, description });
    }
    this.end(transaction, true);
  }

  private end(transaction: Declared, isCommitted: boolean): void {
    transaction.timer?.cancel();
    if (!isCommitted) transaction.work?.rollback();
    for (const listener of transaction.endListeners.splice(0)) listener(isCommitted);
  }

  private find(id: Buffer): Declared {
    const transaction = this.byId.get(id.toString("hex"));
    if (transaction === undefined) throw new TransactionError(UNKNOWN);
    return transaction;
  }
}
