/** What an operator does to messages without locking them. Those that a receiver has locked are left alone. */

import { messageFromJson } from "../../../api/messages/message-json.ts";
import type { Done, Progress, Selection } from "../../../api/types.ts";
import type { MessageSource } from "../../../entity-client/index.ts";
import { textPatch } from "../../../message/index.ts";
import { RefusalError } from "../../../model/errors.ts";
import { sequenceNumberOf } from "../../../model/partitioning.ts";
import { entityResource, formatAddress } from "../../../model/paths.ts";
import { Scan } from "../scan.ts";
import { type Candidate, DESCRIPTION, REASON, readsMessages } from "../selection.ts";
import type { EntityCall, Handlers } from "../services.ts";
import { requireUpgradedBrokers } from "../upgrade.ts";
import { findDeadLetters, findSource, requireManage } from "./lookup.ts";
import { requireMessage } from "./messages.ts";
import { idMaker } from "./sending.ts";

type Action = Parameters<MessageSource["intervene"]>[1];

export const interventionHandlers = {
  async *purge(call) {
    const source = await findSource(call);
    if (readsMessages(call.body)) {
      yield* intervene(call, source, { kind: "delete" });
      return;
    }
    const scan = new Scan(call.services, source, call.body);
    yield* scan.purgeUnread();
    yield scan.done();
  },

  async *deadLetter(call) {
    const { deadLetterReason, deadLetterDescription } = call.parameters;
    const entries: Array<[string, string]> = [[REASON, deadLetterReason]];
    if (deadLetterDescription !== undefined) entries.push([DESCRIPTION, deadLetterDescription]);
    yield* intervene(call, await findSource(call), { kind: "deadLetter", patch: textPatch(entries) });
  },

  async *deliverNow(call) {
    const isWaiting = ({ state }: Candidate): boolean => state !== "active" && state !== "locked";
    yield* intervene(call, await findSource(call), { kind: "deliverNow" }, isWaiting);
  },

  async *resubmit(call) {
    yield* intervene(call, await resubmittable(call), { kind: "resubmit" });
  },

  async resubmitEdited(call) {
    const source = await resubmittable(call);
    const original = await requireMessage(call.services, source, call.parameters.sequenceNumber);
    const number = sequenceNumberOf(original);
    const edited = messageFromJson(call.body.message, idMaker(call.services), original.bytes);
    if ((call.body.message.scheduledAtMs ?? 0) > call.services.runtime.namespaceClocks.nowMs(call.grant.namespace))
      requireUpgradedBrokers(call.services, "Resubmitting for a later time");
    const moved = await source.intervene([number], { kind: "resubmit" }, new Map([[number, edited]]));
    if (moved.length === 0) throw new RefusalError("notAllowed", `Message ${number} is locked, or has just gone.`);
  },

  async stopOperation({ services, grant, parameters }) {
    if (await services.running.stop(grant, parameters.id)) return;
    throw new RefusalError("entityNotFound", "This key has no such operation under way. It may have ended.");
  },
} satisfies Partial<Handlers>;

/** Resubmitting writes to the entity itself, so a right on its dead-letter queue is not enough. */
async function resubmittable(call: EntityCall): Promise<MessageSource> {
  const deadLetters = await findDeadLetters(call);
  const { name } = deadLetters.definition;
  requireManage(call, entityResource(name, formatAddress(name, { ...deadLetters.source, subQueue: "main" })));
  return deadLetters;
}

async function* intervene(
  { services, body }: EntityCall & { readonly body: Selection },
  source: MessageSource,
  action: Action,
  applies?: (message: Candidate) => boolean,
): AsyncGenerator<Progress | Done> {
  const scan = new Scan(services, source, body);
  for await (const page of scan.matches(applies)) {
    // What was locked when it was read is counted as such, so it is left alone even if it is free by now.
    const free = page.filter(({ state }) => state !== "locked");
    if (action.kind === "deadLetter" && free.some(({ state }) => state === "scheduled"))
      requireUpgradedBrokers(services, "Dead-lettering scheduled messages");
    if (free.length > 0) scan.tally.changed += (await source.intervene(free.map(sequenceNumberOf), action)).length;
    yield scan.progress();
  }
  yield scan.done();
}
