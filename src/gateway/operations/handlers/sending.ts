import { importFile } from "../../../api/messages/import.ts";
import { messageFromJson } from "../../../api/messages/message-json.ts";
import type { SendOutcome } from "../../../api/types.ts";
import { randomId } from "../../../base/runtime.ts";
import type { Sender } from "../../../entity-client/index.ts";
import { readMessageId } from "../../../message/index.ts";
import { parseAddress } from "../../../model/paths.ts";
import type { EntityCall, Handlers, Services } from "../services.ts";
import { requireUpgradedBrokers } from "../upgrade.ts";
import { requireManage } from "./lookup.ts";

interface Destination {
  readonly sender: Sender;
  /** All or none. */
  readonly send: (messages: readonly Buffer[]) => Promise<SendOutcome>;
}

export const sendingHandlers = {
  async send(call) {
    const { send } = await openDestination(call);
    const messages = call.body.messages.map((json) => messageFromJson(json, idMaker(call.services)));
    return { messageIds: messages.map(readMessageId), ...(await send(messages)) };
  },

  async *importMessages(call) {
    const { path, ids, duplicates } = call.parameters;
    const { sender, send } = await openDestination(call);
    const events = importFile(Buffer.from(call.body.buffer, call.body.byteOffset, call.body.length), {
      entity: path,
      newMessageId: idMaker(call.services),
      replacesIds: ids === "new",
      stop: call.stop,
      async send(batch) {
        // An import slows down to its namespace's rate, where it would otherwise stop halfway.
        await sender.throttle?.turn();
        return send(batch.map(({ bytes }) => bytes));
      },
    });
    for await (const event of events) if (event.type !== "duplicate" || duplicates === "list") yield event;
  },
} satisfies Partial<Handlers>;

export function idMaker({ runtime }: Services): () => string {
  return () => randomId(runtime.random);
}

export function clientOf({ context }: EntityCall): string {
  return `Operations API ${context.remoteAddress}`;
}

async function openDestination(call: EntityCall): Promise<Destination> {
  const { services, grant, parameters } = call;
  const address = parseAddress(parameters.path);
  const { subscription } = address;
  if (subscription === null || address.subQueue !== "main") {
    const sender = (await services.entities.openSender(grant.namespace, address)).from(clientOf(call), grant.principal);
    const send: Destination["send"] = async (messages) => {
      const drops = await sender.sendAndReport(messages);
      if (drops === null) return { stored: null, duplicates: [], unrouted: [] };
      const [duplicates, unrouted] = [[...drops.duplicates], [...drops.unrouted]];
      return { stored: messages.length - duplicates.length - unrouted.length, duplicates, unrouted };
    };
    return { sender, send };
  }
  // This passes the subscription's rules by, which a sender must not be able to do.
  requireManage(call, address);
  requireUpgradedBrokers(services, "Putting messages into one subscription");
  const sender = services.entities
    .sender((await services.entities.resolve(grant.namespace, address)).definition)
    .from(clientOf(call), grant.principal);
  const send: Destination["send"] = async (messages) => {
    await sender.insert(subscription, messages);
    return { stored: messages.length, duplicates: [], unrouted: [] };
  };
  return { sender, send };
}
