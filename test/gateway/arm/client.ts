import { onTestFinished } from "vitest";
import { createDevelopmentToken } from "../../../src/auth/jwt.ts";
import type { ServerOptions } from "../../../src/server/options.ts";
import { startSecuredServer } from "../../support/secured-server.ts";

export const SUBSCRIPTION = "/subscriptions/00000000-0000-0000-0000-000000000001";
export const GROUP = `${SUBSCRIPTION}/resourceGroups/main`;
export const bus = (name: string) => `${GROUP}/providers/Microsoft.ServiceBus/namespaces/${name}`;
export const relay = (name: string) => `${GROUP}/providers/Microsoft.Relay/namespaces/${name}`;
export const SHOP = bus("shop");

export const developmentToken = (...roles: string[]) =>
  createDevelopmentToken({ subject: "ann", roles, expiresAtMs: Date.now() + 3_600_000 });

export function armClient(port: number, token: string | null) {
  const send = async (method: string, path: string, body?: unknown) => {
    const version = path.includes("api-version") ? "" : `${path.includes("?") ? "&" : "?"}api-version=2024-01-01`;
    const response = await fetch(new URL(`${path}${version}`, `http://127.0.0.1:${port}`), {
      method,
      headers: token === null ? {} : { authorization: `Bearer ${token}` },
      body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: text === "" ? null : JSON.parse(text) };
  };
  const succeed = async (method: string, path: string, body?: unknown) => {
    const reply = await send(method, path, body);
    if (reply.status >= 300) throw new Error(`${method} ${path} gave ${reply.status}: ${JSON.stringify(reply.body)}`);
    return reply.body;
  };
  return {
    send,
    succeed,
    get: (path: string) => succeed("GET", path),
    put: (path: string, properties: object = {}) => succeed("PUT", path, { properties }),
    names: async (path: string) => (await succeed("GET", path)).value.map(({ name }: { name: string }) => name),
    /** Such as "404 EntityNotFound", or "200". */
    async outcome(method: string, path: string, body?: unknown) {
      const reply = await send(method, path, body);
      return `${reply.status} ${reply.body?.error?.code ?? ""}`.trim();
    },
  };
}

/** A development server that has the namespace `shop`. Called within a test. */
export async function startWithShop(options: Partial<ServerOptions> = {}) {
  const server = await startSecuredServer({ development: "on", ...options });
  onTestFinished(() => server.stop());
  const as = async (...roles: string[]) => armClient(server.port, await developmentToken(...roles));
  const arm = await as("Manage");
  await arm.succeed("PUT", SHOP, { location: "northeurope" });
  return { server, catalog: server.catalog, arm, as };
}
