import type { StandbyStatus, UnitStatus } from "../../cluster/status.ts";
import { DEAD_LETTER_REASONS } from "../../model/mishaps.ts";
import { type Exposition, formatLabels } from "./exposition.ts";
import type { Measurements } from "./measurements.ts";

export function writeBrokerMetrics(out: Exposition, { commits, moves, mishaps }: Measurements): void {
  commits.write(out, "commit_duration_seconds", "How long this broker's commits took.");
  const deadLettered = out.family(
    "counter",
    "messages_dead_lettered_total",
    "Messages that this broker dead-lettered.",
  );
  for (const reason of [...DEAD_LETTER_REASONS, "other"] as const) {
    deadLettered.add(mishaps.of(reason), formatLabels({ reason }));
  }
  out.family("counter", "messages_expired_total", "Messages whose time to live ran out.").add(mishaps.of("expired"));
  const lost = out.family("counter", "locks_lost_total", "Locks that ran out while a receiver held them.");
  lost.add(mishaps.of("messageLockLapsed"), formatLabels({ of: "message" }));
  lost.add(mishaps.of("sessionLockLapsed"), formatLabels({ of: "session" }));
  const gained = out.family("counter", "container_moves_total", "Containers that this broker took over from another.");
  for (const [reason, total] of Object.entries(moves)) gained.add(total, formatLabels({ reason }));
}

function writeStandbyMetrics(out: Exposition, standbys: readonly StandbyStatus[]): void {
  const up = out.family("gauge", "standby_store_up", "Whether a store answers a node that waits for a promotion.");
  const lag = out.family("gauge", "standby_lag_seconds", "The age of the last commit that a standby has replayed.");
  for (const { store, state, lagMs } of standbys) {
    const labels = formatLabels({ store: store ?? "(gateway)" });
    up.add(Number(state !== "down"), labels);
    if (lagMs !== null) lag.add(lagMs / 1000, labels);
  }
}

export function writeUnitMetrics(out: Exposition, { nodes, stores, containers, standbys }: UnitStatus): void {
  out.family("gauge", "standby", "Whether this node waits for a promotion.").add(Number(standbys !== undefined));
  if (standbys !== undefined) {
    writeStandbyMetrics(out, standbys);
    return;
  }
  const nodeUp = out.family("gauge", "node_up", "Whether this node hears that one.");
  const owned = out.family("gauge", "node_containers", "Containers that a node serves.");
  const load = out.family("gauge", "node_operations_per_second", "The load that placement goes by.");
  for (const node of nodes) {
    const labels = formatLabels({ node: node.id, role: node.role });
    nodeUp.add(Number(node.state !== "unreachable"), labels);
    owned.add(node.containers, labels);
    load.add(node.load, labels);
  }
  const storeUp = out.family("gauge", "store_up", "Whether any broker can use a messaging store.");
  for (const { name, state } of stores) storeUp.add(Number(state === "up"), formatLabels({ store: name }));
  const unserved = containers.filter(({ owner }) => owner === null);
  out.family("gauge", "unserved_containers", "Containers that have no owner.").add(unserved.length);
}
