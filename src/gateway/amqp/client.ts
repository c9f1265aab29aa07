import type { Duplex } from "node:stream";
import type { LinkRequest } from "../../amqp/attach.ts";
import { Connection, type ConnectionHandler, type PeerOpen, type SaslInit } from "../../amqp/connection.ts";
import { Condition, type ErrorCondition } from "../../amqp/errors.ts";
import { IncomingLink } from "../../amqp/incoming-link.ts";
import type { OutgoingLink } from "../../amqp/outgoing-link.ts";
import type { Caller } from "../../auth/authenticator.ts";
import type { Grant } from "../../auth/grants.ts";
import { randomId, type Timer } from "../../base/runtime.ts";
import { RefusalError } from "../../model/errors.ts";
import type { ClientInfo } from "../../model/fronts.ts";
import { KNOWN_RIGHTS } from "../../model/keys.ts";
import { normalizePath, parseAddress } from "../../model/paths.ts";
import { Access } from "./access.ts";
import { attachBrowser } from "./browser-link.ts";
import {
  type ConnectionSummary,
  type Introduction,
  identifierOf,
  introductionOf,
  type LinkSummary,
  shortened,
} from "./connection-summary.ts";
import type { ClientContext, FrontContext } from "./context.ts";
import type { DepartingClient } from "./departure.ts";
import { HeldSessions } from "./held-sessions.ts";
import { FRONT_LIMITS } from "./limits.ts";
import { LinkSetUp } from "./link-set-up.ts";
import { checkLinkRequest, checkReplySource } from "./link-terms.ts";
import { ManagementNode } from "./management/node.ts";
import { attachReceiver } from "./receiver-link.ts";
import { Receivers } from "./receivers.ts";
import { RefusalLog } from "./refusal-log.ts";
import { type RequestNode, RequestReply } from "./request-reply.ts";
import { type Sdk, sdkOf } from "./sdks.ts";
import { attachSender } from "./sender-link.ts";
import { TOKEN_NODE, TokenNode } from "./token-node.ts";
import { Transactions } from "./transactions.ts";

/** The .NET SDK knows only the first. It and ANONYMOUS succeed at once and grant nothing. */
const SASL_MECHANISMS = ["MSSBCBS", "ANONYMOUS", "PLAIN"];

type ClientLink = IncomingLink | OutgoingLink;

export interface ClientRegistry {
  /** Throws if the namespace has all the connections that it may have. */
  admit(client: Client, namespace: string): void;
  remove(client: Client): void;
}

/** One client's connection, as Service Bus sees it. */
export class Client implements ConnectionHandler, ClientContext, DepartingClient {
  readonly id: string;
  readonly remoteAddress: string;
  readonly access: Access;
  readonly log: RefusalLog;
  readonly transactions: Transactions;
  readonly heldSessions = new HeldSessions();
  readonly receivers = new Receivers();
  readonly setUp: LinkSetUp;
  readonly connection: Connection;
  sdk: Sdk | null = null;
  isDeparting = false;
  isClosing = false;
  private readonly tokenRequests: RequestReply;
  private readonly managementRequests: RequestReply;
  private readonly links = new Map<ClientLink, Pick<LinkSummary, "address" | "identifier">>();
  private readonly openedAtMs: number;
  private introduction: Introduction = { product: null, containerId: null, userAgent: null };
  private caller: Caller;
  private tokenSender: IncomingLink | null = null;
  private isAdmitted = false;
  private saslGrant: Grant | null = null;
  /** First for authenticating, then for making use of the connection. */
  private deadline: Timer | null = null;

