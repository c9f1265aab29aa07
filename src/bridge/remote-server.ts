import { randomUUID } from "node:crypto";
import { connect, isIP } from "node:net";
import { connect as connectTls } from "node:tls";
import { ClientConnection } from "../amqp/client/connection.ts";
import { asText } from "../amqp/codec/values.ts";
import { TOKEN_LIFETIME_MS, tokenFor } from "../auth/client-token.ts";
import type { ServerAccess } from "../auth/connection-string.ts";
import { unbracketed } from "../base/hosts.ts";
import type { Backoff } from "./backoff.ts";
import { RequestLinks } from "./requests.ts";

export interface SignedIn {
  readonly connection: ClientConnection;
  /** As the server names itself. */
  readonly product: string | null;
}

/** One of the bridge's two servers, and one connection to it, which is made again when it has been lost. */
export class RemoteServer {
  private signingIn: Promise<SignedIn> | null = null;
  private connection: ClientConnection | null = null;
  private renewal: NodeJS.Timeout | undefined;

  private isClosed = false;

  constructor(
    private readonly access: ServerAccess,
    private readonly version: string,
    readonly backoff: Backoff,
  ) {}

  signIn(): Promise<SignedIn> {
    if (this.isClosed) return Promise.reject(new Error("The bridge has stopped."));
    if (this.signingIn === null || this.connection?.failure) this.signingIn = this.dial();
    return this.signingIn;
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.renewal);
    this.connection?.close();
  }

  private async dial(): Promise<SignedIn> {
    clearInterval(this.renewal);
    const { baseUrl } = this.access;
    const { protocol, hostname } = new URL(baseUrl);
    const isSecure = protocol === "https:";
    const host = unbracketed(hostname);
    const port = Number(/:(\d+)$/.exec(baseUrl)?.[1] ?? (isSecure ? 5671 : 5672));
    const socket = isSecure
      ? connectTls({ host, port, servername: isIP(host) ? undefined : host })
      : connect(port, host);
    const properties = { product: "busway bridge", version: this.version };
    const connection = new ClientConnection(socket, { containerId: randomUUID(), hostname, properties });
    this.connection = connection;
    try {
      const product = asText((await connection.opened).get("product"));
      await this.putToken(connection, hostname);
      // One that fails is made up for by the next, before the token runs out.
      this.renewal = setInterval(() => this.putToken(connection, hostname).catch(() => {}), TOKEN_LIFETIME_MS / 4);
      return { connection, product };
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  private async putToken(connection: ClientConnection, hostname: string): Promise<void> {
    const token = tokenFor(this.access, "", Date.now());
    if (token === null) return;
    const links = new RequestLinks(connection, "$cbs");
    const properties = { operation: "put-token", type: "servicebus.windows.net:sastoken", name: `sb://${hostname}/` };
    await links.request(properties, token).finally(() => links.close());
  }
}
