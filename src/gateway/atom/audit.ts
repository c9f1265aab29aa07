/** What requests to the administration API are called in the audit trail. */

import type { Attempt } from "../../model/audit.ts";
import type { HttpExchange } from "../../model/fronts.ts";
import { subscriptionPath } from "../../model/paths.ts";
import type { AtomResource, Verb } from "./routes.ts";

/** Users' text is escaped, so only a key's own element can look like this. */
export function showsSecrets(xml: string): boolean {
  return xml.includes("<PrimaryKey>");
}

/** Reading is recorded only where the answer shows secrets. */
export function attemptOf({ context }: HttpExchange, route: AtomResource, verb: Verb): Attempt {
  const target = "subscription" in route ? subscriptionPath(route.entity, route.subscription) : route.entity;
  const common = { actor: null, namespace: null, address: context.remoteAddress, front: "atom", target } as const;
  if (verb === "get") return { ...common, action: "listKeys", isRepeatable: true };
  if (route.kind !== "rule") return { ...common, action: `${verb}Entity` };
  return { ...common, action: verb === "delete" ? "deleteRule" : "putRule", details: { name: route.rule } };
}
