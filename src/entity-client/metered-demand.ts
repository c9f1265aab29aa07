import type { Timer } from "../base/runtime.ts";
import type { Demand } from "../model/router.ts";
import type { Metered, Throttles } from "./throttles.ts";

/** Of a second's worth: what all the receivers of a namespace may be given before any of it is paid for. */
const UNPAID_PART = 1 / 4;

/**
 * Holds a receiver to its namespace's rate by withholding credit, so that it sees no error and no lock runs while it
 * waits. Messages are paid for when they have come: a receiver with nothing to receive costs nothing.
 */
export class MeteredDemand implements Demand, Metered {
  private readonly leave: () => void;
  private credit = 0;
  private keptFrom: number | undefined;
  private wait: Timer | null = null;

  constructor(
    private readonly demand: Demand,
    private readonly throttles: Throttles,
    private readonly namespace: string,
  ) {
    this.leave = throttles.addReceiver(namespace, this);
    // Or a client could get round the limit with a new receiver for each message.
    if (throttles.of(namespace)?.isOverdrawn) this.waitForTurn();
  }

  arrived(count: number): void {
    this.credit = Math.max(0, this.credit - count);
    this.throttles.of(this.namespace)?.charge(count);
    this.waitForTurn();
  }

  setCredit(count: number, keptFrom?: number): void {
    this.credit = count;
    this.keptFrom = keptFrom;
    this.demand.setCredit(Math.min(count, this.allowance()), keptFrom);
  }

  drain(done: () => void): void {
    this.credit = 0;
    this.demand.drain(done);
  }

  close(): void {
    this.credit = 0;
    this.wait?.cancel();
    this.leave();
    this.demand.close();
  }

  limitChanged(): void {
    this.restate();
  }

  private allowance(): number {
    const { throttles, namespace } = this;
    const throttle = throttles.of(namespace);
    if (throttle === null) return Number.POSITIVE_INFINITY;
    if (this.wait !== null) return 0;
    return Math.ceil((throttle.capacity * UNPAID_PART) / throttles.receiverCount(namespace));
  }

  private waitForTurn(): void {
    this.wait ??= this.throttles.of(this.namespace)?.waitForTurn(this.turnCame) ?? null;
  }

  private readonly turnCame = (): void => {
    this.wait = null;
    this.restate();
  };

  private restate(): void {
    if (this.credit > 0) this.setCredit(this.credit, this.keptFrom);
  }
}
