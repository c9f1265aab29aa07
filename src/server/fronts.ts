import type { SignIn } from "../api/types.ts";
import { REFUSED_SIGN_IN } from "../audit/trail.ts";
import { Authenticator, type Caller, type SignInFailure } from "../auth/authenticator.ts";
import { EntityClient } from "../entity-client/index.ts";
import { AmqpFront } from "../gateway/amqp/amqp-front.ts";
import { SignInFront } from "../gateway/arm/sign-in/front.ts";
import { claimOf } from "../gateway/audited-caller.ts";
import { ConsoleFront } from "../gateway/console/console-front.ts";
import { IssuerEndpoints } from "../gateway/issuer-endpoints.ts";
import type { HttpRoutes } from "../gateway/listener/http-dispatcher.ts";
import { TimedRouter } from "../gateway/metrics/timed-router.ts";
import { UnitConnections } from "../gateway/operations/connections.ts";
import { Census } from "../gateway/operations/counts/census.ts";
import { Faults } from "../gateway/operations/faults.ts";
import { Inventory } from "../gateway/operations/inventory.ts";
import { RunningOperations } from "../gateway/operations/running-operations.ts";
import type { TestControls } from "../gateway/operations/test-controls.ts";
import { requireUpgradedBrokers } from "../gateway/operations/upgrade.ts";
import type { StreamFront } from "../model/fronts.ts";
import { DEFAULT_RELAY_CONFIGURATION } from "../relay/configuration.ts";
import { RelayGateway } from "../relay/relay-gateway.ts";
import { ClockFront } from "./clock-front.ts";
import { lazy, lazyHttpFront, lazyUpgradeFront } from "./lazy-fronts.ts";
import { metricsFront, operationsFront, resourceManagerFront } from "./operations-fronts.ts";
import type { ServerOptions } from "./options.ts";
import type { UnitMember } from "./unit-member.ts";
import { VERSION } from "./version.ts";

export interface Fronts extends Omit<HttpRoutes, "health"> {
  readonly amqp: StreamFront | null;
  /** Null on a broker. */
  readonly controls: TestControls | null;
  /** Has the long-lived clients of this moment connect again, each when it has finished what is under way. */
  sendClientsAway(graceMs: number, reason?: string): Promise<unknown>;
  /** Resolves when no relay sender waits for its listener. */
  finishMeetings(graceMs: number): Promise<void>;
  /** Ends long-lived clients in good order. */
  close(): Promise<unknown>;
}

function authenticatorOf(member: UnitMember, { acceptAnyKey, issuer }: ServerOptions): Authenticator {
  const { runtime, logger, catalog: directory, isDevelopment: development } = member;
  const onFailure = ({ remoteAddress: address }: Caller, failure: SignInFailure): void =>
    void member.audit.open({ ...REFUSED_SIGN_IN, address, ...claimOf(failure) }).fail(failure.error);
  return new Authenticator({
    onFailure,
    directory,
    runtime,
    logger,
    development,
    acceptAnyKey,
    issuer: issuer ?? null,
  });
}

function signInOf({ issuer }: ServerOptions): SignIn | undefined {
  const client = issuer?.consoleClient;
  return issuer && client && { issuer: issuer.url, clientId: client.id, scope: client.scope };
}

/** What a broker serves beside its health. */
export function brokerFronts(member: UnitMember, options: ServerOptions): Fronts {
  const requests = [metricsFront(member, authenticatorOf(member, { ...options, issuer: undefined }), null)];
  const nothing = async (): Promise<void> => {};
  const endings = { sendClientsAway: nothing, finishMeetings: nothing, close: nothing };
  return { amqp: null, controls: null, requests, upgrades: new Map(), ...endings };
}

