import type { IncomingMessage } from "node:http";
import type { Authenticator } from "../../auth/authenticator.ts";
import { type Grant, unauthorized } from "../../auth/grants.ts";
import { type Runtime, randomId } from "../../base/runtime.ts";
import { COMPLETE, type EntityClient, RELEASE } from "../../entity-client/index.ts";
import { normalizeMessage } from "../../message/index.ts";
import type { Outcome } from "../../model/commands.ts";
import { kindOf, type RefusalCounter, RefusalError, type RefusalKind } from "../../model/errors.ts";
import { type HttpExchange, type HttpFront, readBody } from "../../model/fronts.ts";
import { LIMITS } from "../../model/limits.ts";
import { entityResource, formatAddress } from "../../model/paths.ts";
import { HTTP_STATUS } from "../http-status.ts";
import { readParameters } from "../query-parameters.ts";
import { sendXmlError } from "../xml-error.ts";
import { brokerPropertiesOf, malformed } from "./broker-properties.ts";
import { httpDate } from "./header-values.ts";
import { messagesOf } from "./incoming.ts";
import { checkLockIsFor } from "./locked-message.ts";
import { lockNext, timeoutMsOf } from "./long-poll.ts";
import { writeMessage } from "./outgoing.ts";
import { type HttpOperation, matchRoute } from "./routes.ts";

export interface HttpMessagingOptions {
  readonly countRefusal?: RefusalCounter;
  readonly entities: EntityClient;
  readonly authenticator: Authenticator;
  readonly runtime: Runtime;
}

type HttpOperationOf<Kind extends HttpOperation["kind"]> = Extract<HttpOperation, { kind: Kind }>;

const ABANDON: Outcome = { kind: "abandon", patch: [] };

/** Unlike administration, this API keeps 404 for messages and locks, and says 410 of a missing entity. */
const STATUS: Readonly<Record<RefusalKind, number>> = {
  ...HTTP_STATUS,
  messageTooLarge: 403,
  messageLockLost: 404,
  sessionLockLost: 404,
  entityNotFound: 410,
  timeout: 500,
};

const CONDITIONS = ["If-Match", "If-None-Match", "If-Unmodified-Since"];

function checkHeaders(request: IncomingMessage, { kind }: HttpOperation): void {
  const condition = CONDITIONS.find((name) => request.headers[name.toLowerCase()] !== undefined);
  if (condition !== undefined) throw malformed(`The header ${condition} is not supported for messages.`);
  if (kind === "send") return;
  // Scripts often put the headers of their send on every request, so only what would choose a message is refused.
  const { SessionId = null, SequenceNumber = null } = brokerPropertiesOf(request);
  if (kind === "receive" && (SessionId ?? SequenceNumber) !== null) {
    throw malformed(
      "SessionId and SequenceNumber in BrokerProperties cannot choose what is received. That needs AMQP.",
    );
  }
}

/** Sending, receiving and settling with plain HTTP requests. */
export class HttpMessagingFront implements HttpFront {
  private readonly entities: EntityClient;
  private readonly authenticator: Authenticator;
  private readonly runtime: Runtime;
  private readonly countRefusal: RefusalCounter | undefined;
  private readonly polls = new Set<AbortController>();
  private isClosed = false;

  constructor({ entities, authenticator, runtime, countRefusal }: HttpMessagingOptions) {
    this.countRefusal = countRefusal;
    this.entities = entities;
    this.authenticator = authenticator;
    this.runtime = runtime;
  }

  async serve(exchange: HttpExchange): Promise<boolean> {
    const { request, context } = exchange;
    const route = matchRoute(request.method ?? "", request.url ?? "");
    if (route === null) return false;
    try {
      const namespace = this.authenticator.namespaceFor(context, request.headers.authorization);
      await this.entities.resolve(namespace.name, route.address);
    } catch (error) {
      // The path may be another front's. If none takes it, the second turn gives the refusal.
      if (error instanceof RefusalError) return false;
      throw error;
    }
    return this.answer(exchange, route);
  }

  async serveUnclaimed(exchange: HttpExchange): Promise<boolean> {
    const route = matchRoute(exchange.request.method ?? "", exchange.request.url ?? "");
    return route !== null && this.answer(exchange, route);
  }

