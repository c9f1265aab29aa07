import type { ReplyOf } from "../../../api/types.ts";
import { mayView } from "../../../auth/grants.ts";
import { nameKey } from "../../../model/definitions.ts";
import { subscriptionPath } from "../../../model/paths.ts";
import type { ReceiveSettings } from "../../../model/setting-table.ts";
import { storeIsDown } from "../listings.ts";
import type { Handlers } from "../services.ts";
import { findEntity } from "./lookup.ts";

const MOST_LISTED = 100;

export const forwarderHandlers = {
  async listForwarders(call) {
    const { services, grant, signal } = call;
    const { definition: target } = await findEntity(call, "queue", "topic");
    const isTarget = (name: string | null): boolean => name !== null && nameKey(name) === nameKey(target.name);
    const items: Array<ReplyOf<"listForwarders">["items"][number]> = [];
    let total = 0;
    const consider = (path: string, { forwardTo, forwardDeadLettersTo }: ReceiveSettings): void => {
      const forwards = (["messages", "deadLetters"] as const).filter((what) =>
        isTarget(what === "messages" ? forwardTo : forwardDeadLettersTo),
      );
      if (forwards.length === 0) return;
      total++;
      if (items.length < MOST_LISTED && mayView(grant, path)) items.push({ path, forwards });
    };
    const { listings } = services.inventory;
    const { entities, isCurrent } = await listings.entitiesOf(grant.namespace);
    if (!isCurrent) throw storeIsDown("some that forward could be left out");
    for (const entity of entities) {
      if (entity.id === target.id) continue;
      if (entity.kind === "queue") consider(entity.name, entity.settings);
      if (entity.kind !== "topic") continue;
      signal.throwIfAborted();
      for (const { name, settings } of await listings.subscriptionsOf(entity))
        consider(subscriptionPath(entity.name, name), settings);
    }
    return { items, total };
  },
} satisfies Partial<Handlers>;
