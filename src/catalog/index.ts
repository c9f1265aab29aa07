export type { KeyHolder } from "../store/key-history.ts";
export type { CatalogChange } from "./cache.ts";
export { Catalog, type LookupOptions } from "./catalog.ts";
export type { CatalogOptions } from "./context.ts";
export type { DefinitionOf } from "./entities.ts";
export type { AuthorizationRuleRequest, NamespacePatch, NewNamespace } from "./namespaces.ts";
export type { ContainerLoad, UnitConnection } from "./owners.ts";
export type { SubscriptionName } from "./rules.ts";
