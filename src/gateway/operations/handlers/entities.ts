import { SETTINGS_SCHEMAS } from "../../../api/schemas/settings.ts";
import type { Entity, Settings } from "../../../api/types.ts";
import { viewable } from "../../../auth/grants.ts";
import type { SubscriptionName } from "../../../catalog/index.ts";
import { DEFAULT_RULE_NAME, nameKey, type RelayDefinition, type TopicDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { entityResource, normalizePath } from "../../../model/paths.ts";
import { checkNewPath } from "../../../model/written-paths.ts";
import { revisionCheck, revisionOf } from "../../revisions.ts";
import type { Call, EntityCall, Handlers } from "../services.ts";
import { describeEntities, describeSubscriptions } from "./entity-views.ts";
import { entityAddress, findEntity, readEntity, requireManage } from "./lookup.ts";

export const entityHandlers = {
  async listEntities({ services, grant, parameters }) {
    const all = viewable(grant, await services.inventory.entitiesOf(grant.namespace));
    const ofKind = all.filter(({ kind }) => kind === (parameters.kind ?? kind));
    const { page, total } = pageOf(ofKind, parameters);
    return { items: await describeEntities(services, page), total };
  },

  getEntity: describe,

  async createEntity(call) {
    const { catalog } = call.services;
    const { kind, settings, rule } = call.body;
    checkNewPath(kind, call.parameters.path);
    const address = entityAddress(call);
    if ((kind === "subscription") !== (address.subscription !== null)) {
      throw new RefusalError(
        "badArgument",
        "A path of the form TOPIC/Subscriptions/NAME is for a subscription, alone.",
      );
    }
    if (rule !== undefined && kind !== "subscription") {
      throw new RefusalError("badArgument", "Only a subscription has rules.");
    }
    checkSettings(call, kind, settings, {});
    if (kind !== "subscription") await catalog.entities.create(call.grant.namespace, kind, address.entity, settings);
    else
      await catalog.subscriptions.create(
        subscriptionName(call),
        settings,
        rule && [{ name: DEFAULT_RULE_NAME, ...rule }],
      );
    return describe(call);
  },

  async updateEntity(call) {
    const { catalog } = call.services;
    const { definition, subscription } = await findEntity(call);
    const change = <Current extends Settings>(current: Current, stored: object): Current => {
      checkOf(call)(stored);
      checkSettings(call, subscription === null ? definition.kind : "subscription", call.body.settings, current);
      return { ...current, ...call.body.settings };
    };
    if (subscription !== null) await catalog.subscriptions.update(subscriptionName(call), change);
    else await catalog.entities.update(definition.namespace, definition.kind, definition.name, change);
    return describe(call);
  },

  async deleteEntity(call) {
    const { catalog } = call.services;
    const { definition, subscription } = await findEntity(call);
    if (subscription !== null) await catalog.subscriptions.delete(subscriptionName(call), checkOf(call));
    else await catalog.entities.delete(definition.namespace, definition.name, checkOf(call));
  },

  async listSubscriptions(call) {
    const topic = (await findEntity(call, "topic")).definition as TopicDefinition;
    const { page, total } = pageOf(await call.services.inventory.subscriptionsOf(topic), call.parameters);
    return { items: await describeSubscriptions(call.services, topic, page), total };
  },

  async listListeners(call) {
    const relay = (await findEntity(call, "relay")).definition as RelayDefinition;
    const listeners = (await call.services.relay.activity([relay])).flatMap((activity) => activity.listeners);
    return { items: listeners.map(({ gateway, ...listener }) => ({ ...listener, node: gateway })) };
  },
} satisfies Partial<Handlers>;

export function subscriptionName(call: EntityCall): SubscriptionName {
  const { entity, subscription } = entityAddress(call);
  if (subscription !== null) return { namespace: call.grant.namespace, topic: entity, subscription };
  throw new RefusalError("badArgument", "This is for a subscription, whose path is TOPIC/Subscriptions/NAME.");
}

async function describe(call: EntityCall): Promise<Entity> {
  const { definition, subscription } = await readEntity(call);
  const [described] = await (subscription === null
    ? describeEntities(call.services, [definition])
    : describeSubscriptions(call.services, definition as TopicDefinition, [subscription]));
  return { ...(described as Entity), revision: revisionOf(subscription ?? definition) };
}

function checkOf({ parameters }: Pick<Call<"deleteEntity">, "parameters">): (current: object) => void {
  return revisionCheck(parameters.ifRevision, `'${parameters.path}'`);
}

function pageOf<Item extends { readonly name: string }>(
  all: readonly Item[],
  { contains = "", skip, top }: { readonly contains?: string; readonly skip: number; readonly top: number },
): { page: readonly Item[]; total: number } {
  const wanted = nameKey(contains);
  const matches = all.filter(({ name }) => nameKey(name).includes(wanted));
  return { page: matches.slice(skip, skip + top), total: matches.length };
}

function checkSettings(call: EntityCall, kind: Entity["kind"], asked: Settings, current: Settings): void {
  const stray = Object.keys(asked).find((name) => !(name in SETTINGS_SCHEMAS[kind].shape));
  if (stray !== undefined) throw new RefusalError("badArgument", `A ${kind} has no setting '${stray}'.`);
  // Forwarding puts messages into another entity, so as on Azure it needs a right there too.
  for (const setting of ["forwardTo", "forwardDeadLettersTo"] as const) {
    const target = normalizePath(asked[setting] ?? "");
    if (target !== "" && target !== current[setting]) requireManage(call, entityResource(target));
  }
}
