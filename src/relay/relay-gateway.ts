import type { Authenticator } from "../auth/authenticator.ts";
import { isUnauthorized } from "../auth/grants.ts";
import type { Logger } from "../base/logger.ts";
import { type Runtime, randomId, type Timer } from "../base/runtime.ts";
import { repeat, until } from "../base/scheduling.ts";
import type { Catalog } from "../catalog/index.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import type { NamespaceDefinition, RelayDefinition } from "../model/definitions.ts";
import type { RefusalCounter } from "../model/errors.ts";
import type { HttpExchange, HttpFront, UpgradeExchange, UpgradeFront } from "../model/fronts.ts";
import type { Registry } from "../store/gateway-store.ts";
import { type ClientRequest, RelayAccess, relayTokenOf } from "./access.ts";
import { gatherActivity, type RelayActivity, total } from "./activity.ts";
import { PARAMETER, WEBSOCKET_SEGMENT } from "./addresses.ts";
import type { RelayConfiguration } from "./configuration.ts";
import { ListenerDirectory, RECORD_LIFETIME_MS } from "./directory.ts";
import { DynamicRelays } from "./dynamic-relays.ts";
import {
  endpointNotFound,
  explain,
  gatewayStopping,
  RelayError,
  refuseRequest,
  refuseUpgrade,
  toRelayError,
  trackingId,
} from "./failures.ts";
import { HttpSender } from "./http-sender.ts";
import { ListenerPicker } from "./listener-picker.ts";
import { Listeners } from "./listeners.ts";
import { readParameter, readRejection } from "./parameters.ts";

import { gatewaysOf, type OfferCall, type OutcomeCall, TOPIC } from "./peer-calls.ts";

import { type Meeting, RendezvousTable } from "./rendezvous.ts";
import { type Seat, Senders } from "./senders.ts";
import { handshakeFault } from "./websocket/handshake.ts";
import { meetListener } from "./websocket-sender.ts";

const PING_MS = 30_000;
const RENEW_MS = RECORD_LIFETIME_MS / 3;
const SWEEP_MS = 10_000;
const MAX_ID_LENGTH = 128;

export interface RelayOptions extends RelayConfiguration {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly countRefusal?: RefusalCounter;
  readonly catalog: Catalog;
  readonly authenticator: Authenticator;
  readonly peers: Peers;
  readonly registry: Registry;
}

/** A gateway's part in Hybrid Connections: it takes the upgrades under `/$hc` and the requests under a relay's name. */
export class RelayGateway implements HttpFront, UpgradeFront {
  private readonly access: RelayAccess;
  private readonly directory: ListenerDirectory;
  private readonly picker: ListenerPicker;
  private readonly listeners: Listeners;
  private readonly senders: Senders;
  private readonly rendezvous: RendezvousTable;
  private readonly timers: Timer[] = [];
  private readonly stopWatching: () => void;
  private enforcing = false;
  private closed = false;

  constructor(private readonly options: RelayOptions) {
    const { runtime, logger, catalog, peers } = options;
    const access = new RelayAccess(catalog, options.authenticator);
    const directory = new ListenerDirectory(options.registry, peers.self.id, runtime);
    const dynamicRelays = new DynamicRelays(catalog, directory, options.dynamicRelays);
    this.access = access;
    this.directory = directory;
    this.picker = new ListenerPicker(directory, peers, runtime, options.publicAddress);
    this.listeners = new Listeners({ runtime, logger, peers, access, directory, dynamicRelays });
    this.senders = new Senders(access, runtime);
    this.rendezvous = new RendezvousTable(runtime.random);

    peers.handle(TOPIC.offer, (call) => this.listeners.offer(call as OfferCall));
    peers.handle(TOPIC.outcome, (call) => this.settle(call as OutcomeCall));
    peers.handle(TOPIC.counts, () => this.senders.counts());
    this.stopWatching = catalog.onChange(() => this.enforceSoon());
    this.every(RENEW_MS, () => this.listeners.enforce());
    this.every(RENEW_MS, () => this.listeners.renewRecords());
    this.every(PING_MS, () => this.listeners.ping());
    this.every(PING_MS, () => this.senders.keepAlive());
    // One gateway is enough, and two do no harm.
    this.every(SWEEP_MS, () => gatewaysOf(peers).sort()[0] === peers.self.id && dynamicRelays.sweep());
  }

