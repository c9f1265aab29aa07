import { nodeIdOf } from "../context.ts";
import type { Member } from "./messages.ts";
import type { Outbound, OutboundServices } from "./outbound.ts";
import { Probe } from "./probe.ts";

export interface PathFinderMesh {
  /** The present link to the member. */
  link(): Outbound | undefined;
  /** The nodes that could pass a connection on to the member now. */
  ways(): readonly Member[];
  /** Replaces a link that has had no answer. */
  connectBy(probe: Probe): void;
}

/** The direct path must work for a lease before it is used again, and for twice as long after each relapse. */
const MAX_TRIAL_LEASES = 64;
/** A direct path that has carried the link for this long starts with a clean record. */
const RECOVERED_MS = 600_000;

/** Looks for a way to one member whose direct path has failed, and for the way back to that path. */
export class PathFinder {
  private direct: Probe | null = null;
  private detour: Probe | null = null;
  private attempts = 0;
  private trialLeases = 1;
  private lastTroubleMs: number;
  private hasFailed = true;

  constructor(
    private readonly services: OutboundServices,
    private readonly member: Member,
    private readonly mesh: PathFinderMesh,
  ) {
    this.lastTroubleMs = this.nowMs();
  }

  get isNeeded(): boolean {
    return this.nowMs() - this.lastTroubleMs < RECOVERED_MS;
  }

  noteFailure(): void {
    this.hasFailed = true;
  }

  review(): void {
    const link = this.mesh.link();
    const isUp = link !== undefined && link.report !== null;
    const via = link?.via ?? null;
    if (isUp && via === null) this.hasFailed = false;
    if (this.hasFailed) this.lastTroubleMs = this.nowMs();
    const isSettled = isUp && via !== null && !link.isMoving;
    // A node that is stopping passes bytes on for a moment more, which is time to move to another.
    const wantsDetour = isSettled
      ? !this.mesh.ways().some(({ processId }) => processId === via.processId)
      : this.hasFailed && !isUp && (via === null || link?.isClosed === true);
    this.direct = this.keep(this.direct, isSettled) ?? (isSettled ? this.probe(null) : null);
    this.detour = this.keep(this.detour, wantsDetour) ?? (wantsDetour ? this.probeNextWay() : null);
  }

  stop(): void {
    this.direct = this.keep(this.direct, false);
    this.detour = this.keep(this.detour, false);
  }

  private keep(probe: Probe | null, isWanted: boolean): Probe | null {
    if (probe === null) return null;
    const { leaseMs } = this.services.timing;
    const patienceMs = probe.worksSinceMs === null ? leaseMs : leaseMs / 2;
    if (isWanted && !probe.isClosed && this.nowMs() - probe.heardAtMs < patienceMs) {
      probe.ask();
      return probe;
    }
    probe.connection.close();
    return null;
  }

  private probeNextWay(): Probe | null {
    const ways = this.mesh.ways();
    const via = ways[this.attempts++ % ways.length];
    return via === undefined ? null : this.probe(via);
  }

  private probe(via: Member | null): Probe {
    const { transport, runtime } = this.services;
    const probe: Probe = new Probe(transport, runtime.steadyClock, this.member, via, () =>
      via === null ? this.tryDirect(probe) : this.takeDetour(probe, via),
    );
    return probe;
  }

  private tryDirect(probe: Probe): void {
    const { timing, logger } = this.services;
    const link = this.mesh.link();
    const workedMs = this.nowMs() - (probe.worksSinceMs ?? this.nowMs());
    if (workedMs < this.trialLeases * timing.leaseMs || !link?.canMove) return;
    this.direct = null;
    this.trialLeases = Math.min(2 * this.trialLeases, MAX_TRIAL_LEASES);
    link.moveTo(probe, () => logger.info({ peer: nodeIdOf(this.member.processId) }, "Reaching a node directly again"));
  }

  private takeDetour(probe: Probe, via: Member): void {
    const link = this.mesh.link();
    const names = { peer: nodeIdOf(this.member.processId), via: nodeIdOf(via.processId) };
    const tell = (): void => this.services.logger.warn(names, "Reaching a node through another");
    this.detour = null;
    if (link?.canMove) {
      link.moveTo(probe, tell);
    } else if (link === undefined || link.report === null) {
      this.mesh.connectBy(probe);
      tell();
    } else {
      probe.connection.close();
    }
  }

  private nowMs(): number {
    return this.services.runtime.steadyClock.nowMs();
  }
}
