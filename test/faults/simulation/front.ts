import type { Logger } from "../../../src/base/logger.ts";
import type { Clock } from "../../../src/base/runtime.ts";
import { until } from "../../../src/base/scheduling.ts";
import type { ClusterNode } from "../../../src/cluster/node.ts";
import { FRONT_LIMITS } from "../../../src/gateway/amqp/limits.ts";
import { ClientExit, type ExitParts, type ExitTiming } from "../../../src/server/client-exit.ts";

/** Stands for the connections of one life of a gateway. */
export class SimulatedFront {
  takesCalls = true;
  /** Each tells a call under way that its connection has ended. */
  readonly calls = new Set<() => void>();
  readonly receivers = new Set<{ close(): void }>();

  /** A server's own exit, and then the close of its listener, which waits for nothing. */
  async leave(parts: { clock: Clock; logger: Logger; node: ClusterNode }, timing: ExitTiming) {
    const nothing = async () => {};
    const sendClientsAway = () => {
      this.takesCalls = false;
      return until(parts.clock, FRONT_LIMITS.shutdownMs, () => this.calls.size === 0);
    };
    const standIns = {
      fronts: { sendClientsAway, finishMeetings: nothing },
      listener: { stopAccepting: nothing, finishRequests: nothing },
    };
    await new ClientExit({ ...parts, ...standIns } as unknown as ExitParts, timing).leave();
    this.endConnections();
    for (const receiver of this.receivers) receiver.close();
  }

  endConnections() {
    this.takesCalls = false;
    for (const ended of this.calls) ended();
  }
}