  async upgrade(exchange: UpgradeExchange): Promise<void> {
    const { socket, context } = exchange;
    let action = "connect";
    const segments = context.segments.slice(1);
    try {
      action = readParameter(context.query, PARAMETER.action)?.toLowerCase() ?? action;
      if (this.closed) throw gatewayStopping();
      const fault = handshakeFault(exchange.request);
      if (fault !== null) throw new RelayError(400, fault);
      if (action === "listen") await this.listeners.admit(exchange, segments.join("/"), this.idOf(exchange));
      else if (action === "connect") await this.connect(exchange, segments);
      else if (action === "accept" || action === "request") this.meet(exchange, action);
      else throw new RelayError(400, `${PARAMETER.action} must be listen, connect, accept or request.`);
    } catch (error) {
      const failure = toRelayError(error, this.options.logger);
      this.options.countRefusal?.(failure.kind);
      // A hyco-ws listener tries again with no pause, whatever the cause. A bad token's refusal has been held already.
      const isSlowed = action === "listen" && !this.closed && !isUnauthorized(error);
      if (isSlowed) await this.options.authenticator.brake.hold(`${context.remoteAddress}${context.path}`);
      refuseUpgrade(socket, failure.status, explain(failure, context, this.options.runtime));
    }
  }

  async serve(exchange: HttpExchange): Promise<boolean> {
    const { request, response, context } = exchange;
    let isOurs = true;
    try {
      // A proxy may have dropped the header, and a .NET listener that is told 404 stops for good.
      if (context.segments[0]?.toLowerCase() === WEBSOCKET_SEGMENT) {
        throw new RelayError(400, `A request under /${WEBSOCKET_SEGMENT} needs the header Upgrade: websocket.`);
      }
      const relayToken = relayTokenOf(exchange);
      const token = relayToken ?? request.headers.authorization ?? null;
      isOurs = relayToken !== null;
      const namespace = await this.access.namespaceOf(exchange, token);
      const relay = await this.access.findRelay(namespace, context.segments);
      if (relay === null) throw endpointNotFound(context.path);
      isOurs = true;
      // Responses are matched by id, so one that a sender chose is made unique.
      const id = `${this.idOf(exchange)}_${randomId(this.options.runtime.random).slice(0, 12)}`;
      const seat = await this.seatSender(exchange, { kind: "http", token, namespace, relay, path: context.segments });
      this.relayRequest(exchange, seat, id, relayToken === null && seat.grant !== null);
    } catch (error) {
      const failure = toRelayError(error, this.options.logger);
      if (!isOurs && failure.status !== 503) return false;
      this.options.countRefusal?.(failure.kind);
      refuseRequest(response, failure.status, explain(failure, context, this.options.runtime));
    }
    return true;
  }

  async listenerCount(relay: RelayDefinition): Promise<number> {
    return (await this.directory.recent(relay.id, 0)).length;
  }

  activity(relays: readonly RelayDefinition[]): Promise<RelayActivity[]> {
    return gatherActivity(relays, this.options.peers, this.directory);
  }

  /** Of this gateway alone, for its metrics. */
  load(): { readonly listeners: number; readonly channels: number; readonly requests: number } {
    return { listeners: this.listeners.count, ...total(this.senders.counts()) };
  }

  /** Sends listeners to other gateways, and gives senders time to finish. */
  async sendClientsAway(graceMs: number): Promise<void> {
    const { steadyClock } = this.options.runtime;
    await Promise.all([this.listeners.sendAway(graceMs), until(steadyClock, graceMs, () => this.senders.isEmpty)]);
  }

  finishMeetings(graceMs: number): Promise<void> {
    return until(this.options.runtime.steadyClock, graceMs, () => this.rendezvous.isEmpty);
  }

