import type { Catalog } from "../catalog/index.ts";
import type { NamespaceRef } from "../model/audit.ts";
import type { ForwardingSetting } from "../model/definitions.ts";
import type { RequestContext } from "../model/fronts.ts";
import { SettingError } from "../model/settings.ts";

/** A target's host can be any name for this server, but one that reaches another namespace must not be read as ours. */
export function checkSameNamespace(
  { catalog, context }: { readonly catalog: Catalog; readonly context: RequestContext },
  namespace: NamespaceRef,
  setting: ForwardingSetting,
  address: string,
): void {
  const host = URL.parse(address)?.hostname.toLowerCase() ?? context.host;
  const named = host === context.host ? null : catalog.findNamespace(host.split(".", 1)[0] ?? "");
  if (named !== null && named.id !== namespace.id) {
    throw new SettingError(setting, address, `in the namespace '${namespace.name}'`);
  }
}
