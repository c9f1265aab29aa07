import type { IncomingMessage } from "node:http";
import { allows, missingRight } from "../../auth/grants.ts";
import { holdsAnywhere, type RequiredRight, TO_PEEK } from "../../auth/rights.ts";
import { ADMINISTRATION_COST } from "../../entity-client/index.ts";
import { kindOf, RefusalError } from "../../model/errors.ts";
import type { HttpExchange, HttpFront } from "../../model/fronts.ts";
import { KNOWN_RIGHTS } from "../../model/keys.ts";
import { BOOLEAN, readOrRefuse } from "../../model/readers.ts";
import { identityOf, observedBy } from "../audited-caller.ts";
import { readParameters } from "../query-parameters.ts";
import { writeEntry, writeFeed } from "./atom.ts";
import { attemptOf, showsSecrets } from "./audit.ts";
import { type AdminOptions, type Answer, type Call, NO_SUCH_ENTITY, unlessRefused } from "./call.ts";
import * as entity from "./entity-resource.ts";
import { LIST_PARAMETERS } from "./listing.ts";
import { entityTag, Preconditions } from "./preconditions.ts";
import { manageRequired, sendRefusal } from "./refusals.ts";
import { type AtomResource, type AtomResourceOf, matchRoute, type Verb } from "./routes.ts";
import * as rule from "./rule-resource.ts";
import * as subscription from "./subscription-resource.ts";

type Handler<Kind extends AtomResource["kind"]> = (call: Call, route: AtomResourceOf<Kind>) => Promise<Answer>;

const HANDLERS: { readonly [Kind in AtomResource["kind"]]: Partial<Record<Verb, Handler<Kind>>> } = {
  namespace: { get: entity.getNamespace },
  entities: { get: entity.listEntities },
  entity: {
    get: entity.getEntity,
    create: entity.createEntity,
    update: entity.updateEntity,
    delete: entity.deleteEntity,
  },
  subscriptions: { get: subscription.listSubscriptions },
  subscription: {
    get: subscription.getSubscription,
    create: subscription.createSubscription,
    update: subscription.updateSubscription,
    delete: subscription.deleteSubscription,
  },
  rules: { get: rule.listRules },
  rule: { get: rule.getRule, create: rule.createRule, update: rule.updateRule, delete: rule.deleteRule },
};

/** What reading needs where View is not the only way. `getEntity` shows Send and Listen no queue or topic. */
const READ_RIGHTS: Partial<Record<AtomResource["kind"], RequiredRight>> = {
  entity: KNOWN_RIGHTS,
  rules: TO_PEEK,
  rule: TO_PEEK,
};

const LISTS: ReadonlyArray<AtomResource["kind"]> = ["entities", "subscriptions", "rules"];

/** Those that Azure's own clients send. Any is accepted, but to a relayed service another may be its own. */
const KNOWN_API_VERSIONS = ["2016-07", "2017-04", "2021-05", "2024-05"];

function verbOf({ method, headers }: IncomingMessage): Verb | null {
  if (method === "PUT") return headers["if-match"] === undefined ? "create" : "update";
  if (method === "DELETE") return "delete";
  return method === "GET" || method === "HEAD" ? "get" : null;
}

interface Operation {
  readonly route: AtomResource;
  readonly verb: Verb;
  readonly handler: (call: Call, route: AtomResource) => Promise<Answer>;
}

function operationOf({ request, context }: HttpExchange): Operation | null {
  const route = matchRoute(context.segments);
  const verb = verbOf(request);
  if (route === null || verb === null) return null;
  const handler = HANDLERS[route.kind][verb] as Operation["handler"] | undefined;
  return handler === undefined ? null : { route, verb, handler };
}

/** Azure's Atom API for creating, reading, changing and deleting entities. */
export class AtomFront implements HttpFront {
  constructor(private readonly options: AdminOptions) {}

  async serve(exchange: HttpExchange): Promise<boolean> {
    const operation = operationOf(exchange);
    if (operation === null || !(await unlessRefused(this.outranksRelays(exchange, operation)))) return false;
    return this.answer(exchange, operation);
  }

  /** Leaves alone what was meant for a relay that is not there, and a browser's request for an icon. */
  async serveUnclaimed(exchange: HttpExchange): Promise<boolean> {
    const { headers } = exchange.request;
    const { query } = exchange.context;
    const operation = operationOf(exchange);
    const hasRelayToken = headers.servicebusauthorization !== undefined || query.has("sb-hc-token");
    const looksLikeOurs = query.has("api-version") || headers.authorization !== undefined;
    return operation !== null && looksLikeOurs && !hasRelayToken && this.answer(exchange, operation);
  }

