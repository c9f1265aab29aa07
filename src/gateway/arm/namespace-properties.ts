/** What a request asks of a namespace. Most of it describes Azure's own machines and networks, and is only given back. */

import type { NamespaceResource } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { BOOLEAN, oneOf, type Reader, wholeNumber } from "../../model/readers.ts";
import { isJsonObject, JsonNumber } from "../../text/json-text.ts";
import { type Members, TEXT } from "../../topology/arm/members.ts";
import type { ArmCall } from "./call.ts";
import { readTags } from "./tags.ts";

type Properties = Readonly<Record<string, unknown>>;

interface KeptProperty {
  /** Left out for an object or a list. */
  readonly reader?: Reader<unknown>;
  /** Whether the value promises a protection that Busway would not give. */
  protects?(value: unknown): boolean;
}

const isNotEmpty = (value: unknown): boolean => Object.keys(Object(value)).length > 0;

const PUBLIC_ACCESS: KeptProperty = {
  reader: oneOf(["Enabled", "Disabled", "SecuredByPerimeter"]),
  protects: (value) => value !== "Enabled",
};

const OF_NAMESPACE: Readonly<Record<string, KeptProperty>> = {
  zoneRedundant: { reader: BOOLEAN },
  premiumMessagingPartitions: { reader: wholeNumber(0, 16) },
  alternateName: { reader: TEXT },
  ipAddressType: { reader: TEXT },
  minimumTlsVersion: { reader: oneOf(["1.0", "1.1", "1.2", "1.3"]), protects: (value) => value === "1.3" },
  publicNetworkAccess: PUBLIC_ACCESS,
  encryption: { protects: (value) => isNotEmpty(Object(value).keyVaultProperties) },
  geoDataReplication: { protects: (value) => Object(value).locations?.length > 1 },
  platformCapabilities: { protects: (value) => Object(value).confidentialCompute?.mode === "Enabled" },
};

const OF_NETWORK: Readonly<Record<string, KeptProperty>> = {
  defaultAction: { reader: oneOf(["Allow", "Deny"]), protects: (value) => value === "Deny" },
  publicNetworkAccess: PUBLIC_ACCESS,
  trustedServiceAccessEnabled: { reader: BOOLEAN },
  ipRules: { protects: isNotEmpty },
  virtualNetworkRules: { protects: isNotEmpty },
};

const REPORTED = [
  ...["provisioningState", "status", "createdAt", "updatedAt", "serviceBusEndpoint", "metricId"],
  "privateEndpointConnections",
];

/** Every node keeps every namespace in memory. */
const MAX_KEPT_CHARACTERS = 16_384;

export const LOCATION: Reader<string> = {
  expected: "the name of a place, such as westeurope",
  read: (text) => (/^[\p{L}\d][\p{L}\d ()._-]{0,89}$/u.test(text) ? text : null),
};

function plainJson(path: string, value: unknown): unknown {
  const text = JSON.stringify(value, (_, each) => (each instanceof JsonNumber ? Number(each.source) : each));
  if (text.length <= MAX_KEPT_CHARACTERS) return JSON.parse(text);
  throw new RefusalError("badArgument", `${path} may be at most ${MAX_KEPT_CHARACTERS} characters of JSON.`);
}

/** Development mode protects nothing anyway, and there a topology that is meant for Azure should apply as it is. */
function readKept(call: ArmCall, members: Members, table: Readonly<Record<string, KeptProperty>>): Properties {
  const kept: Record<string, unknown> = {};
  for (const [name, { reader, protects }] of Object.entries(table)) {
    const path = members.pathOf(name);
    const value = reader === undefined ? members.get(name) : members.read(name, reader);
    if (value === undefined) continue;
    if (reader === undefined && !isJsonObject(value) && !Array.isArray(value)) {
      throw new RefusalError("badArgument", `${path} must be a JSON object or a list.`);
    }
    kept[name] = plainJson(path, value);
    if (!protects?.(kept[name])) continue;
    const problem = `${path} asks for a protection that Busway does not enforce`;
    if (!call.isDevelopment) throw new RefusalError("badArgument", `${problem}. Only development mode accepts it.`);
    call.logger.warn({ namespace: call.parameter("namespace") }, problem);
  }
  return kept;
}

export type NamespaceRequest = Partial<Omit<NamespaceResource, "provider" | "subscription" | "resourceGroup">>;

/** Only what the body gives. */
export function readNamespace(call: ArmCall, body: Members): NamespaceRequest {
  const properties = body
    .object("properties")
    .allowOnly([...Object.keys(OF_NAMESPACE), "disableLocalAuth", ...REPORTED]);
  const sku = body.object("sku").allowOnly(["name", "tier", "capacity"]);
  const skuName = sku.read("name", oneOf(["Basic", "Standard", "Premium"]));
  const capacity = sku.read("capacity", wholeNumber(0, 1024));
  const identity = body.object("identity").allowOnly(["type", "userAssignedIdentities", "principalId", "tenantId"]);
  const type = identity.read("type", TEXT);
  const asked = {
    location: body.read("location", LOCATION),
    tags: body.get("tags") === undefined ? undefined : readTags(body),
    sku: skuName && { name: skuName, ...(capacity !== undefined && { capacity }) },
    disableLocalAuth: properties.read("disableLocalAuth", BOOLEAN),
    identity: type && plainJson("identity", { type, userAssignedIdentities: identity.get("userAssignedIdentities") }),
    properties: readKept(call, properties, OF_NAMESPACE),
  };
  return Object.fromEntries(Object.entries(asked).filter(([, value]) => value !== undefined));
}

export function readNetworkRuleSet(call: ArmCall, body: Members): Properties {
  return readKept(call, body.object("properties").allowOnly(Object.keys(OF_NETWORK)), OF_NETWORK);
}
