import type { Authenticator } from "../../auth/authenticator.ts";
import type { Logger } from "../../base/logger.ts";
import type { StandbyStatus, UnitStatus } from "../../cluster/status.ts";
import { MetricsFront } from "../../gateway/metrics/metrics-front.ts";
import { explainFailure } from "../../gateway/operations/refusals.ts";
import { RefusalError } from "../../model/errors.ts";
import { type HttpExchange, type HttpFront, sendJson } from "../../model/fronts.ts";

const WAITING = "This node waits for its PostgreSQL standby to be promoted, and serves nothing until then.";

export interface StandbyFrontOptions {
  readonly authenticator: Authenticator;
  readonly logger: Logger;
  readonly isDevelopment: boolean;
  standbys(): readonly StandbyStatus[];
}

/** Status and metrics, to those who may see them on a node that serves. All else is told to try again. */
export class StandbyFront implements HttpFront {
  private readonly metrics: MetricsFront;

  constructor(private readonly options: StandbyFrontOptions) {
    this.metrics = new MetricsFront({ ...options, broker: null, gateway: null, status: () => this.status() });
  }

  async serve(exchange: HttpExchange): Promise<boolean> {
    const { authenticator, logger, isDevelopment } = this.options;
    const { request, response, context } = exchange;
    const path = request.method === "GET" && !context.query.has("api-version") ? context.segments.join("/") : null;
    if (path === "metrics") return this.metrics.serve(exchange);
    try {
      if (path !== "$api/status") throw new RefusalError("serverBusy", WAITING);
      if (!isDevelopment || context.foreignSite)
        await authenticator.authorizeUnit(request.headers.authorization, context);
      sendJson(response, 200, this.status());
    } catch (error) {
      sendJson(response, ...explainFailure(logger, context, error));
    }
    return true;
  }

  /** It has not joined the unit, and so knows of no nodes or containers. */
  private status(): UnitStatus {
    const standbys = this.options.standbys();
    return {
      nodes: [],
      lostNodes: [],
      gatewayStore: "down",
      stores: [],
      containers: [],
      moves: [],
      storeMoves: [],
      copyFaults: [],
      standbys,
    };
  }
}
