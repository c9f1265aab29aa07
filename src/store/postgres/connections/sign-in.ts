/** One connection to one IP address or socket: TLS as `sslmode` says, then authentication. */

import type { Socket } from "node:net";
import { type ConnectionOptions, TLSSocket } from "node:tls";
import pg from "pg";
import type { Logger } from "../../../base/logger.ts";
import { messageOf, StoreSetupError } from "../../errors.ts";
import type { Address, Host } from "../url/address.ts";
import { passwordFromFile } from "../url/client-files.ts";
import { Connection, DEADLINE_MS, SilenceError, socketOf, sqlStateOf } from "./connection.ts";
import { TlsSettings } from "./tls-settings.ts";

/** What PostgreSQL's pg_hba.conf and PgBouncer answer to a connection that is, or is not, encrypted. */
const WRONG_ENCRYPTION = ["28000", "08P01"];
const METHOD_OF_EVENT = {
  authenticationCleartextPassword: "password",
  authenticationMD5Password: "md5",
  authenticationSASL: "scram-sha-256",
};
const HOW_TO_CHOOSE =
  "Choose sslrootcert=FILE to trust its authority, that with sslmode=verify-ca to accept any name in it, " +
  "or sslmode=no-verify to encrypt without a check";

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

export interface Target {
  readonly host: Host;
  /** An IP address, or a socket's folder. */
  readonly at: string;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

class TlsNotOfferedError extends Error {}
class HandshakeError extends Error {}
class CertificateError extends StoreSetupError {}

export class SignIn {
  private readonly tlsSettings: TlsSettings;
  private hasWarnedOfPlaintext = false;

  constructor(
    private readonly address: Address,
    private readonly logger: Logger,
  ) {
    this.tlsSettings = new TlsSettings(address);
  }

  async open(target: Target): Promise<Connection> {
    const mode = target.at.startsWith("/") ? "disable" : this.address.sslMode;
    const plain = (): Promise<Connection> => this.attempt(target, false);
    const encrypted = async (): Promise<Connection> =>
      this.attempt(target, await this.tlsSettings.optionsFor(target.host));
    if (mode === "disable") return plain();
    try {
      return await (mode === "allow" ? plain() : encrypted());
    } catch (first) {
      if (first instanceof TlsNotOfferedError && mode === "prefer") return plain();
      const isRefusal = WRONG_ENCRYPTION.includes(sqlStateOf(first) ?? "");
      const mayDoBetter = isRefusal || first instanceof HandshakeError || first instanceof CertificateError;
      if (!mayDoBetter || (mode !== "allow" && mode !== "prefer")) throw first;
      const connection = await (mode === "allow" ? encrypted() : plain()).catch((second: unknown) => {
        throw second instanceof TlsNotOfferedError || sqlStateOf(second) === "28000" ? first : second;
      });
      if (mode === "prefer") this.warnOfPlaintext(first);
      return connection;
    }
  }

  private async attempt(target: Target, ssl: ConnectionOptions | false): Promise<Connection> {
    const { host, at, timeoutMs, signal } = target;
    const { user, database, parameters } = this.address;
    signal.throwIfAborted();
    const authentication = new Authentication(this.address, host, ssl !== false);
    const client = new pg.Client({
      host: at,
      port: host.port,
      user,
      database,
      password: () => authentication.password(),
      enableChannelBinding: authentication.mayBind,
      ssl,
      sslnegotiation: ssl && parameters.sslnegotiation === "direct" ? "direct" : "postgres",
      options: parameters.options,
      application_name: parameters.application_name ?? parameters.fallback_application_name ?? "busway",
      keepAlive: Number(parameters.keepalives ?? 1) !== 0,
      keepAliveInitialDelayMillis: Math.max(Number(parameters.keepalives_idle ?? 0) * 1000, 0) || DEADLINE_MS,
      query_timeout: Number(parameters.query_timeout ?? 0),
      types,
    });
    authentication.watch(client);
    client.on("error", () => {});
    const giveUp = (): void => void socketOf(client).destroy(new SilenceError());
    const timer = setTimeout(giveUp, timeoutMs);
    signal.addEventListener("abort", giveUp);
    try {
      const connected = client.connect();
      if (ssl) client.connection.once("sslconnect", () => guardParser(socketOf(client)));
      else guardParser(socketOf(client));
      await connected;
      authentication.checkOutcome();
      return new Connection(client);
    } catch (error) {
      const explained = this.explain(error, socketOf(client));
      socketOf(client).destroy();
      throw explained;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
    }
  }

