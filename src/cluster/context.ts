import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import type { ClusterTiming } from "./timing.ts";

/** What every part of a node is given. */
export interface ClusterContext {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly timing: ClusterTiming;
}

/** A process id is a node id and a random suffix, so that a node that starts again inherits no lease. */
export function newProcessId(nodeId: string, runtime: Runtime): string {
  return `${nodeId}/${runtime.random.bytes(8).toString("hex")}`;
}

export function nodeIdOf(processId: string): string {
  return processId.slice(0, processId.lastIndexOf("/"));
}

/** Short whatever the node id is, and tells an eavesdropper nothing. */
export function randomPartOf(processId: string): string {
  return processId.slice(processId.lastIndexOf("/") + 1);
}
