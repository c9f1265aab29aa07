import { type ClusterContext, nodeIdOf } from "./context.ts";
import type { DialledPeer } from "./peers/mesh.ts";
import { heartbeatMs } from "./timing.ts";

/**
 * Judges whether this gateway's clients would be better served by another. A broker that nobody reaches is no reason,
 * and of gateways that hear each other, one that reaches the most always stays.
 */
export class Reach {
  /** The process ids of the brokers that hold containers and that this node has lately heard, itself included. */
  brokers: readonly string[] = [];
  isCutOff = false;
  private worseSinceMs: number | null = null;
  private readonly listeners: Array<() => void> = [];

  constructor(
    private readonly context: ClusterContext,
    private readonly processId: string,
  ) {}

  /** Calls back whenever `isCutOff` has changed. */
  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  review(peers: readonly DialledPeer[], holdsContainers: boolean): void {
    const { runtime, timing, logger } = this.context;
    const nowMs = runtime.steadyClock.nowMs();
    // Shorter than the time that a verdict takes, so the last words of a frozen node, or about one, never decide it.
    const recent = peers.filter(({ report, heardAtMs }) => report !== null && nowMs - heardAtMs < timing.leaseMs / 2);
    const holders = recent.filter(({ report }) => report?.containers.length).map(({ member }) => member.processId);
    this.brokers = holdsContainers ? [this.processId, ...holders] : holders;

    const evidence = this.evidence(peers, recent);
    this.worseSinceMs = evidence === null ? null : (this.worseSinceMs ?? nowMs);
    // A witness whose own path is cut one way hears the broker for a lease more, and each takes a heartbeat to notice.
    const verdictMs = timing.leaseMs + 3 * heartbeatMs(timing);
    const isCutOff = this.worseSinceMs !== null && nowMs - this.worseSinceMs >= verdictMs;
    if (isCutOff === this.isCutOff) return;
    this.isCutOff = isCutOff;
    if (evidence === null) logger.info({}, "This gateway is no longer cut off, and takes clients again");
    else logger.error(evidence, "This gateway is cut off, and sends its clients to the others");
    for (const listener of this.listeners) listener();
  }

  private evidence(
    peers: readonly DialledPeer[],
    recent: readonly DialledPeer[],
  ): { readonly unreachable: string[] } | null {
    const connected = peers.filter(({ report }) => report !== null).map(({ member }) => member.processId);
    for (const { report } of recent) {
      const theirs = report?.reaches ?? [];
      const missing = theirs.filter((broker) => broker !== this.processId && !connected.includes(broker));
      if (missing.length > 0 && this.brokers.every((broker) => theirs.includes(broker)))
        return { unreachable: missing.map(nodeIdOf) };
    }
    // One that hears nobody has no witness, and nothing to offer.
    const isAlone = connected.length === 0 && this.brokers.length === 0;
    if (!isAlone || peers.every(({ member }) => member.role === "broker")) return null;
    return { unreachable: peers.map(({ member }) => nodeIdOf(member.processId)) };
  }
}