  constructor(
    readonly front: FrontContext,
    private readonly registry: ClientRegistry,
    stream: Duplex,
    private readonly peer: ClientInfo,
  ) {
    const { runtime, logger, shares, version } = front;
    this.id = randomId(runtime.random).slice(0, 16);
    this.remoteAddress = peer.remoteAddress;
    this.caller = peer;
    this.openedAtMs = runtime.wallTimeMs();
    this.setUp = new LinkSetUp(runtime.steadyClock);
    this.log = new RefusalLog(
      logger,
      runtime.steadyClock,
      { connection: this.id, remoteAddress: peer.remoteAddress },
      front.countRefusal,
    );
    this.access = new Access(runtime, this.log, (namespace) => this.admit(namespace));
    this.transactions = new Transactions(front.entities, front.runtime, this.log);
    // Apart, so that a token can be renewed however many management requests are waiting.
    this.tokenRequests = new RequestReply(runtime, this.log);
    this.managementRequests = new RequestReply(runtime, this.log);
    const identity = { containerId: `busway-${this.id}`, properties: { product: "Busway", version } };
    const options = { ...identity, scheduler: runtime, saslMechanisms: SASL_MECHANISMS, shares };
    this.connection = new Connection(stream, options, this);
    this.closeAfter(FRONT_LIMITS.authenticationMs, {
      condition: Condition.unauthorizedAccess,
      description: `No valid token was shown within ${FRONT_LIMITS.authenticationMs / 1000} seconds.`,
    });
  }

  get product(): string | null {
    return this.introduction.product;
  }

  summary(): ConnectionSummary {
    const { id, introduction, openedAtMs } = this;
    const { remoteAddress, remotePort, secure } = this.peer;
    const { namespace, principals: keys } = this.access;
    const sessionIds = new Map<ClientLink, string | null>();
    for (const { link, lockedSessionId } of this.receivers.open) sessionIds.set(link, lockedSessionId);
    const links = [...this.links].map(
      ([link, named]): LinkSummary => ({
        role: link.attach.peerIsReceiver ? "receiver" : "sender",
        ...named,
        name: shortened(link.attach.name),
        sessionId: sessionIds.get(link) ?? null,
        isWaiting: !link.isOpen,
      }),
    );
    return { id, remoteAddress, remotePort, secure, namespace, ...introduction, keys, openedAtMs, links };
  }

  close(error: ErrorCondition): void {
    this.connection.close(error);
  }

  /** Whatever the client has already asked for is answered first, if that can be done in time. */
  closeGracefully(description: string): void {
    if (this.isClosing) return;
    const error = { condition: Condition.connectionForced, description };
    this.closeAfter(FRONT_LIMITS.shutdownMs, error);
    this.isClosing = true;
    this.receivers.stop();
    this.receivers.sendLastAnswers();
    this.connection.closeWhenAnswered(error);
  }

  async authenticate({ mechanism, response, hostname }: SaslInit): Promise<boolean> {
    this.addressedAs(hostname);
    if (mechanism !== "PLAIN") return true;
    const [, keyName = "", key = ""] = response.toString().split("\0");
    try {
      this.saslGrant = await this.front.authenticator.authenticateKey(keyName, key, this.caller);
      return true;
    } catch (error) {
      this.log.failed("SASL PLAIN", "", error);
      return false;
    }
  }

  opened(open: PeerOpen): void {
    this.addressedAs(open.hostname);
    this.introduction = introductionOf(open);
    this.sdk = sdkOf(this.product);
    this.connection.transport.acknowledgesAtOnce = this.sdk === "javascript";
    this.connection.transport.statesOutcomesFirst = this.sdk === "dotnet" || this.sdk === "retiredDotnet";
    try {
      // Only now, because SASL has no way to say that the namespace is full.
      if (this.saslGrant !== null) this.access.add(this.saslGrant);
    } catch (error) {
      this.close(this.log.failed("open", "", error));
    }
  }

  linkRequested(link: ClientLink, request: LinkRequest): void {
    this.setUp.step();
    const terminus = link instanceof IncomingLink ? link.attach.target : link.attach.source;
    const address = terminus?.isCoordinator ? "coordinator" : (terminus?.address ?? "");
    this.attach(link, address, request).catch((error: unknown) => {
      link.close(this.log.failed("attach", address, error));
    });
  }

