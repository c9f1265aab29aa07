import type { EntityKind } from "../../model/definitions.ts";
import { entityKeyRoutes, namespaceKeyRoutes } from "./authorization-rules.ts";
import type { ArmRoute } from "./call.ts";
import { entityRoutes } from "./entities.ts";
import { namespacePartRoutes } from "./namespace-parts.ts";
import { PROVIDERS } from "./namespace-scope.ts";
import { namespaceTagRoutes } from "./namespace-tags.ts";
import { namespaceRoutes } from "./namespaces.ts";
import { TOPIC_SUBSCRIPTION_ROUTES } from "./topic-subscriptions.ts";

const KINDS: readonly EntityKind[] = ["queue", "topic", "relay"];

/** All of Microsoft.ServiceBus and Microsoft.Relay. */
export const MESSAGING_ROUTES: readonly ArmRoute[] = [
  ...PROVIDERS.flatMap((each) => [
    ...namespaceRoutes(each),
    ...namespacePartRoutes(each),
    ...namespaceTagRoutes(each),
    ...namespaceKeyRoutes(each),
  ]),
  ...KINDS.flatMap((kind) => [...entityRoutes(kind), ...entityKeyRoutes(kind)]),
  ...TOPIC_SUBSCRIPTION_ROUTES,
];
