import type { ClientConnection } from "../../api/types.ts";
import { allows, type Grant, mayView } from "../../auth/grants.ts";
import type { Peers } from "../../cluster/peers/peers.ts";
import { isWithin, parseAddress, WHOLE_NAMESPACE } from "../../model/paths.ts";
import type { AmqpFront, ConnectionSummary } from "../amqp/amqp-front.ts";
import { askGateways, type GatewayAnswers } from "./gateways.ts";

export interface ConnectionQuery {
  readonly namespace: string;
  readonly id?: string;
  /** Those with a link at or under this path, which is in lower case. */
  readonly path?: string;
}

const LIST_TOPIC = "operations.listConnections";
const DROP_TOPIC = "operations.dropConnections";

/** The AMQP connections of all gateways, as any one of them sees and cuts them. */
export class UnitConnections {
  constructor(
    private readonly peers: Peers,
    amqp: Pick<AmqpFront, "connections" | "drop">,
  ) {
    const find = (query: unknown): ConnectionSummary[] =>
      amqp.connections().filter((connection) => matches(connection, query as ConnectionQuery));
    peers.handle(LIST_TOPIC, (query) => find(query).map((connection) => describe(connection, peers.self.id)));
    peers.handle(DROP_TOPIC, (query) => find(query).filter(({ id }) => amqp.drop(id)).length);
  }

  async list(grant: Grant): Promise<{ items: ClientConnection[]; silentNodes: string[] }> {
    const { namespace } = grant;
    const { answers, silentNodes } = await askGateways<ClientConnection[]>(this.peers, LIST_TOPIC, { namespace });
    const items = allows(grant, WHOLE_NAMESPACE, "View") ? answers.flat() : viewablePart(grant, answers.flat());
    return { items: items.sort((left, right) => left.openedAtMs - right.openedAtMs), silentNodes };
  }

  /** Each gateway answers with how many it cut. */
  drop(query: ConnectionQuery): Promise<GatewayAnswers<number>> {
    return askGateways(this.peers, DROP_TOPIC, query);
  }
}

/** The links that a limited role covers, and the connections that have one. */
function viewablePart(grant: Grant, connections: readonly ClientConnection[]): ClientConnection[] {
  return connections
    .map((connection) => ({ ...connection, links: connection.links.filter(({ address }) => mayView(grant, address)) }))
    .filter(({ links }) => links.length > 0);
}

function matches(connection: ConnectionSummary, { namespace, id, path }: ConnectionQuery): boolean {
  if (connection.namespace !== namespace || connection.id !== (id ?? connection.id)) return false;
  return !path || connection.links.some(({ address }) => isWithin(parseAddress(address).path, path));
}

function describe(connection: ConnectionSummary, node: string): ClientConnection {
  const { id, remoteAddress, remotePort, secure, product, openedAtMs } = connection;
  const links = connection.links.map(({ role, address }) => ({ role, address }));
  return { id, node, remoteAddress, remotePort, secure, client: product ?? "", openedAtMs, links };
}
