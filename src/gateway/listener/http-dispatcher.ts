import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Logger } from "../../base/logger.ts";
import { RefusalError } from "../../model/errors.ts";
import {
  type ClientInfo,
  type HttpExchange,
  type HttpFront,
  sendJson,
  type UpgradeExchange,
  type UpgradeFront,
} from "../../model/fronts.ts";
import { LIMITS } from "../../model/limits.ts";
import { HTTP_STATUS } from "../http-status.ts";
import { describeRequest } from "./request-context.ts";

export interface HttpRoutes {
  /** Answered whoever asks, and however: load balancers and orchestrators check in plaintext. */
  readonly health: HttpFront;
  readonly requests: readonly HttpFront[];
  /** By the first segment of the path, in lower case. */
  readonly upgrades: ReadonlyMap<string, UpgradeFront>;
}

export interface HttpOptions {
  readonly routes: HttpRoutes;
  readonly logger: Logger;
  readonly hostnames: readonly string[];
  readonly handshakeTimeoutMs: number;
  admits(client: ClientInfo): boolean;
}

/** Messaging over HTTP carries a message's properties as headers. */
const MAX_HEADER_BYTES = 2 * LIMITS.headerBytes;

/** Longer than clients and load balancers keep an idle connection, so that they never reuse one as we close it. */
const KEEP_ALIVE_MS = 125_000;

/** How long a refused client has to read why. Closing on unread input would reset the socket and lose the answer. */
const LINGER_MS = 2_000;

/** By the code of Node's error. */
const UNREADABLE: Readonly<Record<string, readonly [status: number, message: string]>> = {
  HPE_HEADER_OVERFLOW: [431, `The headers are larger than the limit of ${MAX_HEADER_BYTES} bytes.`],
  ERR_HTTP_REQUEST_TIMEOUT: [408, "The headers did not arrive in time."],
};

/** For the refusals that a front leaves to us. */
const STATUS = { ...HTTP_STATUS, notAllowed: 403 };

const PLAINTEXT_REFUSED = "This server needs TLS from other machines. Use https, or start it with --allow-plaintext.";

/** Parses HTTP on the sockets that it is given, and finds the front for each request. */
export class HttpDispatcher {
  keepsAlive = true;
  private readonly server: Server;
  private readonly unanswered = new Set<ServerResponse>();

  constructor(private readonly options: HttpOptions) {
    this.server = createServer({
      maxHeaderSize: MAX_HEADER_BYTES,
      headersTimeout: options.handshakeTimeoutMs,
      connectionsCheckingInterval: Math.ceil(options.handshakeTimeoutMs / 4),
      keepAliveTimeout: KEEP_ALIVE_MS,
      // A relayed upload may stream for any time. Whoever reads a body watches it for stalls.
      requestTimeout: 0,
    });
    // Node would silently drop those past the 2,000th. Their size is bounded already.
    this.server.maxHeadersCount = 0;
    this.server.on("request", (request, response) => void this.answer(request, response));
    this.server.on("upgrade", (request, socket, head) => void this.upgrade(request, socket, head));
    this.server.on("clientError", (error, socket) => this.refuseUnreadable(error, socket));
    // Node enforces its deadlines only on a server that has said this, and ours never opens a port itself.
    this.server.emit("listening");
  }

  get isBusy(): boolean {
    return this.unanswered.size > 0;
  }

  accept(socket: Socket): void {
    this.server.emit("connection", socket);
    socket.resume();
  }

  /** Closes idle connections now, and the others after their answer. */
  close(): void {
    for (const response of this.unanswered) response.shouldKeepAlive = false;
    this.server.close();
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // Its headers came late and it has been refused, so it must not act.
    if (request.socket.writableEnded) return;
    if (!this.keepsAlive) response.shouldKeepAlive = false;
    this.unanswered.add(response);
    response.once("close", () => this.unanswered.delete(response));
    try {
      await this.route({ request, response, context: describeRequest(request, this.options.hostnames) });
    } catch (error) {
      const { status, message } = this.explain(error);
      if (response.headersSent) response.destroy();
      else sendError(response, status, message);
    }
  }

  private async route(exchange: HttpExchange): Promise<void> {
    const { health, requests } = this.options.routes;
    if (await health.serve(exchange)) return;
    if (!this.options.admits(exchange.context)) return sendError(exchange.response, 403, PLAINTEXT_REFUSED);
    for (const front of requests) if (await front.serve(exchange)) return;
    for (const front of requests) if (await front.serveUnclaimed?.(exchange)) return;
    sendError(exchange.response, 404, "Nothing is served at this path with this method.");
  }

  private async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    if (socket.writableEnded) return;
    try {
      if (request.headers.upgrade?.toLowerCase() !== "websocket") return this.declineUpgrade(request, head);
      await this.routeUpgrade({ request, socket, head, context: describeRequest(request, this.options.hostnames) });
    } catch (error) {
      const { status, message } = this.explain(error);
      refuseAndClose(socket, status, message);
    }
  }

  private async routeUpgrade(exchange: UpgradeExchange): Promise<void> {
    const { socket, context } = exchange;
    if (!this.options.admits(context)) return refuseAndClose(socket, 403, PLAINTEXT_REFUSED);
    const front = this.options.routes.upgrades.get(context.segments[0]?.toLowerCase() ?? "");
    if (front === undefined) return refuseAndClose(socket, 404, "No WebSocket is served at this path.");
    await front.upgrade(exchange);
  }

  /** Java's HttpClient offers HTTP/2 with each first request. Node cannot decline, so it reads the request again. */
  private declineUpgrade(request: IncomingMessage, head: Buffer): void {
    const { method, url, httpVersion, rawHeaders, socket } = request;
    const headers = rawHeaders.flatMap((name, index) =>
      index % 2 === 1 || /^(upgrade|http2-settings)$/i.test(name) ? [] : `${name}: ${rawHeaders[index + 1]}\r\n`,
    );
    const start = Buffer.from(`${method} ${url} HTTP/${httpVersion}\r\n${headers.join("")}\r\n`, "latin1");
    socket.pause().unshift(Buffer.concat([start, head]));
    this.accept(socket);
  }

  /** Node calls this again for each further piece of input. */
  private refuseUnreadable({ code = "" }: NodeJS.ErrnoException, socket: Duplex): void {
    if (socket.writableEnded) return;
    const isMidAnswer = [...this.unanswered].some((response) => response.socket === socket && response.headersSent);
    const [status, message] = UNREADABLE[code] ?? [400, `The request is not valid HTTP (${code}).`];
    if (socket.writable && !isMidAnswer) refuseAndClose(socket, status, message);
    else socket.destroy();
  }

  private explain(error: unknown): { status: number; message: string } {
    if (error instanceof RefusalError) return { status: STATUS[error.kind], message: error.message };
    this.options.logger.error({ err: error }, "an HTTP request failed");
    return { status: 500, message: "The server could not handle the request. Its log says why." };
  }
}

function sendError(response: ServerResponse, status: number, message: string): void {
  sendJson(response, status, { error: { message } });
}

function refuseAndClose(socket: Duplex, status: number, message: string): void {
  const body = JSON.stringify({ error: { message } });
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "Connection: close",
    "Content-Type: application/json; charset=utf-8",
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`);
  socket.resume();
  const linger = setTimeout(() => socket.destroy(), LINGER_MS).unref();
  socket.once("close", () => clearTimeout(linger));
}
