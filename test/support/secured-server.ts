import { createSignature } from "../../src/auth/signature.ts";
import type { Logger } from "../../src/base/logger.ts";
import type { ServerOptions } from "../../src/server/options.ts";
import { startServer } from "../../src/server/server.ts";

export const ROOT_KEY_NAME = "RootManageSharedAccessKey";
export const ROOT_KEY = "root-key-of-the-default-namespace";

/** A server in this process, outside development mode, with its catalog at hand and all that it logs kept. */
export async function startSecuredServer(options: Partial<ServerOptions> = {}) {
  const logged: string[] = [];
  const keep = (fields: object, message: string) => {
    const withErrors = (_: string, value: unknown) => (value instanceof Error ? value.stack : value);
    logged.push(`${message} ${JSON.stringify(fields, withErrors)}`);
  };
  const logger: Logger = { debug: keep, info: keep, warn: keep, error: keep };
  const server = await startServer({
    storage: { kind: "memory" },
    host: "127.0.0.1",
    ports: [{ port: 0, optional: false }],
    development: "off",
    rootKey: ROOT_KEY,
    logger,
    stopNoticeMs: 0,
    ...options,
  });
  return { ...server, port: server.ports[0]!, logged };
}

export type SecuredServer = Awaited<ReturnType<typeof startSecuredServer>>;

export function sign({ path = "", keyName = ROOT_KEY_NAME, key = ROOT_KEY, lifetimeMs = 3_600_000 } = {}) {
  return createSignature({ resource: `sb://localhost/${path}`, keyName, key, expiresAtMs: Date.now() + lifetimeMs });
}

export function atomEntry(description: string, content = "") {
  const namespaces = `xmlns="http://schemas.microsoft.com/netservices/2010/10/servicebus/connect" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"`;
  const inner = `<${description} ${namespaces}>${content}</${description}>`;
  return `<entry xmlns="http://www.w3.org/2005/Atom"><content type="application/xml">${inner}</content></entry>`;
}
