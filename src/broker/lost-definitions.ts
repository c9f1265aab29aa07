/** A gateway store that has gone back in time is given what fragments have and it lacks, so that no message goes with it. */

import type { Fragment } from "../messaging/fragment.ts";
import type { Directory } from "../model/broker-port.ts";
import type { DefinitionUpdate } from "../model/definitions.ts";
import type { Scope } from "../store/messaging-store.ts";

interface Holder {
  readonly scope: Scope;
  readonly entityId: string;
  readonly fragment: Fragment | null;
}

/** What has changed since the fragment's version. If that is complete, it has every subscription that the fragment has. */
export async function readUpdate(directory: Directory, holder: Holder): Promise<DefinitionUpdate> {
  const { scope, entityId, fragment } = holder;
  for (let isRestored = false; ; isRestored = true) {
    const update = await directory.changesSince(scope.namespace, entityId, fragment?.definition.version ?? 0);
    if (update.state !== "current" || !update.isComplete || fragment === null || fragment.deleted) return update;
    const subscriptions = fragment.subscriptions.missingFrom(update.changes);
    if (subscriptions.length === 0) return update;
    if (isRestored) throw new Error("The gateway store has lost subscriptions that it was just given.");
    await directory.restore({ entity: fragment.definition, subscriptions });
  }
}

/** For an entity of which the gateway store has neither a definition nor a tombstone. */
export async function restoreEntity(directory: Directory, { fragment }: Holder): Promise<void> {
  if (fragment === null) throw new Error("It has been set aside.");
  if (fragment.deleted) return;
  await directory.restore({ entity: fragment.definition, subscriptions: fragment.subscriptions.missingFrom([]) });
}
