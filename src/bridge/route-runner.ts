import { DeliveryLimit } from "./delivery-limit.ts";
import type { Route } from "./entities.ts";
import { EntityMover, type Servers, Unmovable } from "./entity-mover.ts";
import { BUSY, DISABLED, isInterruption, isRefusal } from "./refusals.ts";
import type { Turn } from "./sub-queue-mover.ts";
import { Tally } from "./tally.ts";

/** `moved` and `waiting` call for another turn. After `failed`, one is of use only when something has been changed. */
export type TurnResult = "moved" | "waiting" | "empty" | "failed";

/** One entity through the whole run: its counts, and what became of each turn. A turn never throws. */
export class RouteRunner {
  readonly tally: Tally;
  readonly deliveryLimit: DeliveryLimit;
  result: TurnResult = "waiting";
  private mover: EntityMover | null = null;
  private stuckSinceMs: number | null = null;
  private failure = "";
  private isInterrupted = false;

  /** With no `patienceMs` it never gives up. */
  constructor(
    public route: Route,
    private readonly servers: Servers,
    private readonly patienceMs: number | null,
    private readonly say: (text: string) => void,
  ) {
    this.tally = new Tally(say);
    this.deliveryLimit = new DeliveryLimit(servers.sourceAdministration, route.from, this.tally, say);
  }

  /** What has failed is tried afresh, since its cause may have been put right. */
  update(route: Route): void {
    const termsOf = ({ from, to, forwarders }: Route): string =>
      JSON.stringify(
        [from, to, ...forwarders.map((each) => each.to)].map((each) => [
          each?.identity,
          each?.settings,
          each?.topic?.settings,
          each?.hasTransferDeadLetters,
        ]),
      );
    // A plain target's topic may have got another subscription.
    const goesByTopic = route.to?.topic && !this.mover?.target.keepsReceipts;
    if (termsOf(route) !== termsOf(this.route) || this.result === "failed" || goesByTopic) this.mover = null;
    if (this.result === "failed") this.result = "waiting";
    this.route = route;
  }

  async takeTurn(turn: Turn): Promise<void> {
    const { tally, deliveryLimit } = this;
    const done = (): number => tally.messageCount - tally.alreadyThere + tally.moved.sessionStates;
    const doneBefore = done();
    let obstacle: string | null = null;
    try {
      this.mover ??= await EntityMover.open(this.servers, this.route, tally, deliveryLimit);
      const waiting = await this.mover.takeTurn(turn);
      if (waiting > 0)
        obstacle = "Messages or sessions stay that are locked by other receivers, or wait to be retried.";
      else if (!turn.stop.aborted) deliveryLimit.sawNoLocks();
      tally.problems.delete(this.failure);
      this.isInterrupted = false;
    } catch (error) {
      // While the source can be reached, a turn gives back what it holds, however it ends.
      if (turn.stop.aborted || isInterruption(error)) deliveryLimit.expectStrayLocks();
      if (turn.stop.aborted) return;
      obstacle = (error as Error).message;
      if (!isInterruption(error) && !isRefusal(error, BUSY)) {
        // An entity that cannot move is no loss while it holds nothing.
        const { messageCount, settings } = this.route.from;
        const isClosed = error instanceof Unmovable || isRefusal(error, DISABLED);
        const isMoot = isClosed && messageCount === 0 && !settings.requiresSession;
        this.fail(obstacle, isMoot);
        return;
      }
      if (!this.isInterrupted) this.say(`It will be tried again. ${obstacle}`);
      this.isInterrupted = true;
    }
    this.result = done() > doneBefore ? "moved" : obstacle === null ? "empty" : "waiting";
    this.stuckSinceMs = this.result === "waiting" ? (this.stuckSinceMs ?? Date.now()) : null;
    if (this.stuckSinceMs === null || this.patienceMs === null) return;
    // The locks of a bridge that was killed take this long to lapse.
    if (Date.now() - this.stuckSinceMs > this.route.from.lockDurationMs + this.patienceMs) this.fail(obstacle ?? "");
  }

  private fail(reason: string, isMoot = false): void {
    if (!isMoot) this.tally.left(reason);
    else if (reason !== this.failure) this.say(`It is empty, but could not be moved. ${reason}`);
    this.result = "failed";
    this.failure = reason;
  }
}