  private explain(error: unknown, socket: Socket): unknown {
    const { sslMode } = this.address;
    if (error instanceof pg.DatabaseError || error instanceof SilenceError || error instanceof StoreSetupError) {
      return error;
    }
    if (!(socket instanceof TLSSocket)) {
      if (!messageOf(error).includes("does not support SSL")) return error;
      return new TlsNotOfferedError(`the server offers no TLS, which sslmode=${sslMode} needs`);
    }
    // A connection that is not checked has an authorizationError too, and goes on.
    if (!socket.authorizationError || String(socket.authorizationError) !== (error as NodeJS.ErrnoException).code) {
      return new HandshakeError(`TLS failed: ${messageOf(error).trim()}`);
    }
    const difference = sslMode === "require" ? "Unlike psql, Busway checks it under sslmode=require. " : "";
    return new CertificateError(
      `its certificate is not accepted (${messageOf(error).trim()}). ${difference}${HOW_TO_CHOOSE}`,
    );
  }

  private warnOfPlaintext(error: unknown): void {
    if (this.hasWarnedOfPlaintext) return;
    this.hasWarnedOfPlaintext = true;
    const fields = { store: this.address.label, reason: messageOf(error) };
    this.logger.warn(fields, "Connected without TLS to a server that offers it, as sslmode=prefer allows");
  }
}

/** Holds a server to `require_auth` and `channel_binding`, before it is given a password. */
class Authentication {
  readonly mayBind: boolean;
  private method = "none";
  private isBound = false;
  private hasProvedItself = false;

  constructor(
    private readonly address: Address,
    private readonly host: Host,
    isEncrypted: boolean,
  ) {
    this.mayBind = isEncrypted && (address.parameters.channel_binding ?? "disable") !== "disable";
  }

  watch({ connection }: pg.Client): void {
    for (const [event, method] of Object.entries(METHOD_OF_EVENT)) {
      connection.on(event, ({ mechanisms }: { mechanisms?: readonly string[] }) => {
        this.method = method;
        this.isBound = this.mayBind && (mechanisms?.includes("SCRAM-SHA-256-PLUS") ?? false);
      });
    }
    // If the proof is wrong, `pg` fails the connection.
    connection.on("authenticationSASLFinal", () => {
      this.hasProvedItself = true;
    });
  }

  async password(): Promise<string> {
    const { parameters, paths, database, user } = this.address;
    this.checkMethod();
    const file = parameters.passfile ?? paths.passwords;
    const password =
      parameters.password ?? (await passwordFromFile(file, [this.host.name, String(this.host.port), database, user]));
    if (password) return password;
    throw new StoreSetupError(`it asks for a password, and there is none in the URL, in PGPASSWORD or in ${file}`);
  }

  checkOutcome(): void {
    if (this.method === "scram-sha-256" && !this.hasProvedItself) this.method = "none";
    this.checkMethod();
  }

  private checkMethod(): void {
    if (!this.address.authenticationMethods.includes(this.method)) {
      throw new StoreSetupError(`its method of authentication is '${this.method}', which require_auth does not allow`);
    }
    if (this.address.parameters.channel_binding === "require" && !(this.isBound && this.method === "scram-sha-256")) {
      throw new StoreSetupError("it does not offer SCRAM over TLS, which channel_binding=require needs");
    }
  }
}

/** `pg` throws out of the socket's listener on a message that it does not know, which would end the process. */
function guardParser(socket: Socket): void {
  for (const parse of socket.listeners("data") as Array<(bytes: Buffer) => void>) {
    socket.off("data", parse).on("data", (bytes: Buffer) => {
      try {
        parse(bytes);
      } catch (error) {
        const isUnknownMethod = messageOf(error).startsWith("Unknown authentication");
        const refusal = "it asks for GSSAPI or SSPI. Busway signs in with a password or a certificate";
        socket.destroy(isUnknownMethod ? new StoreSetupError(refusal) : new Error(messageOf(error)));
      }
    });
  }
}
