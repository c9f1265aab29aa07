import type { Catalog } from "../../catalog/index.ts";
import type { EntityClient } from "../../entity-client/index.ts";
import type { RefusalKind } from "../../model/errors.ts";
import { HTTP_STATUS } from "../http-status.ts";
import { type Exposition, formatLabels } from "./exposition.ts";
import { FRONT_NAMES, type Measurements } from "./measurements.ts";
import type { TimedRouter } from "./timed-router.ts";

export interface RequestParts {
  readonly catalog: Catalog;
  readonly entities: Pick<EntityClient, "throttleOf">;
  readonly refusals: Measurements["refusals"];
  readonly timedRouter: TimedRouter;
}

const REFUSAL_KINDS = Object.keys(HTTP_STATUS) as RefusalKind[];

/** Every series is there from the start, at 0, because `increase()` misses the event that begins one. */
export function writeRequestMetrics(out: Exposition, { catalog, entities, refusals, timedRouter }: RequestParts): void {
  const refused = out.family("counter", "refusals_total", "Requests that this gateway refused or failed.");
  for (const front of FRONT_NAMES) {
    for (const kind of REFUSAL_KINDS) refused.add(refusals[front].of(kind), formatLabels({ front, kind }));
  }

  const throttled = out.family("counter", "throttled_total", "Requests that met their namespace's rate limit here.");
  for (const { name: namespace } of catalog.namespaces.list()) {
    for (const [outcome, count] of Object.entries(entities.throttleOf(namespace)?.held ?? {})) {
      throttled.add(count, formatLabels({ namespace, outcome }));
    }
  }

  timedRouter.start();
  timedRouter.sends.write(out, "send_duration_seconds", "How long each message waited for its broker's answer.");
  timedRouter.settlements.write(out, "settlement_duration_seconds", "The same for each message that was settled.");
}
