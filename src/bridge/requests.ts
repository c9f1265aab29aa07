import type { ClientConnection } from "../amqp/client/connection.ts";
import { ClientReceiver, ClientSender } from "../amqp/client/links.ts";
import { PeerRefusal } from "../amqp/client/refusal.ts";
import { Descriptor } from "../amqp/codec/descriptors.ts";
import { encode } from "../amqp/codec/encode.ts";
import { type AmqpValue, asInteger, asMembers, asText, described, stringMap } from "../amqp/codec/values.ts";
import { Condition } from "../amqp/errors.ts";
import { readValueMessage, type ValueMessage } from "../message/index.ts";
import { BUSY, TIMEOUT } from "./refusals.ts";

export type Members = Readonly<Record<string, AmqpValue>>;

/** More than the requests that are ever under way on one link. */
const REPLY_CREDIT = 500;

/** `$cbs` gives a status and no condition. */
const CONDITION_BY_STATUS: Readonly<Record<number, string>> = {
  401: Condition.unauthorizedAccess,
  404: Condition.notFound,
  408: TIMEOUT,
  500: Condition.internalError,
  503: BUSY,
};

/** The two links to `$cbs` or to an entity's `$management`. */
export class RequestLinks {
  private readonly sender: ClientSender;
  private readonly receiver: ClientReceiver;
  private readonly replies = new Map<string, ValueMessage>();
  private count = 0;

  constructor(connection: ClientConnection, address: string) {
    const session = connection.beginSession();
    this.sender = new ClientSender(session, { address });
    this.receiver = new ClientReceiver(session, { address, isPresettled: true }, ({ bytes }) => {
      const reply = readValueMessage(bytes);
      this.replies.set(asText(reply.correlationId) ?? "", reply);
    });
  }

  get hasEnded(): boolean {
    return this.sender.session.failure !== null;
  }

  /** Gives the members of the reply, and throws any refusal. */
  async request(properties: Members, body: AmqpValue): Promise<Map<string, AmqpValue>> {
    const { sender, receiver, replies } = this;
    await Promise.all([sender.ready(), receiver.ready()]);
    if (this.count % (REPLY_CREDIT / 2) === 0) receiver.setCredit(2 * REPLY_CREDIT);
    const id = String(this.count++);
    const sections = [
      described(Descriptor.properties, [id, null, null, null, receiver.name]),
      described(Descriptor.applicationProperties, stringMap(properties)),
      described(Descriptor.amqpValue, body),
    ];
    await sender.send(Buffer.concat(sections.map(encode)));
    await sender.session.until(() => replies.has(id));
    const reply = replies.get(id) as ValueMessage;
    replies.delete(id);
    const either = (one: string, other: string): AmqpValue | undefined =>
      reply.properties.get(one) ?? reply.properties.get(other);
    const status = asInteger(either("statusCode", "status-code")) ?? 500;
    if (status < 300) return asMembers(reply.body);
    const condition = asText(either("errorCondition", "error-condition")) ?? CONDITION_BY_STATUS[status];
    throw new PeerRefusal(
      condition ?? `status ${status}`,
      asText(either("statusDescription", "status-description")) ?? "",
    );
  }

  close(): Promise<void> {
    return this.sender.session.close();
  }
}