export function gatewayFronts(member: UnitMember, options: ServerOptions): Fronts {
  const { runtime, logger, catalog, node, isDevelopment } = member;
  const authenticator = authenticatorOf(member, options);
  const faults = isDevelopment ? new Faults(node.router, node.peers, runtime) : null;
  const { refusals } = member.measurements;
  const timedRouter = new TimedRouter(faults ?? node.router, runtime.steadyClock);
  const entities = new EntityClient({
    router: timedRouter,
    catalog,
    runtime,
    peers: node.peers,
    defaultHistoryMs: options.historyMs,
  });
  const services = { runtime, logger, catalog, audit: member.audit, authenticator, entities };

  const opened: { close(): Promise<void> }[] = [];
  const closeLater = <Front extends { close(): Promise<void> }>(front: Front): Front => {
    opened.push(front);
    return front;
  };

  const amqp = closeLater(
    new AmqpFront({
      ...services,
      version: VERSION,
      countRefusal: refusals.amqp.add,
      requireUpgradedBrokers: (what) => requireUpgradedBrokers(node, what),
    }),
  );
  const relay = closeLater(
    new RelayGateway({
      ...services,
      countRefusal: refusals.relay.add,
      peers: node.peers,
      registry: member.stores.gatewayStore.registry,
      ...(options.relay ?? DEFAULT_RELAY_CONFIGURATION),
    }),
  );
  let endPolls = (): void => {};
  const messaging = lazy(async () => {
    const { HttpMessagingFront } = await import("../gateway/http/index.ts");
    const front = new HttpMessagingFront({ ...services, countRefusal: refusals.http.add });
    endPolls = (): void => front.endPolls();
    return closeLater(front);
  });
  const webSockets = lazy(async () => {
    const { AmqpWebSockets } = await import("../gateway/listener/amqp-websocket.ts");
    return new AmqpWebSockets(amqp);
  });
  const admin = lazy(async () => {
    const { AtomFront } = await import("../gateway/atom/atom-front.ts");
    return new AtomFront({
      ...services,
      countRefusal: refusals.administration.add,
      listenerCount: (definition) => relay.listenerCount(definition),
    });
  });

  const { definitions } = member.stores.gatewayStore;
  const census = closeLater(new Census({ runtime, peers: node.peers, owners: () => node.containerOwners() }));
  const inventory = new Inventory({
    catalog,
    definitions,
    entities,
    census,
    router: node.router,
    clock: runtime.steadyClock,
  });
  const controls: TestControls = {
    runtime,
    entities,
    faults,
    connections: new UnitConnections(node.peers, amqp),
    configured: options.config?.namespaces[0] ?? null,
    sharedOffsetMs: () => runtime.clockOffsetMs,
    advanceNamespace: (namespace, byMs) => member.leads.advance(namespace, byMs),
  };
  const unit = {
    router: node.router,
    status: () => node.status(),
    storeOperations: node.stores,
    forgetNode: (id: string) => node.forgetNode(id),
    version: VERSION,
  };
  const signIn = signInOf(options);
  const issuer = options.issuer
    ? { settings: options.issuer, endpoints: new IssuerEndpoints(options.issuer.url, runtime.steadyClock, logger) }
    : null;
  const running = new RunningOperations(node.peers);
  const operations = closeLater(
    operationsFront({
      running,
      ...services,
      ...controls,
      ...unit,
      inventory,
      relay,
      signIn,
      countRefusal: refusals.operations.add,
    }),
  );
  const metrics = metricsFront(member, authenticator, {
    catalog,
    entities,
    refusals,
    timedRouter,
    inventory,
    amqp,
    relay,
    clocks: runtime.namespaceClocks,
  });
  const resourceManager = [
    new SignInFront({ catalog, authenticator, runtime, isDevelopment, issuer }),
    resourceManagerFront({
      ...services,
      inventory,
      isDevelopment,
      issuer: options.issuer ?? null,
      hostnames: options.hostnames ?? [],
      countRefusal: refusals.administration.add,
      listenerCount: (definition) => relay.listenerCount(definition),
    }),
  ];

  return {
    amqp,
    controls,
    requests: [
      new ClockFront(member.clock, isDevelopment),
      new ConsoleFront(signIn && issuer ? issuer.endpoints : null),
      operations,
      metrics,
      ...(options.resourceManager === false ? [] : resourceManager),
      lazyHttpFront(messaging),
      lazyHttpFront(admin),
      relay,
    ],
    upgrades: new Map([
      ["$servicebus", lazyUpgradeFront(webSockets)],
      ["$hc", relay],
    ]),
    sendClientsAway: (graceMs, reason) => {
      endPolls();
      return Promise.all([amqp.sendClientsAway(graceMs, reason), relay.sendClientsAway(graceMs)]);
    },
    finishMeetings: (graceMs) => relay.finishMeetings(graceMs),
    close: () => Promise.all(opened.map((front) => front.close())),
  };
}
