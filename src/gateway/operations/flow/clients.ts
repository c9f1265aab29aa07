import type { ClientConnection, FlowNode } from "../../../api/types.ts";
import { nameKey } from "../../../model/definitions.ts";
import { formatAddress, parseAddress } from "../../../model/paths.ts";

type Clients = FlowNode["senders"];
type Role = ClientConnection["links"][number]["role"];

const PROGRAMS_SHOWN = 2;

/** Who sends to and receives from each entity. One that reads its dead letters counts as its receiver. */
export function clientIndex(connections: readonly ClientConnection[]): (role: Role, path: string) => Clients {
  const linked = new Map<string, Set<ClientConnection>>();
  for (const connection of connections) {
    for (const { role, address } of connection.links) {
      const { entity, subscription, management } = parseAddress(address);
      if (management) continue;
      const key = `${role} ${nameKey(formatAddress(entity, { subscription, subQueue: "main" }))}`;
      linked.set(key, (linked.get(key) ?? new Set<ClientConnection>()).add(connection));
    }
  }
  return (role, path) => summarize([...(linked.get(`${role} ${nameKey(path)}`) ?? [])]);
}

function summarize(connections: readonly ClientConnection[]): Clients {
  const programs = new Map<string, Clients["programs"][number]>();
  for (const { id, remoteAddress, client, keys } of connections) {
    const key = JSON.stringify([remoteAddress, client, keys]);
    const program = programs.get(key) ?? { remoteAddress, client, keys, connections: 0, connectionId: id };
    program.connections++;
    programs.set(key, program);
  }
  const largest = [...programs.values()].sort((left, right) => right.connections - left.connections);
  return { total: connections.length, programs: largest.slice(0, PROGRAMS_SHOWN) };
}
