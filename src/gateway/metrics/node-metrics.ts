import type { UnitStatus } from "../../cluster/status.ts";
import { type Exposition, formatLabels } from "./exposition.ts";
import { COMMIT_BUCKETS_MS, type Measurements } from "./measurements.ts";

export function writeBrokerMetrics(out: Exposition, { commits, commitsTotalMs, moves }: Measurements): void {
  const latency = out.family("histogram", "commit_duration_seconds", "How long this broker's commits took.");
  let count = 0;
  for (const [bucket, limitMs] of COMMIT_BUCKETS_MS.entries()) {
    count += commits[bucket] ?? 0;
    latency.add(count, formatLabels({ le: Number.isFinite(limitMs) ? String(limitMs / 1000) : "+Inf" }), "_bucket");
  }
  latency.add(commitsTotalMs / 1000, "", "_sum");
  latency.add(count, "", "_count");
  const gained = out.family("counter", "container_moves_total", "Containers that this broker took over from another.");
  for (const [reason, total] of Object.entries(moves)) gained.add(total, formatLabels({ reason }));
}

export function writeUnitMetrics(out: Exposition, { nodes, stores, containers }: UnitStatus): void {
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
