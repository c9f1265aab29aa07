import type { Timer } from "../../base/runtime.ts";
import type { ClusterContext } from "../context.ts";

interface HangUp {
  isGraceOver: boolean;
  readonly timer: Timer;
}

/** The processes whose connections were closed or refused. One that is frozen or cut off only falls silent. */
export class HangUps {
  private readonly byProcess = new Map<string, HangUp>();

  constructor(
    private readonly context: ClusterContext,
    private readonly isHeard: (processId: string) => boolean,
    private readonly deathSuspected: () => void,
  ) {}

  note(processId: string, wasEstablished: boolean): void {
    if (wasEstablished) this.forget(processId);
    if (this.byProcess.has(processId)) return;
    const { runtime, timing } = this.context;
    const timer = runtime.steadyClock.after(timing.reconnectGraceMs, () => {
      hangUp.isGraceOver = true;
      if (this.seemsDead(processId)) this.deathSuspected();
    });
    const hangUp: HangUp = { isGraceOver: false, timer };
    this.byProcess.set(processId, hangUp);
  }

  /** It has hung up, and has had time to answer a new connection. */
  seemsDead(processId: string): boolean {
    return this.byProcess.get(processId)?.isGraceOver === true && !this.isHeard(processId);
  }

  keepOnly(processIds: readonly string[]): void {
    for (const processId of this.byProcess.keys()) if (!processIds.includes(processId)) this.forget(processId);
  }

  forget(processId: string): void {
    this.byProcess.get(processId)?.timer.cancel();
    this.byProcess.delete(processId);
  }
}
