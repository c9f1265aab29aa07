/** Undoes a start, whole or partial, in reverse order. One step that fails does not keep the others from running. */
export class Teardown {
  private readonly steps: (() => unknown)[] = [];
  private running: Promise<void> | null = null;

  get hasBegun(): boolean {
    return this.running !== null;
  }

  add(step: () => unknown): void {
    this.steps.push(step);
  }

  /** Rejects with the first failure. */
  run(): Promise<void> {
    this.running ??= this.runSteps();
    return this.running;
  }

  private async runSteps(): Promise<void> {
    const failures: unknown[] = [];
    for (let step = this.steps.pop(); step !== undefined; step = this.steps.pop()) {
      try {
        await step();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }
}
