/** Limits and fair shares hold work back or refuse it. Neither may lose, double, reorder or invent a message. */

import { DEFAULT_NAMESPACE } from "../../../src/model/definitions.ts";
import type { Life, SimulatedUnit } from "./unit.ts";

/** Says whether the work was seen to succeed. */
type Attempt = (work: (life: Life) => Promise<unknown>) => Promise<boolean>;

/** For a while the workload is over its rate, and may have no room for its large messages. */
export async function limitNamespace({ dice, scheduler }: SimulatedUnit, attempt: Attempt, durationMs: number) {
  // An update that lands late must not set the limits again.
  const limits: Record<string, number | null> = {
    maxOperationsPerSecond: dice.pick([2, 5, 20]),
    maxSizeInMegabytes: dice.pick([null, 1]),
  };
  const update = () => attempt(({ catalog }) => catalog.namespaces.update(DEFAULT_NAMESPACE, limits));
  await update();
  await scheduler.sleep(durationMs);
  Object.assign(limits, { maxOperationsPerSecond: null, maxSizeInMegabytes: null });
  while (!(await update()));
}

/** A second namespace in every container, beside which the workload has only its share of the commits. */
export async function addNeighbour(attempt: Attempt) {
  await attempt(({ catalog }) => catalog.namespaces.create("neighbour"));
  await attempt(({ catalog }) => catalog.entities.create("neighbour", "queue", "wide", { enablePartitioning: true }));
}
