/** What the list of connections and the page of one have in common. */

import type { VNode } from "preact";
import type { OperationsClient } from "../../src/api/client.ts";
import type { ClientConnection, ReplyOf } from "../../src/api/types.ts";
import { plural } from "../lib/format.ts";
import { askFirst } from "../ui/form.tsx";
import { Notice } from "../ui/states.tsx";

export type Link = ClientConnection["links"][number];

export function addressOf({ remoteAddress, remotePort }: ClientConnection): string {
  return `${remoteAddress.includes(":") ? `[${remoteAddress}]` : remoteAddress}:${remotePort}`;
}

/** As against those that carry requests or transactions. */
export function carriesMessages({ address }: Link): boolean {
  return address !== "coordinator" && !address.endsWith("$management");
}

export function distinct(links: readonly Link[], field: "address" | "identifier" | "sessionId"): string[] {
  return [...new Set(links.filter(carriesMessages).flatMap((link) => link[field] ?? []))];
}

export function askToDrop(api: OperationsClient, connection: ClientConnection): void {
  const held = connection.links.filter(({ sessionId }) => sessionId !== null).length;
  const advice = ` It holds ${plural(held, "session")}, which it may then take again. To mend one, release it instead.`;
  askFirst({
    title: `Drop ${addressOf(connection)}?`,
    consequence: `What it is doing now fails. Most clients then connect again.${held === 0 ? "" : advice}`,
    verb: "Drop",
    action: () => api.call("dropConnection", { id: connection.id }).then(() => "Dropped the connection"),
  });
}

export function GatewayNotices({ reply }: { readonly reply: ReplyOf<"listConnections"> }): VNode {
  const { silentNodes, outdatedNodes } = reply;
  return (
    <>
      {silentNodes.length > 0 && <Notice>Clients may be missing: {silentNodes.join(", ")} did not answer.</Notice>}
      {outdatedNodes.length > 0 && (
        <Notice>
          Identifiers, user agents, keys and sessions are not known on {outdatedNodes.join(", ")}, which still runs
          version 1.
        </Notice>
      )}
    </>
  );
}
