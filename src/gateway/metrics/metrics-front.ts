import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { collectDefaultMetrics, Registry } from "prom-client";
import type { Authenticator } from "../../auth/authenticator.ts";
import type { Logger } from "../../base/logger.ts";
import type { UnitStatus } from "../../cluster/status.ts";
import { type HttpExchange, type HttpFront, sendJson } from "../../model/fronts.ts";
import type { Resource } from "../../model/paths.ts";
import { explainFailure } from "../operations/refusals.ts";
import { Exposition } from "./exposition.ts";
import { type GatewayParts, writeGatewayMetrics } from "./gateway-metrics.ts";
import type { Measurements } from "./measurements.ts";
import { writeBrokerMetrics, writeUnitMetrics } from "./node-metrics.ts";

export interface MetricsOptions {
  readonly authenticator: Authenticator;
  readonly logger: Logger;
  readonly isDevelopment: boolean;
  /** Null on a node that is only a gateway. */
  readonly broker: Measurements | null;
  /** Null on a node that is only a broker. */
  readonly gateway: GatewayParts | null;
  status(): UnitStatus;
}

/** No entity can have this name, so a token for it opens nothing else. */
const METRICS: Resource = { entity: null, path: "$metrics" };

/** Memory, CPU and event loop delay belong to the process, however many servers it runs. */
const processMetrics = new Registry();
collectDefaultMetrics({ register: processMetrics, eventLoopMonitoringPrecision: 100 });

/** Prometheus's `/metrics`. It answers whatever it is given. */
export class MetricsFront implements HttpFront {
  constructor(private readonly options: MetricsOptions) {}

  async serve({ request, response, context }: HttpExchange): Promise<boolean> {
    const { authenticator, logger, isDevelopment, broker, gateway, status } = this.options;
    const out = new Exposition();
    try {
      if (!isDevelopment || context.foreignSite) {
        await authenticator.authorizeUnit(request.headers.authorization, context, METRICS);
      }
      writeUnitMetrics(out, status());
      const failures = out.family("counter", "authentication_failures_total", "Wrong, expired or missing credentials.");
      failures.add(authenticator.failureCount);
      if (broker !== null) writeBrokerMetrics(out, broker);
      if (gateway !== null) await writeGatewayMetrics(out, gateway);
    } catch (error) {
      sendJson(response, ...explainFailure(logger, context, error));
      return true;
    }
    const ofProcess = await processMetrics.metrics();
    response.writeHead(200, { "Content-Type": processMetrics.contentType, "Cache-Control": "no-store" });
    response.write(ofProcess);
    // It fails only if the scraper has gone.
    await pipeline(Readable.from(out.parts()), response).catch(() => {});
    return true;
  }
}
