import type { ContainerHost } from "../../model/broker-port.ts";
import type { ClusterContext } from "../context.ts";
import type { ContainerReport } from "../peers/messages.ts";

const BYTES_PER_OPERATION = 16 * 1024;
/** Over a shorter time than this, a rate is mostly noise. */
const SHORTEST_SAMPLE_MS = 100;

interface Reading {
  readonly epoch: number;
  readonly work: number;
  readonly load: number;
}

/** Turns a broker's running totals into smoothed rates. It samples when asked, so it needs no timer. */
export class LoadMeter {
  private readings = new Map<number, Reading>();
  private sampledAtMs: number;

  constructor(
    private readonly context: ClusterContext,
    private readonly host: ContainerHost,
  ) {
    this.sampledAtMs = context.runtime.steadyClock.nowMs();
  }

  /** A container that moves here brings its load, or it would look idle and attract more. */
  inherit(container: number, epoch: number, load: number): void {
    this.readings.set(container, { epoch, work: 0, load });
  }

  read(): ContainerReport[] {
    const usage = this.host.usage();
    const nowMs = this.context.runtime.steadyClock.nowMs();
    const elapsedMs = nowMs - this.sampledAtMs;
    if (elapsedMs >= SHORTEST_SAMPLE_MS) {
      const weight = 1 - Math.exp(-elapsedMs / this.context.timing.loadWindowMs);
      const readings = new Map<number, Reading>();
      for (const { container, epoch, operations, bytes } of usage) {
        const last = this.readings.get(container);
        const work = operations + bytes / BYTES_PER_OPERATION;
        const rate = ((work - (last?.epoch === epoch ? last.work : 0)) * 1000) / elapsedMs;
        readings.set(container, { epoch, work, load: (last?.load ?? 0) * (1 - weight) + rate * weight });
      }
      this.readings = readings;
      this.sampledAtMs = nowMs;
    }
    return usage.map(({ container, entities, waitingMessages, setAside }) => ({
      id: container,
      load: Math.round(this.readings.get(container)?.load ?? 0),
      entities,
      waitingMessages,
      setAside,
    }));
  }
}
