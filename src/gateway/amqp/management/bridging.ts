import { type AmqpValue, int } from "../../../amqp/codec/values.ts";
import { normalizeMessage, withDeadLetterSource } from "../../../message/index.ts";
import {
  BRIDGED_STATES,
  type BridgedMessage,
  LONGEST_RECEIPT,
  MOST_BRIDGED_MESSAGES,
  OPEN_BRIDGE,
  PUT_BRIDGED,
} from "../../../model/bridging.ts";
import { RefusalError } from "../../../model/errors.ts";
import type { ClientContext } from "../context.ts";
import { sendingAs } from "../sender-link.ts";
import { type Answer, type Call, expected, Members, type Operation } from "./call.ts";

const SUB_QUEUES = ["main", "deadLetter", "transferDeadLetter"] as const;
const MESSAGE_MEMBERS = [
  "message",
  "receipt",
  "schedule-key",
  "forwarded-to",
  "sub-queue",
  "state",
  "delivery-count",
  "dead-letter-source",
];
const MOST_DELIVERIES = 0x7fff_ffff;
const RECEIPT = new RegExp(`^[\\w-]{1,${LONGEST_RECEIPT}}$`);

/** They pass rules and duplicate detection by, which a sender must not be able to do. */
export const BRIDGING_OPERATIONS: Readonly<Record<string, Operation>> = {
  [OPEN_BRIDGE]: { right: "Manage", members: [], refusesTransactions: true, auditedAs: "bridge", run: open },
  [PUT_BRIDGED]: {
    right: "Manage",
    members: ["messages", "confirmed", "recalled", "witness"],
    refusesTransactions: true,
    run: put,
  },
};

/** The paths that each connection has opened. The audit trail has that once, and not every batch. */
const opened = new WeakMap<ClientContext, Set<string>>();

async function open({ client, address }: Call): Promise<Answer> {
  client.front.requireUpgradedBrokers?.("Taking a bridge's messages as they are");
  if (address.subQueue !== "main") throw new RefusalError("notAllowed", "Name the dead-letter queue's own entity.");
  opened.set(client, (opened.get(client) ?? new Set<string>()).add(address.path));
  return {};
}

async function put({ client, address, source, body, newMessageId }: Call): Promise<Answer> {
  if (!opened.get(client)?.has(address.path))
    throw new RefusalError("notAllowed", `'${OPEN_BRIDGE}' must come first on this connection.`);
  const itemsOf = (name: string): readonly AmqpValue[] => {
    const items = body.items(name);
    return items.length <= MOST_BRIDGED_MESSAGES ? items : expected(name, `at most ${MOST_BRIDGED_MESSAGES} items`);
  };
  const messages = itemsOf("messages").map((entry) => readMessage(new Members(entry), newMessageId));
  const receiptsIn = (name: string): string[] => itemsOf(name).map((receipt) => readReceipt(name, receipt));
  const witness = optionalReceipt(body, "witness");
  const recalled = body.get("recalled") === null ? [] : receiptsIn("recalled");
  if (recalled.length > 0 && witness === null) expected("witness", "given with 'recalled'");
  const batch = { messages, confirmed: receiptsIn("confirmed"), recalled, witness };
  const sender = sendingAs(client, address, client.front.entities.sender(source.definition));
  return { stored: int(await sender.putBridged(address.subscription, batch)) };
}

function readMessage(members: Members, newMessageId: () => string): BridgedMessage {
  members.allowOnly(MESSAGE_MEMBERS);
  const given = members.get("message");
  const bytes = Buffer.isBuffer(given) ? normalizeMessage(given, newMessageId) : expected("message", "binary");
  const deadLetterSource = members.optionalText("dead-letter-source");
  const oneOf = <Word extends string>(name: string, words: readonly Word[]): Word =>
    words.find((word) => word === members.text(name)) ?? expected(name, `one of ${words.join(", ")}`);
  return {
    bytes: deadLetterSource === null ? bytes : withDeadLetterSource(bytes, checkedPath(deadLetterSource)),
    receipt: readReceipt("receipt", members.get("receipt")),
    scheduleKey: optionalReceipt(members, "schedule-key"),
    forwardedTo: optionalReceipt(members, "forwarded-to"),
    subQueue: oneOf("sub-queue", SUB_QUEUES),
    state: oneOf("state", BRIDGED_STATES),
    deliveryCount: members.count("delivery-count", 0, MOST_DELIVERIES),
  };
}

function checkedPath(path: string): string {
  return path.length <= 1024 ? path : expected("dead-letter-source", "an entity's path");
}

function optionalReceipt(members: Members, name: string): string | null {
  return members.get(name) === null ? null : readReceipt(name, members.get(name));
}

function readReceipt(name: string, value: AmqpValue): string {
  if (typeof value === "string" && RECEIPT.test(value)) return value;
  return expected(name, `1 to ${LONGEST_RECEIPT} letters, digits, hyphens or underscores`);
}
