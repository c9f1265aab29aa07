import type { LinkRequest } from "../../amqp/attach.ts";
import { type AmqpValue, asText, ulong } from "../../amqp/codec/values.ts";
import { ACCEPTED, rejected, transactional } from "../../amqp/delivery-state.ts";
import type { ErrorCondition } from "../../amqp/errors.ts";
import type { DiscardReason, IncomingDelivery, IncomingHandler, IncomingLink } from "../../amqp/incoming-link.ts";
import type { Sender } from "../../entity-client/index.ts";
import { BATCH_FORMAT, normalizeMessage, splitBatch } from "../../message/index.ts";
import type { MessagingDefinition } from "../../model/definitions.ts";
import { type Refusal, RefusalError } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { excerpt } from "../../model/names.ts";
import { type Address, parseAddress } from "../../model/paths.ts";
import type { ClientContext } from "./context.ts";
import { ENTITY_DELETED } from "./errors.ts";
import { tooLarge, whyDiscarded } from "./incoming.ts";
import { FRONT_LIMITS } from "./limits.ts";
import { linkProperty } from "./link-terms.ts";

const DESTINATION = "com.microsoft:transfer-destination-address";
const MAX_BATCH_SIZE = "com.microsoft:max-message-batch-size";

export function maxMessageBytesOf(definition: MessagingDefinition): number {
  return definition.settings.maxMessageSizeInKilobytes * 1024;
}

/** History then says which client and key each message came from. */
export function sendingAs({ access, product, remoteAddress }: ClientContext, address: Address, sender: Sender): Sender {
  const name = product === null ? remoteAddress : `${excerpt(product)} at ${remoteAddress}`;
  return sender.from(name, access.principalFor(address, "Send"));
}

/** With a transfer destination, the link's target is only the entity that messages pass through. */
export async function attachSender(
  client: ClientContext,
  link: IncomingLink,
  target: Address,
  request: LinkRequest,
): Promise<void> {
  const { entities, catalog, watchers } = client.front;
  const destinationText = linkProperty(request, DESTINATION, asText);
  const destination = destinationText === null ? target : parseAddress(destinationText);
  const via = destinationText === null ? null : target;
  if (via !== null) client.access.guard(link, via, "Send");
  const namespace = client.access.guard(link, destination, "Send");
  const sender = sendingAs(client, destination, await entities.openSender(namespace, destination, via));

  const { definition } = sender;
  const maxMessageBytes = maxMessageBytesOf(definition);
  const answer: Record<string, AmqpValue> = { [MAX_BATCH_SIZE]: ulong(Math.min(maxMessageBytes, LIMITS.batchBytes)) };
  if (destinationText !== null) answer[DESTINATION] = destinationText;
  const handler = new SenderLink(client, sender, destination.path);
  link.accept(handler, { maxMessageBytes, window: FRONT_LIMITS.sendWindow, properties: answer });

  const follow = (isDeleted: boolean): void => {
    const current = catalog.cachedEntity(namespace, definition.name);
    if (isDeleted) link.close(ENTITY_DELETED);
    else if (current?.id === definition.id && current.kind !== "relay")
      link.maxMessageBytes = maxMessageBytesOf(current);
  };
  link.onClose(watchers.watch(definition.id, follow));
  if (sender.via !== null) link.onClose(watchers.watch(sender.via.definition.id, follow));
}

/** A client's sender. Each delivery gets one settled outcome, and `accepted` only once its messages are stored. */
class SenderLink implements IncomingHandler {
  constructor(
    private readonly client: ClientContext,
    private readonly sender: Sender,
    private readonly path: string,
  ) {}

  message(delivery: IncomingDelivery, bytes: Buffer): void {
    const { transactionId } = delivery;
    try {
      const messages = this.messagesOf(delivery.format, bytes);
      if (transactionId === null) {
        this.sender.send(messages, (refusal) => this.sent(delivery, refusal));
      } else {
        this.client.transactions
          .join(transactionId, this.sender.definition.namespace, bytes.length)
          .send(this.sender, messages);
        delivery.settle(transactional(transactionId, ACCEPTED));
      }
    } catch (error) {
      this.reject(delivery, this.client.transactions.explain("send", this.path, error));
    }
  }

  discarded(delivery: IncomingDelivery, reason: DiscardReason): void {
    this.reject(delivery, this.client.log.refused("send", this.path, whyDiscarded(delivery, reason)));
  }

  private messagesOf(format: number, bytes: Buffer): Buffer[] {
    const { newMessageId } = this.client.front;
    if (format === 0) return [normalizeMessage(bytes, newMessageId)];
    if (format !== BATCH_FORMAT) throw new RefusalError("notImplemented", `Message format ${format} is not known.`);
    const messages = splitBatch(bytes);
    // A large message may travel in a batch of its own.
    if (bytes.length > LIMITS.batchBytes && messages.length > 1)
      throw tooLarge("batch", bytes.length, LIMITS.batchBytes);
    return messages.map((message) => normalizeMessage(message, newMessageId));
  }

  private sent(delivery: IncomingDelivery, refusal: Refusal | null): void {
    if (refusal === null) {
      delivery.settle(ACCEPTED);
      return;
    }
    this.reject(delivery, this.client.log.refused("send", this.path, refusal));
    if (refusal.kind === "entityNotFound") delivery.link.close(ENTITY_DELETED);
  }

  /** A client that sent the message settled hears of a refusal only if its link ends or its transaction fails. */
  private reject(delivery: IncomingDelivery, error: ErrorCondition): void {
    const { transactionId, isSettledByPeer } = delivery;
    delivery.settle(transactionId === null ? rejected(error) : transactional(transactionId, rejected(error)));
    if (!isSettledByPeer) return;
    if (transactionId === null) delivery.link.close(error);
    else this.client.transactions.doom(transactionId, error);
  }
}