  /** They answer that no message came. */
  endPolls(): void {
    for (const poll of this.polls) poll.abort();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.endPolls();
  }

  private async answer(exchange: HttpExchange, route: HttpOperation): Promise<true> {
    const { request, response, context } = exchange;
    try {
      const right = route.kind === "send" ? "Send" : "Listen";
      const token = request.headers.authorization;
      // A token may be signed for the request's own URL, or for any that it lies under.
      const resource = entityResource(route.address.entity, request.url);
      const grant = await this.authenticator.authorize(token, context, resource, right);
      const timeoutMs = timeoutMsOf(readParameters(context.query));
      checkHeaders(request, route);
      if (route.kind === "send") await this.send(exchange, route, grant);
      else if (route.kind === "receive") await this.receive(exchange, route, grant, timeoutMs);
      else await this.useLock(exchange, route, grant);
    } catch (error) {
      if (!response.destroyed) this.countRefusal?.(kindOf(error));
      if (!(error instanceof RefusalError)) throw error;
      sendXmlError(response, STATUS[error.kind], error.message);
    }
    return true;
  }

  private async send(
    { request, response, context }: HttpExchange,
    { address }: HttpOperationOf<"send">,
    grant: Grant,
  ): Promise<void> {
    const sender = (await this.entities.openSender(grant.namespace, address)).from(
      `HTTP ${context.remoteAddress}`,
      grant.principal,
    );
    const maxBytes = Math.min(sender.definition.settings.maxMessageSizeInKilobytes * 1024, LIMITS.batchBytes);
    const newId = (): string => randomId(this.runtime.random);
    const messages = messagesOf(request, await readBody(request, maxBytes)).map((each) =>
      normalizeMessage(each, newId),
    );
    await new Promise<void>((resolve, reject) => {
      sender.send(messages, (refusal) => (refusal === null ? resolve() : reject(RefusalError.from(refusal))));
    });
    response.writeHead(201, { "Content-Length": 0 }).end();
  }

  /** Receive-and-delete locks first, so that a client that has left by then costs no message. */
  private async receive(
    exchange: HttpExchange,
    { address, mode }: HttpOperationOf<"receive">,
    grant: Grant,
    timeoutMs: number,
  ): Promise<void> {
    const { request, response, context } = exchange;
    const source = await this.entities.openSource(grant.namespace, address, false);
    source.checkRate();
    const poll = new AbortController();
    if (this.isClosed || !request.socket.writable) poll.abort();
    response.once("close", () => poll.abort());
    this.polls.add(poll);
    const holder = `HTTP ${context.remoteAddress}`;
    const waiting = lockNext(source, { holder, timeoutMs, clock: this.runtime.steadyClock, signal: poll.signal });
    const message = await waiting.finally(() => this.polls.delete(poll));
    if (message === null) {
      response.writeHead(204).end();
    } else if (grant.isRevoked() || this.runtime.wallTimeMs() >= grant.expiresAtMs) {
      await source.settleAll([message], RELEASE);
      throw unauthorized("The token expired or was revoked while the request waited.");
    } else if (mode === "peekLock") {
      writeMessage(response, message, `${context.baseUrl}/${formatAddress(source.definition.name, source.source)}`);
    } else {
      await source.settleAll([message], COMPLETE);
      if (!request.socket.writable) source.putBack(message);
      else writeMessage(response, message, null);
    }
  }

  private async useLock(
    { response }: HttpExchange,
    { address, action, id, lock }: HttpOperationOf<"lock">,
    grant: Grant,
  ): Promise<void> {
    const source = this.entities.source(await this.entities.resolve(grant.namespace, address));
    if (lock === null) throw new RefusalError("badArgument", "The lock token must be a UUID.");
    await checkLockIsFor(source, lock, id);
    if (action === "renew") {
      const [lockedUntilMs = 0] = await source.renewLocks([lock]);
      response.setHeader("BrokerProperties", JSON.stringify({ LockedUntilUtc: httpDate(lockedUntilMs) }));
    } else {
      await source.settleAll([lock], action === "complete" ? COMPLETE : ABANDON);
    }
    response.writeHead(200, { "Content-Length": 0 }).end();
  }
}
