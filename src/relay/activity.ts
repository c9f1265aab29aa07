import { turnOf } from "../catalog/entities.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import type { RelayDefinition } from "../model/definitions.ts";
import type { ListenerDirectory } from "./directory.ts";
import { gatewaysOf, type SenderCounts, TOPIC } from "./peer-calls.ts";

/** What a relay is doing, over the whole unit. */
export interface RelayActivity {
  readonly relay: RelayDefinition;
  readonly listeners: ReadonlyArray<{
    readonly id: string;
    readonly gateway: string;
    readonly remoteAddress: string;
    readonly connectedAtMs: number;
  }>;
  /** Open WebSocket channels. */
  readonly channels: number;
  /** HTTP requests under way. */
  readonly requests: number;
}

/** The senders of a gateway that does not answer are left out. */
export async function gatherActivity(
  relays: readonly RelayDefinition[],
  peers: Peers,
  directory: ListenerDirectory,
): Promise<RelayActivity[]> {
  const calls = gatewaysOf(peers).map((nodeId) => peers.call(nodeId, TOPIC.counts, null).catch(() => []));
  const counts = ((await Promise.all(calls)) as SenderCounts[]).flat();
  const describe = async (relay: RelayDefinition): Promise<RelayActivity> => {
    const key = turnOf(relay.namespace, relay.name);
    const records = await directory.recent(relay.id, 0);
    const listeners = records.map(({ id, nodeId, remoteAddress, connectedAtMs }) => ({
      id,
      gateway: nodeId,
      remoteAddress,
      connectedAtMs,
    }));
    return { relay, listeners, ...total(counts.filter((count) => count.relay === key)) };
  };
  return Promise.all(relays.map(describe));
}

export function total(counts: SenderCounts): { readonly channels: number; readonly requests: number } {
  return {
    channels: counts.reduce((sum, { channels }) => sum + channels, 0),
    requests: counts.reduce((sum, { requests }) => sum + requests, 0),
  };
}
