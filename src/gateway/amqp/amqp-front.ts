import type { Duplex } from "node:stream";
import { Condition } from "../../amqp/errors.ts";
import { InputShares } from "../../amqp/input-shares.ts";
import { type Randomness, randomId } from "../../base/runtime.ts";
import { RefusalError } from "../../model/errors.ts";
import type { ClientInfo, StreamFront } from "../../model/fronts.ts";
import { Client, type ClientRegistry } from "./client.ts";
import type { ConnectionSummary } from "./connection-summary.ts";
import type { AmqpFrontOptions, FrontContext } from "./context.ts";
import { sendAway } from "./departure.ts";
import { EntityWatchers } from "./entity-watchers.ts";
import { FRONT_LIMITS } from "./limits.ts";

export type { ConnectionSummary } from "./connection-summary.ts";
export type { AmqpFrontOptions } from "./context.ts";

const STOPPING = "The server is shutting down. Connect again.";

/** Service Bus over AMQP 1.0, on any byte stream. */
export class AmqpFront implements StreamFront {
  private readonly context: FrontContext;
  private readonly clients = new Map<string, Client>();
  /** Oldest first. */
  private readonly unauthenticated = new Set<Client>();
  private readonly countsByNamespace = new Map<string, number>();
  /** A stream outlives its client while the last frames are read. */
  private readonly streams = new Set<Duplex>();
  private readonly stopWatching: () => void;
  private isStopping = false;

  private readonly registry: ClientRegistry = {
    admit: (client, namespace) => this.admit(client, namespace),
    remove: (client) => this.remove(client),
  };

  constructor(options: AmqpFrontOptions) {
    const watchers = new EntityWatchers();
    const shares = new InputShares(FRONT_LIMITS.heldBytes);
    this.context = { ...options, watchers, shares, newMessageId: messageIds(options.runtime.random) };
    this.stopWatching = options.catalog.onChange((change) => {
      if (change.kind === "entity") watchers.notify(change.id, change.deleted);
      else for (const client of this.clients.values()) client.access.keysChanged();
    });
  }

  accept(stream: Duplex, peer: ClientInfo): void {
    if (this.isStopping || stream.destroyed) {
      stream.destroy();
      return;
    }
    if (this.unauthenticated.size >= FRONT_LIMITS.unauthenticatedConnections) {
      const [oldest] = this.unauthenticated;
      const description = "Too many connections are waiting to authenticate.";
      oldest?.close({ condition: Condition.connectionForced, description });
    }
    const client = new Client(this.context, this.registry, stream, peer);
    this.clients.set(client.id, client);
    this.unauthenticated.add(client);
    this.streams.add(stream);
    stream.once("close", () => this.streams.delete(stream));
  }

  get connectionCount(): number {
    return this.clients.size;
  }

  connections(): ConnectionSummary[] {
    return [...this.clients.values()].map((client) => client.summary());
  }

  /** Closes a connection in a way that SDKs answer by connecting again. Says whether there was one with that id. */
  drop(id: string): boolean {
    const client = this.clients.get(id);
    client?.closeGracefully("An operator closed the connection.");
    return client !== undefined;
  }

  /**
   * Closes each present connection at a moment when its client will not notice, or else when the time is up. `fault` says
   * why this gateway cannot serve well, if it is not simply stopping.
   */
  sendClientsAway(graceMs: number, fault?: string): Promise<void> {
    const terms = { graceMs, description: fault ?? STOPPING, mayServeOn: fault === undefined };
    return sendAway([...this.clients.values()], this.context.runtime.steadyClock, terms);
  }

  /** Answers what clients have already asked for, then closes their connections. */
  async close(): Promise<void> {
    this.isStopping = true;
    this.stopWatching();
    const ends = [...this.streams].map((stream) => new Promise((resolve) => stream.once("close", resolve)));
    for (const client of this.clients.values()) client.closeGracefully(STOPPING);
    await Promise.all(ends);
    // A client learns only in the next turn that its stream has closed.
    for (const client of this.clients.values())
      client.close({ condition: Condition.connectionForced, description: STOPPING });
  }

  private admit(client: Client, namespace: string): void {
    const limit = this.context.catalog.findNamespace(namespace)?.maxConnections ?? 0;
    const count = this.countsByNamespace.get(namespace) ?? 0;
    if (count >= limit) {
      const message = `ConnectionsQuotaExceeded: the namespace '${namespace}' may have at most ${limit} connections.`;
      throw new RefusalError("quotaExceeded", message);
    }
    this.countsByNamespace.set(namespace, count + 1);
    this.unauthenticated.delete(client);
  }

  private remove(client: Client): void {
    const { namespace } = client.access;
    this.clients.delete(client.id);
    this.unauthenticated.delete(client);
    if (namespace === null) return;
    const count = (this.countsByNamespace.get(namespace) ?? 0) - 1;
    if (count > 0) this.countsByNamespace.set(namespace, count);
    else this.countsByNamespace.delete(namespace);
  }
}

/** Ids of 32 hex digits, as Azure gives. One draw of randomness serves many, to keep it off the path of a send. */
function messageIds(random: Randomness): () => string {
  let prefix = "";
  let count = 0;
  return (): string => {
    if (count === 0) prefix = randomId(random).slice(4);
    const id = prefix + count.toString(16).padStart(4, "0");
    count = (count + 1) & 0xffff;
    return id;
  };
}
