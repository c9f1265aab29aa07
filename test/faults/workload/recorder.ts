import type { Operation, Timed } from "../checker/history.ts";
import { Refused } from "./client.ts";

type Facts<Each = Operation> = Each extends Operation ? Omit<Each, keyof Timed> : never;

/** Writes the history. An operation is entered as unknown when it starts, and stays so unless it is answered. */
export class Recorder {
  readonly operations: Operation[] = [];

  constructor(private readonly nowMs: () => number) {}

  /** `work` may give facts that only the answer tells. Never rejects. */
  async attempt(facts: Facts, work: () => Promise<unknown>) {
    const timing = { outcome: "unknown", startMs: this.nowMs(), endMs: Number.POSITIVE_INFINITY };
    const operation = { ...facts, ...timing } as Operation;
    this.operations.push(operation);
    try {
      Object.assign(operation, await work(), { outcome: "succeeded", endMs: this.nowMs() });
    } catch (error) {
      operation.error = (error as Error).message;
      if (error instanceof Refused) Object.assign(operation, { outcome: "failed", endMs: this.nowMs() });
    }
    return operation;
  }

  /** For what is known of only once it has happened. */
  observe<Given extends Facts>(facts: Given, startMs: number, endMs: number) {
    const operation = { ...facts, outcome: "succeeded" as const, startMs, endMs };
    this.operations.push(operation as Operation);
    return operation;
  }
}
