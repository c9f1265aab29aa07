import type { Logger } from "../base/logger.ts";
import { type Clock, delay, type Timer } from "../base/runtime.ts";
import type { ClusterNode } from "../cluster/node.ts";
import type { Listener } from "../gateway/listener/listener.ts";
import type { Fronts } from "./fronts.ts";
import type { ServerOptions } from "./options.ts";

export interface ExitTiming {
  /** From turning unhealthy until clients are sent away. */
  readonly noticeMs: number;
  /** How long they then have to finish what is under way. */
  readonly graceMs: number;
}

/** deploy/haproxy.cfg notices within 1.5 seconds. */
const UNIT_TIMING: ExitTiming = { noticeMs: 3_000, graceMs: 10_000 };
const AT_ONCE: ExitTiming = { noticeMs: 0, graceMs: 0 };

const CUT_OFF = "This gateway cannot reach a broker that others can. Connect again.";

/** The clients of an embedded server have nowhere else to go, and a broker has none. */
export function exitTimingOf({ storage, role, stopNoticeMs, stopGraceMs }: ServerOptions): ExitTiming {
  if (role === "broker") return AT_ONCE;
  const { noticeMs, graceMs } = storage.kind === "postgres" ? UNIT_TIMING : AT_ONCE;
  return { noticeMs: stopNoticeMs ?? noticeMs, graceMs: stopGraceMs ?? graceMs };
}

export interface ExitParts {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly node: ClusterNode;
  readonly listener: Listener;
  readonly fronts: Fronts;
}

/** Moves a gateway's clients to the other gateways, when it stops or is cut off. It must be unhealthy by then. */
export class ClientExit {
  private notice: Timer | null = null;
  private shedding: Promise<unknown> = Promise.resolve();
  private isLeaving = false;

  constructor(
    private readonly parts: ExitParts,
    private readonly timing: ExitTiming,
  ) {
    parts.node.onCutOffChange(() => this.followReach());
  }

  async leave(): Promise<void> {
    const { clock, logger, node, listener, fronts } = this.parts;
    const { noticeMs, graceMs } = this.timing;
    this.isLeaving = true;
    this.notice?.cancel();
    node.stopTakingClients();
    if (noticeMs + graceMs === 0) return;
    logger.info({ noticeMs, graceMs }, "stopping: unhealthy from now, and serving until the load balancer has noticed");
    listener.keepsHttpAlive = false;
    await delay(clock, noticeMs);
    await Promise.all([
      this.shedding,
      fronts.sendClientsAway(graceMs),
      // A relay's listener answers a sender by dialling this gateway's own port.
      fronts.finishMeetings(graceMs).then(() => listener.stopAccepting()),
      listener.finishRequests(graceMs),
    ]);
  }

  /** Once for each cut: a client that comes after that has chosen this gateway, and would only come back. */
  private followReach(): void {
    const { clock, node, listener, fronts } = this.parts;
    if (this.isLeaving) return;
    this.notice?.cancel();
    listener.keepsHttpAlive = !node.isCutOff;
    if (!node.isCutOff) return;
    this.notice = clock.after(this.timing.noticeMs, () => {
      this.shedding = Promise.all([this.shedding, fronts.sendClientsAway(this.timing.graceMs, CUT_OFF)]);
    });
  }
}
