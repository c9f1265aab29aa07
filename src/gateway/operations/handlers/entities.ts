import { SETTINGS_SCHEMAS } from "../../../api/schemas/settings.ts";
import type { Entity, Settings } from "../../../api/types.ts";
import type { SubscriptionName } from "../../../catalog/index.ts";
import { DEFAULT_RULE_NAME, type RelayDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { entityResource, normalizePath } from "../../../model/paths.ts";
import { checkNewPath } from "../../../model/written-paths.ts";
import { revisionCheck, revisionOf } from "../../revisions.ts";
import type { Call, EntityCall, Handlers } from "../services.ts";
import { describeAll } from "./entity-views.ts";
import { entityAddress, findEntity, readEntity, requireManage } from "./lookup.ts";

export const entityHandlers = {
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
  const found = await readEntity(call);
  const [described] = await describeAll(call.services, [found]);
  return { ...(described as Entity), revision: revisionOf(found.subscription ?? found.definition) };
}

function checkOf({ parameters }: Pick<Call<"deleteEntity">, "parameters">): (current: object) => void {
  return revisionCheck(parameters.ifRevision, `'${parameters.path}'`);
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