  /** Call it while the gateway store and the peers still answer, so that listeners' records go at once. */
  async close(): Promise<void> {
    this.closed = true;
    this.stopWatching();
    for (const timer of this.timers) timer.cancel();
    this.rendezvous.refuseAll(gatewayStopping());
    this.senders.close();
    await this.listeners.close();
  }

  private async connect(exchange: UpgradeExchange, path: readonly string[]): Promise<void> {
    const id = this.idOf(exchange);
    const token = relayTokenOf(exchange);
    const namespace = await this.access.namespaceOf(exchange, token);
    const relay = await this.access.findRelay(namespace, path);
    if (relay === null) throw endpointNotFound(path.join("/"));
    const seat = await this.seatSender(exchange, { kind: "websocket", token, namespace, relay, path });
    try {
      const sockets = await meetListener(exchange, this.meetingFor(exchange, relay, id));
      if (sockets) this.senders.join(seat, sockets);
    } finally {
      if (seat.channel === null) this.senders.vacate(seat);
    }
  }

  private relayRequest(exchange: HttpExchange, seat: Seat, id: string, consumedAuthorization: boolean): void {
    const { peers, httpTimeoutMs } = this.options;
    seat.request = new HttpSender(exchange, {
      ...this.meetingFor(exchange, seat.relay, id),
      nodeId: peers.self.id,
      relayName: seat.relay.name,
      timeoutMs: httpTimeoutMs,
      consumedAuthorization,
      onFinished: (): void => this.senders.vacate(seat),
    });
    seat.request.start();
  }

  private async seatSender(client: ClientRequest, { kind, token, namespace, relay, path }: Sending): Promise<Seat> {
    const admission = await this.access.admitSender(client, token, relay, path);
    const { accepts } = relay.settings;
    if (accepts !== "all" && accepts !== kind) {
      throw new RelayError(400, `The relay '${relay.name}' accepts only ${accepts} senders.`);
    }
    return this.senders.seat(admission, namespace);
  }

  private meetingFor({ request }: ClientRequest, relay: RelayDefinition, id: string): Meeting {
    const { runtime, logger } = this.options;
    return {
      runtime,
      rendezvous: this.rendezvous,
      id,
      dispatch: (makeOffer): Promise<void> =>
        this.picker.dispatch(relay.id, request, makeOffer).catch((error) => {
          throw toRelayError(error, logger);
        }),
    };
  }

  private meet(listener: UpgradeExchange, action: "accept" | "request"): void {
    const { query } = listener.context;
    if (action === "request" && readRejection(query, new URLSearchParams())) {
      throw new RelayError(400, `${PARAMETER.statusCode} rejects only WebSockets. Send the status in a response.`);
    }
    const sender = this.rendezvous.take(readParameter(query, PARAMETER.secret) ?? "", action);
    if (sender === null) throw new RelayError(403, "This rendezvous address is unknown, used or expired.");
    sender.meet(listener);
  }

  private settle({ secret, outcome }: OutcomeCall): null {
    this.rendezvous.take(secret, "request")?.settle?.(outcome);
    return null;
  }

  private idOf({ context }: ClientRequest): string {
    const id = readParameter(context.query, PARAMETER.id) || trackingId(this.options.runtime.random);
    if (id.length <= MAX_ID_LENGTH) return id;
    throw new RelayError(400, `${PARAMETER.id} may be at most ${MAX_ID_LENGTH} characters.`);
  }

  /** Once for a whole burst of changes. */
  private enforceSoon(): void {
    if (this.enforcing) return;
    this.enforcing = true;
    this.options.runtime.defer(() => {
      this.enforcing = false;
      this.listeners.enforce();
      this.senders.enforce();
    });
  }

  private every(intervalMs: number, task: () => unknown): void {
    const { runtime, logger } = this.options;
    const attempt = async (): Promise<void> => {
      try {
        await task();
      } catch (error) {
        logger.debug({ err: error }, "the upkeep of relays failed, and will be tried again");
      }
    };
    this.timers.push(repeat(runtime.steadyClock, intervalMs, attempt));
  }
}

interface Sending {
  readonly kind: "websocket" | "http";
  readonly token: string | null;
  readonly namespace: NamespaceDefinition;
  readonly relay: RelayDefinition;
  readonly path: readonly string[];
}
