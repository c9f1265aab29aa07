import type { Authenticator } from "../auth/authenticator.ts";
import type { ArmServices } from "../gateway/arm/call.ts";
import { isForResourceManager } from "../gateway/arm/request-shape.ts";
import type { GatewayParts } from "../gateway/metrics/gateway-metrics.ts";
import type { Services } from "../gateway/operations/services.ts";
import type { HttpFront } from "../model/fronts.ts";
import { lazy } from "./lazy-fronts.ts";
import type { UnitMember } from "./unit-member.ts";

/** `/$api` and `/$dev`. The path is judged here so that no other request loads their libraries. */
export function operationsFront(services: Services): HttpFront & { close(): Promise<void> } {
  let close = async (): Promise<void> => {};
  const front = lazy(async () => {
    const { OperationsFront } = await import("../gateway/operations/front.ts");
    const loaded = new OperationsFront(services);
    close = () => loaded.close();
    return loaded;
  });
  return {
    async serve(exchange) {
      const [first] = exchange.context.segments;
      return (first === "$api" || first === "$dev") && (await front()).serve(exchange);
    },
    close: () => close(),
  };
}

export function resourceManagerFront(services: ArmServices): HttpFront {
  const front = lazy(async () => {
    const { ArmFront } = await import("../gateway/arm/front.ts");
    return new ArmFront(services);
  });
  return {
    serve: async (exchange) => (await isForResourceManager(exchange, services)) && (await front()).serve(exchange),
  };
}

export function metricsFront(
  member: UnitMember,
  authenticator: Authenticator,
  gateway: GatewayParts | null,
): HttpFront {
  const { logger, isDevelopment, node } = member;
  const front = lazy(async () => {
    const { MetricsFront } = await import("../gateway/metrics/metrics-front.ts");
    const broker = node.peers.self.role === "gateway" ? null : member.measurements;
    return new MetricsFront({ authenticator, logger, isDevelopment, broker, gateway, status: () => node.status() });
  });
  return {
    async serve(exchange) {
      const { request, context } = exchange;
      // With an api-version it is an administration client asking for an entity of this name.
      const isOurs = request.method === "GET" && context.path === "/metrics" && !context.query.has("api-version");
      return isOurs && (await front()).serve(exchange);
    },
  };
}