  /** A relay takes every path under its name, except those of queues and topics and those of its own management. */
  private async outranksRelays({ request, context }: HttpExchange, { route, verb }: Operation): Promise<boolean> {
    const { catalog, authenticator } = this.options;
    if (route.entity === null || request.headers["x-process-at"] === "ServiceBus") return true;
    const token = request.headers.authorization;
    const namespace = authenticator.namespaceFor(context, token).name;
    const apiVersion = context.query.get("api-version");
    // Most relayed requests leave here, at no cost to the gateway store.
    if (apiVersion === null && (await catalog.findEntityAbove(namespace, context.segments))?.kind === "relay")
      return false;
    const named = await catalog.findEntity(namespace, route.entity);
    if (named !== null && named.kind !== "relay") return true;
    if (!KNOWN_API_VERSIONS.includes(apiVersion ?? "")) return false;
    return authenticator.wouldAuthorize(token, context, route, verb === "get" ? "View" : "Manage");
  }

  private async answer(exchange: HttpExchange, operation: Operation): Promise<true> {
    const { route, verb } = operation;
    const entry = verb === "get" ? null : this.options.audit.open(attemptOf(exchange, route, verb));
    let call: Call | undefined;
    try {
      // Only the request's own token says who acts, and not one that it adds for a forwarding target.
      const admitted = await this.admit(entry === null ? exchange : observedBy(entry, exchange), operation);
      call = { ...admitted, ...exchange, ...(entry && { catalog: admitted.catalog.recordedBy(entry) }) };
      const answer = await operation.handler(call, route);
      await entry?.end("done");
      await this.send(call, operation, answer);
    } catch (error) {
      await entry?.fail(error);
      if (!exchange.response.destroyed) this.options.countRefusal?.(kindOf(error));
      if (!(error instanceof RefusalError)) throw error;
      sendRefusal(exchange.response, call?.preconditions.restate(error) ?? error);
    }
    return true;
  }

  private async admit(exchange: HttpExchange, { route, verb }: Operation): Promise<Call> {
    const { request, context } = exchange;
    const grant = await this.options.authenticator.authenticate(request.headers.authorization, context, route);
    const right = verb === "get" ? (READ_RIGHTS[route.kind] ?? "View") : "Manage";
    const isAllowed = route.entity === null ? holdsAnywhere(grant, right) : allows(grant, route, right);
    if (!isAllowed) throw typeof right === "string" ? manageRequired(route, verb) : missingRight(route, right);
    this.options.entities.throttleOf(grant.namespace)?.spend(ADMINISTRATION_COST);
    // As on Azure, counts come whatever `enrich` says.
    const parameters = readParameters(context.query, [
      "enrich",
      ...(LISTS.includes(route.kind) ? LIST_PARAMETERS : []),
    ]);
    readOrRefuse(BOOLEAN, "enrich", parameters.get("enrich") ?? "true");
    return { ...this.options, ...exchange, grant, parameters, preconditions: new Preconditions(request.headers) };
  }

  private async send(call: Call, { route, verb }: Operation, answer: Answer): Promise<void> {
    const { response, preconditions } = call;
    if (answer === null) {
      response.writeHead(200, { "Content-Length": 0 }).end();
      return;
    }
    const entry = "entry" in answer ? answer.entry : null;
    const tag = entry && entityTag(entry.revision, entry.description);
    const headers = { "Cache-Control": "no-store", ...(tag !== null && { ETag: `"${tag}"` }) };
    if (verb === "get" && answer !== NO_SUCH_ENTITY) {
      preconditions.checkMatch(entry?.revision ?? null);
      if (preconditions.isKnownToClient(tag)) {
        response.writeHead(304, headers).end();
        return;
      }
    }
    const [type, body] =
      "entry" in answer
        ? ["entry", writeEntry(call, answer.entry)]
        : [
            "feed",
            writeFeed(call, { ...answer.feed, updatedAtMs: call.runtime.namespaceClocks.nowMs(call.grant.namespace) }),
          ];
    if (showsSecrets(body)) {
      await this.options.audit.open({ ...attemptOf(call, route, "get"), ...identityOf(call.grant) }).end("done");
    }
    response.writeHead(verb === "create" ? 201 : 200, {
      ...headers,
      "Content-Type": `application/atom+xml;type=${type};charset=utf-8`,
      "Content-Length": Buffer.byteLength(body),
      "X-Content-Type-Options": "nosniff",
    });
    response.end(body);
  }
}
