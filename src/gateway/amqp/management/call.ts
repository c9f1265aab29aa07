import { type AmqpValue, asBigInt, asItems, asMembers, asText, isTagged } from "../../../amqp/codec/values.ts";
import type { RequiredRight } from "../../../auth/rights.ts";
import type { Catalog } from "../../../catalog/index.ts";
import { type Lock, lockFromUuid, type MessageSource, type Transaction } from "../../../entity-client/index.ts";
import type { SessionRef } from "../../../model/commands.ts";
import { RefusalError } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
import { excerpt } from "../../../model/names.ts";
import type { Address } from "../../../model/paths.ts";
import type { ClientContext } from "../context.ts";

/** The most lock tokens, sequence numbers or messages that one request may name. */
const MAX_ITEMS = 10_000;

export interface Call {
  readonly client: ClientContext;
  readonly rules: Catalog["rules"];
  readonly newMessageId: () => string;
  readonly namespace: string;
  readonly address: Address;
  readonly source: MessageSource;
  readonly body: Members;
  /** The session that the request names, with the lock of the link that it says it comes from. */
  session(sessionId: string): SessionRef;
  /** The transaction to stage a change in, if the request is part of one. */
  transaction(): Transaction | null;
}

/** The members of the reply's body. Null answers "no content". */
export type Answer = Readonly<Record<string, AmqpValue>> | null;

export interface Operation {
  readonly right: RequiredRight;
  /** The members that its request may have. SDKs add `session-id` to any request of a session receiver. */
  readonly members: readonly string[];
  /** It changes something at once, and a rollback would not undo that. */
  readonly refusesTransactions?: true;
  /** It costs what a call to the administration API does. */
  readonly isAdministration?: true;
  /** What the audit trail calls it, if it changes a definition or is an operator's action on messages. */
  readonly auditedAs?: string;
  run(call: Call): Promise<Answer>;
}

/** A map in a request. SDKs differ in key types and integer widths, so any is taken. */
export class Members {
  readonly all: ReadonlyMap<string, AmqpValue>;

  constructor(value: AmqpValue | undefined) {
    this.all = asMembers(value);
  }

  get(name: string): AmqpValue {
    return this.all.get(name) ?? null;
  }

  /** Refuses a member that would otherwise be passed over. */
  allowOnly(names: readonly string[]): void {
    for (const [name, value] of this.all) {
      if (value !== null && !names.includes(name)) {
        throw new RefusalError("notImplemented", `The request's '${excerpt(name)}' is not supported.`);
      }
    }
  }

  flag(name: string): boolean {
    const value = this.get(name) ?? false;
    return typeof value === "boolean" ? value : expected(name, "a boolean");
  }

  /** Without `allowed`, the names in it are the client's own. */
  map(name: string, allowed?: readonly string[]): Members | null {
    const value = this.get(name);
    if (value === null) return null;
    if (!isTagged(value) || value.type !== "map") return expected(name, "a map");
    const members = new Members(value);
    if (members.all.size < value.entries.length) return expected(name, "a map whose keys are different strings");
    if (allowed !== undefined) members.allowOnly(allowed);
    return members;
  }

  optionalText(name: string): string | null {
    const value = this.get(name);
    if (value === null) return null;
    return Buffer.isBuffer(value) ? value.toString() : (asText(value) ?? expected(name, "a string"));
  }

  text(name: string): string {
    return this.optionalText(name) ?? expected(name, "a string");
  }

  optionalSessionId(): string | null {
    const sessionId = this.optionalText("session-id");
    if (sessionId === null || sessionId.length <= LIMITS.identifierLength) return sessionId;
    return expected("session-id", `at most ${LIMITS.identifierLength} characters`);
  }

  sessionId(): string {
    return this.optionalSessionId() ?? expected("session-id", "a string");
  }

  long(name: string): bigint {
    return asBigInt(this.get(name)) ?? expected(name, "an integer");
  }

  /** Refuses less than `least`, and cuts down to `most`. */
  count(name: string, least: number, most: number): number {
    const count = Number(this.long(name));
    if (count < least) throw new RefusalError("outOfRange", `'${name}' must be at least ${least}.`);
    return Math.min(count, most);
  }

  items(name: string): readonly AmqpValue[] {
    const items = asItems(this.get(name)) ?? expected(name, "a list or an array");
    if (items.length > MAX_ITEMS)
      throw new RefusalError("outOfRange", `'${name}' may hold at most ${MAX_ITEMS} items.`);
    return items;
  }

  sequenceNumbers(): bigint[] {
    return this.items("sequence-numbers").map((item) => asBigInt(item) ?? expected("sequence-numbers", "integers"));
  }

  locks(): Lock[] {
    return this.items("lock-tokens").map((item) =>
      isTagged(item) && item.type === "uuid" ? lockFromUuid(item.value) : expected("lock-tokens", "UUIDs"),
    );
  }
}

export function expected(name: string, expectation: string): never {
  throw new RefusalError("badArgument", `The request's '${name}' must be ${expectation}.`);
}
