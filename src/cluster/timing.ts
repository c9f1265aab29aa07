export interface ClusterTiming {
  /** How long a silent broker keeps its containers, and a silent node its connections. */
  readonly leaseMs: number;
  /** A command that no owner has taken in this time is refused as `serverBusy`. */
  readonly ownerWaitMs: number;
  /** A command that an owner took and has not answered this long after its submission gets `timeout`. */
  readonly commandDeadlineMs: number;
  /** How often a broker looks in each messaging store for containers without an owner. */
  readonly claimPollMs: number;
  /** How long a free container is left to the broker that is expected to take it. */
  readonly claimGraceMs: number;
  /** How long a node whose connection has closed has to show that it is alive: first to a peer, and then to a store. */
  readonly reconnectGraceMs: number;
  /** How often a node reads the unit's members, containers and premium namespaces from the gateway store. */
  readonly membershipPollMs: number;
  readonly callTimeoutMs: number;
  readonly placementIntervalMs: number;
  /** The time constant over which load is smoothed. */
  readonly loadWindowMs: number;
  /** Placement rests this long after a failover or an outage, when load says little about what will follow. */
  readonly calmAfterOutageMs: number;
  /** A container's copy in the store that it has left is kept this long, while standbys catch up with its new one. */
  readonly keepOldCopyMs: number;
}

export const DEFAULT_TIMING: ClusterTiming = {
  leaseMs: 3_000,
  ownerWaitMs: 20_000,
  commandDeadlineMs: 30_000,
  claimPollMs: 250,
  claimGraceMs: 750,
  reconnectGraceMs: 125,
  membershipPollMs: 1_000,
  callTimeoutMs: 15_000,
  placementIntervalMs: 1_000,
  loadWindowMs: 5_000,
  calmAfterOutageMs: 10_000,
  keepOldCopyMs: 10_000,
};

/** Of leases and of connections. A longer lease does not slow it, so leases can be raised one node at a time. */
export function heartbeatMs(timing: ClusterTiming): number {
  return Math.min(timing.leaseMs, DEFAULT_TIMING.leaseMs) / 6;
}
