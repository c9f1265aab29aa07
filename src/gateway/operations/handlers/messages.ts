/** Reading without locks. */

import { messageToExport, messageToJson, originalOf } from "../../../api/messages/message-json.ts";
import type { Done, Found, Progress, ReasonGroup } from "../../../api/types.ts";
import type { MessageSource } from "../../../entity-client/index.ts";
import { readProperties } from "../../../message/index.ts";
import { RefusalError } from "../../../model/errors.ts";
import { sequenceNumberOf } from "../../../model/partitioning.ts";
import { findMessage, Scan } from "../scan.ts";
import { type Candidate, DESCRIPTION, matchFinder, REASON, textProperty } from "../selection.ts";
import type { Handlers, Services } from "../services.ts";
import { findDeadLetters, findSource } from "./lookup.ts";

/** Applications may put anything in a reason, even an id. */
const MAX_REASON_GROUPS = 10_000;

export const messageHandlers = {
  async browse(call) {
    const { from, count, state, sessionId, maxBodyBytes } = call.parameters;
    const source = await findSource(call);
    const query = { state, sessionId, byOperator: true };
    const page = await source.peek({ ...query, fromSequenceNumber: BigInt(from), count });
    const last = page.at(-1);
    const [next] = last
      ? await source.peek({ ...query, fromSequenceNumber: sequenceNumberOf(last) + 1n, count: 1 })
      : [];
    return {
      items: page.map((message) => messageToJson(message, maxBodyBytes)),
      next: next === undefined ? null : String(sequenceNumberOf(next)),
    };
  },

  async getMessage(call) {
    const { sequenceNumber, exact } = call.parameters;
    const message = await requireMessage(call.services, await findSource(call), sequenceNumber);
    return { ...messageToJson(message), ...(exact && { amqp: originalOf(message.bytes) }) };
  },

  async *search(call) {
    const { limit, maxBodyBytes } = call.parameters;
    const scan = new Scan(call.services, await findSource(call), call.body);
    const matchIn = matchFinder(call.body);
    yield* report(scan, limit, (found) => ({
      message: messageToJson(found, maxBodyBytes),
      match: matchIn?.(found) ?? undefined,
    }));
  },

  async *countMessages(call) {
    const scan = new Scan(call.services, await findSource(call), call.body);
    yield* scan.count();
    yield scan.done();
  },

  async *exportMessages(call) {
    yield* report(new Scan(call.services, await findSource(call), call.body), Number.POSITIVE_INFINITY, (found) => ({
      message: messageToExport(found),
    }));
  },

  async *groupDeadLetters(call) {
    const scan = new Scan(call.services, await findDeadLetters(call), {});
    const groups = new Map<string | null, ReasonGroup>();
    for await (const page of scan.matches()) {
      for (const message of page) addToGroup(groups, message);
      yield scan.progress();
    }
    yield* [...groups.values()].sort((left, right) => right.count - left.count);
    yield scan.done();
  },
} satisfies Partial<Handlers>;

export async function requireMessage(services: Services, source: MessageSource, number: string): Promise<Candidate> {
  const message = await findMessage(services, source, BigInt(number));
  if (message !== null) return message;
  throw new RefusalError("messageNotFound", `There is no message with the sequence number ${number}.`);
}

async function* report(
  scan: Scan,
  limit: number,
  show: (message: Candidate) => Omit<Found, "type">,
): AsyncGenerator<Found | Progress | Done> {
  let shown = 0;
  for await (const page of scan.matches()) {
    for (const message of page.slice(0, limit - shown)) yield { type: "message", ...show(message) };
    shown += page.length;
    if (shown >= limit) break;
    yield scan.progress();
  }
  yield scan.done();
}

function addToGroup(groups: Map<string | null, ReasonGroup>, { bytes, enqueuedAtMs }: Candidate): void {
  const properties = readProperties(bytes);
  const reason = textProperty(properties, REASON);
  const group = groups.get(reason);
  if (group !== undefined) {
    group.count++;
    group.oldestEnqueuedAtMs = Math.min(group.oldestEnqueuedAtMs, enqueuedAtMs);
    group.newestEnqueuedAtMs = Math.max(group.newestEnqueuedAtMs, enqueuedAtMs);
  } else if (groups.size < MAX_REASON_GROUPS) {
    const description = textProperty(properties, DESCRIPTION);
    const times = { oldestEnqueuedAtMs: enqueuedAtMs, newestEnqueuedAtMs: enqueuedAtMs };
    groups.set(reason, { type: "group", reason, count: 1, description, ...times });
  }
}
