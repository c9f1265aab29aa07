import type { ClientConnection, ParametersOf, ReplyOf } from "../../api/types.ts";
import { allows, type Grant, mayView } from "../../auth/grants.ts";
import type { Peers } from "../../cluster/peers/peers.ts";
import { nameKey } from "../../model/definitions.ts";
import { isWithin, parseAddress, WHOLE_NAMESPACE } from "../../model/paths.ts";
import type { AmqpFront, ConnectionSummary } from "../amqp/amqp-front.ts";
import { askGateways, type GatewayAnswers } from "./gateways.ts";

export interface ConnectionQuery extends Omit<ParametersOf<"listConnections">, "entity"> {
  readonly namespace: string;
  /** Those with a link at or under this path, which is in lower case. */
  readonly path?: string;
}

/** A gateway of version 1 heeds only `id` and `path`, and leaves out what these stand in for. */
const UNTOLD = { containerId: null, userAgent: null, keys: [] };
const UNTOLD_OF_LINK = { name: null, identifier: null, sessionId: null, isWaiting: false };

const LIST_TOPIC = "operations.listConnections";
const DROP_TOPIC = "operations.dropConnections";

/** The AMQP connections of all gateways, as any one of them sees and cuts them. */
export class UnitConnections {
  constructor(
    private readonly peers: Peers,
    amqp: Pick<AmqpFront, "connections" | "drop">,
  ) {
    const find = (query: ConnectionQuery): ClientConnection[] =>
      amqp
        .connections()
        .filter(({ namespace }) => namespace === query.namespace)
        .map((connection) => describe(connection, peers.self.id))
        .filter((connection) => matches(connection, query));
    peers.handle(LIST_TOPIC, (query) => find(query as ConnectionQuery));
    peers.handle(DROP_TOPIC, (query) => find(query as ConnectionQuery).filter(({ id }) => amqp.drop(id)).length);
  }

  async list(grant: Grant, filter: Omit<ConnectionQuery, "namespace">): Promise<ReplyOf<"listConnections">> {
    const query = { ...filter, namespace: grant.namespace };
    const { answers, silentNodes } = await askGateways<ClientConnection[]>(this.peers, LIST_TOPIC, query);
    const outdatedNodes = new Set<string>();
    const found = answers.flat().map((told) => {
      if (told.keys !== undefined) return told;
      outdatedNodes.add(told.node);
      return { ...told, ...UNTOLD, links: told.links.map((link) => ({ ...link, ...UNTOLD_OF_LINK })) };
    });
    // Filtered once more, for version 1, and so that no filter finds a connection by a link that is not shown.
    const items = (allows(grant, WHOLE_NAMESPACE, "View") ? found : viewablePart(grant, found))
      .filter((connection) => matches(connection, query))
      .sort((left, right) => left.openedAtMs - right.openedAtMs);
    return { items, silentNodes, outdatedNodes: [...outdatedNodes] };
  }

  /** Each gateway answers with how many it cut. */
  drop(query: Pick<ConnectionQuery, "namespace" | "id" | "path">): Promise<GatewayAnswers<number>> {
    return askGateways(this.peers, DROP_TOPIC, query);
  }
}

/** The links that a limited role covers, and the connections that have one. */
function viewablePart(grant: Grant, connections: readonly ClientConnection[]): ClientConnection[] {
  return connections
    .map((connection) => ({ ...connection, links: connection.links.filter(({ address }) => mayView(grant, address)) }))
    .filter(({ links }) => links.length > 0);
}

function matches(connection: ClientConnection, { id, path, sessionId, key, contains }: ConnectionQuery): boolean {
  const isWantedLink = (link: ClientConnection["links"][number]): boolean =>
    (!path || isWithin(parseAddress(link.address).path, path)) && link.sessionId === (sessionId ?? link.sessionId);
  const part = contains?.trim().toLowerCase();
  return (
    connection.id === (id ?? connection.id) &&
    ((!path && sessionId === undefined) || connection.links.some(isWantedLink)) &&
    (key === undefined || connection.keys.some((name) => nameKey(name) === nameKey(key))) &&
    (!part || textsOf(connection).some((text) => text?.toLowerCase().includes(part)))
  );
}

function textsOf(connection: ClientConnection): Array<string | null> {
  const { id, node, remoteAddress, remotePort, client, containerId, userAgent, keys, links } = connection;
  const addresses = [`${remoteAddress}:${remotePort}`, `[${remoteAddress}]:${remotePort}`];
  const ofLinks = links.flatMap(({ address, name, identifier, sessionId }) => [address, name, identifier, sessionId]);
  return [id, node, ...addresses, client, containerId, userAgent, ...keys, ...ofLinks];
}

function describe({ namespace: _, product, ...shown }: ConnectionSummary, node: string): ClientConnection {
  return { ...shown, node, client: product ?? "" };
}
