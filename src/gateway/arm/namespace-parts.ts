/** What tools read along with a namespace: its network rules, and lists of things that Busway never has. */

import type { ArmCall, ArmReply, ArmRoute } from "./call.ts";
import { readNetworkRuleSet } from "./namespace-properties.ts";
import {
  describeChild,
  type NamespaceScope,
  namespacePath,
  type Provider,
  requireNamespace,
  requireRight,
} from "./namespace-scope.ts";
import { changeNamespace } from "./namespaces.ts";
import { readEnvelope } from "./request-body.ts";

const ALWAYS_EMPTY: Readonly<Record<Provider, readonly string[]>> = {
  "Microsoft.ServiceBus": ["disasterRecoveryConfigs", "migrationConfigurations", "privateEndpointConnections"],
  "Microsoft.Relay": ["wcfRelays", "privateEndpointConnections"],
};

const OPEN_NETWORK = {
  defaultAction: "Allow",
  publicNetworkAccess: "Enabled",
  trustedServiceAccessEnabled: false,
  ipRules: [],
  virtualNetworkRules: [],
};

function describeNetwork(scope: NamespaceScope): object {
  const { networkRuleSet, properties } = scope.resource;
  // Until the rule set says otherwise, it shows the namespace's own.
  const { publicNetworkAccess = "Enabled" } = properties ?? {};
  return describeChild(scope, ["networkRuleSets", "default"], {
    ...OPEN_NETWORK,
    publicNetworkAccess,
    ...networkRuleSet,
  });
}

export function namespacePartRoutes(provider: Provider): ArmRoute[] {
  const reading = (part: string, describe: (scope: NamespaceScope) => object): ArmRoute => ({
    method: "GET",
    path: `${namespacePath(provider)}/${part}`,
    async handle(call) {
      requireRight(call, "View", "part");
      return { body: describe(requireNamespace(call, provider)) };
    },
  });
  const putNetwork = async (call: ArmCall): Promise<ArmReply> => {
    requireRight(call, "Manage");
    requireNamespace(call, provider);
    const networkRuleSet = readNetworkRuleSet(call, await readEnvelope(call));
    return {
      body: describeNetwork(await changeNamespace(call, provider, (current) => ({ ...current, networkRuleSet }))),
    };
  };
  return [
    ...ALWAYS_EMPTY[provider].map((part) => reading(part, () => ({ value: [] }))),
    reading("networkRuleSets", (scope) => ({ value: [describeNetwork(scope)] })),
    reading("networkRuleSets/default", describeNetwork),
    {
      method: "PUT",
      path: `${namespacePath(provider)}/networkRuleSets/default`,
      action: "updateNamespace",
      handle: putNetwork,
    },
  ];
}
