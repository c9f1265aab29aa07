/** Sending, and reading without locks. */

import { importFile } from "../../../api/messages/import.ts";
import { messageFromJson, messageToExport, messageToJson } from "../../../api/messages/message-json.ts";
import type { Done, Found, Progress, ReasonGroup, StoredMessage } from "../../../api/types.ts";
import { randomId } from "../../../base/runtime.ts";
import type { MessageSource, Sender } from "../../../entity-client/index.ts";
import { readMessageId, readProperties } from "../../../message/index.ts";
import { RefusalError } from "../../../model/errors.ts";
import { sequenceNumberOf } from "../../../model/partitioning.ts";
import { parseAddress } from "../../../model/paths.ts";
import { findMessage, Scan } from "../scan.ts";
import { type Candidate, DESCRIPTION, REASON, textProperty } from "../selection.ts";
import type { EntityCall, Handlers, Services } from "../services.ts";
import { findDeadLetters, findSource } from "./lookup.ts";

/** Applications may put anything in a reason, even an id. */
const MAX_REASON_GROUPS = 10_000;

export const messageHandlers = {
  async send(call) {
    const sender = await openSender(call);
    const messages = call.body.messages.map((json) => messageFromJson(json, idMaker(call.services)));
    await send(sender, messages);
    return { messageIds: messages.map(readMessageId) };
  },

  async *importMessages(call) {
    const sender = await openSender(call);
    const file = Buffer.from(call.body.buffer, call.body.byteOffset, call.body.length);
    yield* importFile(file, call.parameters.path, idMaker(call.services), async (batch) => {
      const messages = batch.map(({ bytes }) => bytes);
      // An import slows down to its namespace's rate, where it would otherwise stop halfway.
      await sender.throttle?.turn();
      await send(sender, messages);
    });
  },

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
    return messageToJson(await requireMessage(call.services, await findSource(call), call.parameters.sequenceNumber));
  },

  async *search(call) {
    const { limit, maxBodyBytes } = call.parameters;
    const scan = new Scan(call.services, await findSource(call), call.body);
    yield* report(scan, limit, (message) => messageToJson(message, maxBodyBytes));
  },

  async *exportMessages(call) {
    yield* report(
      new Scan(call.services, await findSource(call), call.body),
      Number.POSITIVE_INFINITY,
      messageToExport,
    );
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

export function idMaker({ runtime }: Services): () => string {
  return () => randomId(runtime.random);
}

export async function requireMessage(services: Services, source: MessageSource, number: string): Promise<Candidate> {
  const message = await findMessage(services, source, BigInt(number));
  if (message !== null) return message;
  throw new RefusalError("messageNotFound", `There is no message with the sequence number ${number}.`);
}

function openSender({ services, grant, parameters }: EntityCall): Promise<Sender> {
  return services.entities.openSender(grant.namespace, parseAddress(parameters.path));
}

function send(sender: Sender, messages: readonly Buffer[]): Promise<void> {
  return new Promise((resolve, reject) => {
    sender.send(messages, (refusal) => (refusal === null ? resolve() : reject(RefusalError.from(refusal))));
  });
}

async function* report(
  scan: Scan,
  limit: number,
  show: (message: Candidate) => StoredMessage,
): AsyncGenerator<Found | Progress | Done> {
  let shown = 0;
  for await (const page of scan.matches()) {
    for (const message of page.slice(0, limit - shown)) yield { type: "message", message: show(message) };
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
