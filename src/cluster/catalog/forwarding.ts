import { nameKey, type ReceiveSettings } from "../../model/definitions.ts";
import { isValidName } from "../../model/names.ts";
import { SettingError } from "../../model/settings.ts";
import { type CatalogContext, storedEntity } from "./context.ts";

/** A target must exist when it is set. One that is deleted later does not stand in the way of other changes. */
export async function checkForwarding(
  context: CatalogContext,
  namespace: string,
  settings: ReceiveSettings,
  source: { readonly queueName?: string; readonly previous?: ReceiveSettings },
): Promise<void> {
  for (const setting of ["forwardTo", "forwardDeadLettersTo"] as const) {
    const name = settings[setting];
    if (name === null || nameKey(name) === nameKey(source.previous?.[setting] ?? "")) continue;
    if (nameKey(name) === nameKey(source.queueName ?? "")) {
      throw new SettingError(setting, name, "another entity than the queue itself");
    }
    const target = isValidName("queue", name) ? await storedEntity(context, namespace, name) : null;
    if (target === null || target.kind === "relay") {
      throw new SettingError(setting, name, "a queue or topic that exists in this namespace");
    }
  }
}
