import type { Clock } from "../../base/runtime.ts";
import type { Command, CommandKind, CommandOf, ReplyTo } from "../../model/commands.ts";
import type { Result } from "../../model/errors.ts";
import type { Demand, DemandListener, DemandTarget, Router } from "../../model/router.ts";
import { Histogram } from "./histogram.ts";

/** Times sends and settlements. It reads the clock for each command, not for each message, and only once started. */
export class TimedRouter implements Router {
  readonly sends = new Histogram();
  readonly settlements = new Histogram();
  private isStarted = false;

  constructor(
    private readonly router: Router,
    private readonly clock: Clock,
  ) {}

  start(): void {
    this.isStarted = true;
  }

  submit<Kind extends CommandKind>(
    container: number,
    command: CommandOf<Kind>,
    done: (result: Result<ReplyTo<Kind>>) => void,
  ): void {
    const stop = this.isStarted ? this.time(command as Command) : null;
    if (stop === null) {
      this.router.submit(container, command, done);
      return;
    }
    this.router.submit(container, command, (result) => {
      stop();
      done(result);
    });
  }

  openDemand(container: number, target: DemandTarget, listener: DemandListener): Demand {
    return this.router.openDemand(container, target, listener);
  }

  isServing(container: number): boolean {
    return this.router.isServing(container);
  }

  /** Null for a command that is not timed. No client waits for a release. */
  private time(command: Command): (() => void) | null {
    switch (command.kind) {
      case "send":
      case "sendEach":
      case "schedule":
        return this.stopwatch(this.sends, command.messages.length);
      case "settle":
        return command.outcome.kind === "release" ? null : this.stopwatch(this.settlements, command.locks.length);
      default:
        return null;
    }
  }

  private stopwatch(histogram: Histogram, messageCount: number): () => void {
    const startedAtMs = this.clock.nowMs();
    return () => histogram.add(this.clock.nowMs() - startedAtMs, messageCount);
  }
}
