import { setImmediate } from "node:timers/promises";
import { messageFromJson } from "../../../api/messages/message-json.ts";
import type { Message, ReplyOf, Rule } from "../../../api/types.ts";
import { randomId } from "../../../base/runtime.ts";
import type { RuleDefinition, TopicDefinition } from "../../../model/definitions.ts";
import { excerpt } from "../../../model/names.ts";
import { explainRule, type RuleSubject } from "../../../rules/index.ts";
import { revisionCheck, revisionOf } from "../../revisions.ts";
import { ruleSubject } from "../selection.ts";
import type { Call, Handlers } from "../services.ts";
import { subscriptionName } from "./entities.ts";
import { findEntity } from "./lookup.ts";

const MAX_EXPLANATIONS = 2000;

export const ruleHandlers = {
  async listRules(call) {
    const { skip, top } = call.parameters;
    const rules = await call.services.catalog.rules.list(subscriptionName(call), { skip, top: top + 1 });
    return { items: rules.slice(0, top).map(describeRule), more: rules.length > top };
  },

  async putRule(call) {
    const rule = { name: call.parameters.name, ...call.body };
    return describeRule(await call.services.catalog.rules.put(subscriptionName(call), rule, checkOf(call)));
  },

  deleteRule: (call) => call.services.catalog.rules.delete(subscriptionName(call), call.parameters.name, checkOf(call)),

  testRule: async (call) => explainRule(call.body.rule, asJustSent(call, call.body.message)),

  async testRouting(call) {
    const { services } = call;
    const { definition, subscription } = await findEntity(call, "topic", "subscription");
    const subject = asJustSent(call, call.body.message);
    const items: Array<ReplyOf<"testRouting">["items"][number]> = [];
    const tested = subscription
      ? [subscription]
      : await services.inventory.subscriptionsOf(definition as TopicDefinition);
    for (const { name } of tested) {
      const owner = { namespace: definition.namespace, topic: definition.name, subscription: name };
      for (const rule of await services.catalog.rules.list(owner, {
        skip: 0,
        top: MAX_EXPLANATIONS + 1 - items.length,
      })) {
        if (items.length === MAX_EXPLANATIONS) return { items, truncated: true };
        items.push({ subscription: name, rule: describeRule(rule), explanation: explainRule(rule, subject, "stored") });
        if (items.length % 100 === 0) await setImmediate();
      }
    }
    return { items, truncated: false };
  },
} satisfies Partial<Handlers>;

function describeRule(rule: RuleDefinition): Rule {
  return { ...rule, revision: revisionOf(rule) };
}

function checkOf({ parameters }: Pick<Call<"deleteRule">, "parameters">): (current: RuleDefinition | null) => void {
  return revisionCheck(parameters.ifRevision, `The rule '${excerpt(parameters.name)}'`);
}

function asJustSent({ services: { runtime }, grant }: Pick<Call, "services" | "grant">, message: Message): RuleSubject {
  const bytes = messageFromJson(message, () => randomId(runtime.random));
  return ruleSubject(bytes, { sequenceNumber: 1n, enqueuedAtMs: runtime.namespaceClocks.nowMs(grant.namespace) });
}