  closed(error: ErrorCondition | null, cause?: unknown): void {
    this.isClosing = true;
    this.deadline?.cancel();
    this.access.close();
    this.registry.remove(this);
    const { logger } = this.front;
    const fields = { connection: this.id, remoteAddress: this.remoteAddress };
    const why = { ...fields, condition: error?.condition, reason: error?.description };
    if (cause !== undefined) logger.error({ ...fields, err: cause }, "AMQP connection failed");
    else if (error === null || error.condition === Condition.connectionForced)
      logger.debug(why, "AMQP connection closed");
    else logger.info(why, "AMQP connection refused");
  }

  private async attach(link: ClientLink, text: string, request: LinkRequest): Promise<void> {
    checkLinkRequest(request);
    if (link instanceof IncomingLink && link.attach.target?.isCoordinator) {
      this.track(link, text, null);
      this.transactions.acceptCoordinator(link);
      return;
    }
    const address = parseAddress(text);
    if (address.path === TOKEN_NODE) {
      if (link instanceof IncomingLink) this.claimTokenNode(link);
      attachToNode(this.tokenRequests, link, request, new TokenNode(this, this.caller));
      return;
    }
    if (address.path === "") throw new RefusalError("notAllowed", "A link needs the address of an entity.");
    this.track(link, text, address.management ? null : identifierOf(link.attach, request));
    if (address.management) {
      this.access.guard(link, address, KNOWN_RIGHTS);
      attachToNode(this.managementRequests, link, request, new ManagementNode(this, address));
      return;
    }
    this.transactions.noteEntityLink(link.session);
    if (link instanceof IncomingLink) return attachSender(this, link, address, request);
    // Python's receivers all state a limit of 1 MiB, and its users expect larger messages as they get on Azure.
    if (this.sdk !== "python") link.peerMaxMessageBytes = request.maxMessageBytes;
    return (request.distributionMode === "copy" ? attachBrowser : attachReceiver)(this, link, address, request);
  }

  /** Azure allows one sender at a time, and the Go SDK recovers its connection on these words. */
  private claimTokenNode(link: IncomingLink): void {
    if (this.tokenSender !== null && !this.tokenSender.isClosed) {
      throw new RefusalError("notAllowed", `A link to connection '${this.id}' $cbs node has already been opened.`);
    }
    this.tokenSender = link;
  }

  /** The name in a client's connection string outranks that of a custom endpoint which it connects through. */
  private addressedAs(hostname: string | null): void {
    if (hostname) this.caller = { ...this.caller, host: hostname.toLowerCase() };
  }

  private admit(namespace: string): void {
    this.registry.admit(this, namespace);
    this.connection.trust(namespace);
    this.isAdmitted = true;
    this.watchUse();
  }

  private track(link: ClientLink, address: string, identifier: string | null): void {
    this.links.set(link, { address: normalizePath(address), identifier });
    this.setUp.linkAsked();
    this.watchUse();
    link.onClose(() => {
      this.links.delete(link);
      this.setUp.step();
      this.watchUse();
    });
  }

  private watchUse(): void {
    if (!this.isAdmitted || this.isClosing) return;
    this.deadline?.cancel();
    if (this.links.size > 0) return;
    this.closeAfter(FRONT_LIMITS.unusedConnectionMs, {
      condition: Condition.connectionForced,
      description: `The connection had no links for ${FRONT_LIMITS.unusedConnectionMs / 1000} seconds.`,
    });
  }

  private closeAfter(delayMs: number, error: ErrorCondition): void {
    this.deadline?.cancel();
    this.deadline = this.front.runtime.steadyClock.after(delayMs, () => this.close(error));
  }
}

function attachToNode(requests: RequestReply, link: ClientLink, request: LinkRequest, node: RequestNode): void {
  checkReplySource(request);
  if (link instanceof IncomingLink) requests.acceptRequests(link, node);
  else requests.acceptReplies(link, node);
}
