/** The flags that name messages, and those that make one. */

import { type Command, Option } from "commander";
import type { Message, MessageState, Selection } from "../../api/types.ts";
import { formatAddress, parseAddress } from "../../model/paths.ts";
import { readPropertyJson } from "../../model/typed-values.ts";
import { checkWrittenPath } from "../../model/written-paths.ts";
import { repeatable } from "../flags.ts";
import { type Assignment, assignments, sequenceNumber } from "./parsers.ts";

export const ENTITY_HELP = "a queue or topic, or a subscription as TOPIC/Subscriptions/NAME";

export interface SourceFlags {
  readonly subscription?: string;
  readonly deadLetters?: boolean;
}

export function addSourceFlags(command: Command, { deadLetters = true, entity = "<entity>" } = {}): Command {
  command.argument(entity, ENTITY_HELP).option("-s, --subscription <name>", "a subscription of the topic");
  return deadLetters ? command.option("-d, --dead-letters", "its dead-letter queue") : command;
}

export function pathOf([entity = ""]: readonly string[], { subscription, deadLetters }: SourceFlags): string {
  checkWrittenPath(entity);
  const address = parseAddress(entity);
  if (subscription !== undefined && address.subscription !== null) throw new Error("The subscription is named twice.");
  const subQueue = deadLetters && address.subQueue === "main" ? "deadLetter" : address.subQueue;
  return formatAddress(address.entity, { subscription: subscription ?? address.subscription, subQueue });
}

export interface StateFlags {
  readonly state?: MessageState;
  readonly session?: string;
}

const SESSION_FLAG = ["--session <id>", "only messages of this session"] as const;

function stateOption(): Option {
  const states: readonly MessageState[] = ["active", "locked", "scheduled", "deferred", "retrying"];
  return new Option("--state <state>", "only messages in this state").choices(states);
}

export function addStateFlags(command: Command): Command {
  return command.addOption(stateOption()).option(...SESSION_FLAG);
}

export interface SelectionFlags extends SourceFlags, StateFlags {
  readonly filter?: string;
  readonly text?: string;
  readonly reason?: string;
  readonly sequence?: string[];
}

export function addSelectionFlags(command: Command): Command {
  return addSelectorFlags(command.addOption(stateOption()));
}

/** All but the state. */
export function addSelectorFlags(command: Command): Command {
  return command
    .option(...SESSION_FLAG)
    .option("--filter <sql>", "only those that a SQL filter selects")
    .option("--text <text>", "only those whose body contains this, in any case")
    .option("--reason <reason>", "only dead letters with this reason")
    .option("--sequence <numbers>", "only these sequence numbers; repeatable", repeatable(sequenceNumber));
}

export function selectionOf({ state, session, filter, text, reason, sequence }: SelectionFlags): Selection {
  return { state, sessionId: session, filter, text, reason, sequenceNumbers: sequence };
}

const TEXT_FIELDS = {
  messageId: "--message-id <id>",
  correlationId: "--correlation-id <id>",
  subject: "--subject <text>",
  contentType: "--content-type <type>",
  sessionId: "--session-id <id>",
  partitionKey: "--partition-key <key>",
  to: "--to <address>",
  replyTo: "--reply-to <address>",
  replyToSessionId: "--reply-to-session-id <id>",
} as const;

export interface PropertyFlags extends Pick<Message, keyof typeof TEXT_FIELDS> {
  readonly property?: readonly Assignment[];
}

export function addPropertyFlags(command: Command): Command {
  command.option(
    "-p, --property <name=value>",
    "an application property; name:=5 is a number, and name:=guid:… names a type; repeatable",
    assignments,
  );
  for (const flag of Object.values(TEXT_FIELDS)) command.option(flag);
  return command;
}

export function fieldsOf(flags: PropertyFlags): Pick<Message, keyof typeof TEXT_FIELDS> {
  const names = Object.keys(TEXT_FIELDS) as Array<keyof typeof TEXT_FIELDS>;
  return Object.fromEntries(names.filter((name) => flags[name] !== undefined).map((name) => [name, flags[name]]));
}

export function propertiesOf(flags: PropertyFlags): Omit<Message, "body"> {
  const properties = (flags.property ?? []).map(({ name, type, text }) => [
    name,
    readPropertyJson(`The property '${name}'`, type, text),
  ]);
  return { ...fieldsOf(flags), applicationProperties: Object.fromEntries(properties) };
}
