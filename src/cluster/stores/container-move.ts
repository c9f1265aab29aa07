import { within } from "../../base/scheduling.ts";
import type { Claim } from "../../model/broker-port.ts";
import {
  type ContainerMoves,
  type ContainerRow,
  type FollowedHost,
  movesOf,
  type Residence,
  type ResidenceState,
  stateOf,
} from "../../store/container-moves.ts";
import type { ClusterContext } from "../context.ts";
import type { ContainerClaimer } from "../ownership/container-claimer.ts";
import { ContainerCopy } from "./container-copy.ts";

/** A target that takes longer over the last commits is given up for now, and the container goes on where it was. */
const LAST_COMMITS_WAIT_MS = 600;

/** Something has changed, so that a move is not made this time. Nothing has gone wrong. */
export class MovePutOff extends Error {
  override readonly name = "MovePutOff";
}

export interface MoveTerms {
  readonly claim: Claim;
  readonly from: ContainerClaimer;
  readonly to: ContainerClaimer;
  /** Throws if the move is no longer wanted, as far as this node knows. */
  check(): void;
  /** The same, after asking the gateway store. */
  confirm(): Promise<void>;
}

export interface MadeMove {
  readonly moves: number;
  /** Null if another broker was quicker to claim the container in its new store. */
  readonly claim: Claim | null;
  readonly pauseMs: number;
}

export function movesIn({ store }: ContainerClaimer): ContainerMoves {
  if (store.moves === undefined) throw new Error(`No container can move to or from the store '${store.name}'.`);
  return store.moves;
}

/**
 * One attempt of a container's owner to move it to another store. It has moved once its row in the source says "departed".
 * Whatever step fails, any broker can finish or undo the rest from the two rows: see `copy-steps.ts`.
 */
export class ContainerMove {
  private copy: ContainerCopy | null = null;
  private moves = 0;

  constructor(
    private readonly context: ClusterContext,
    private readonly host: FollowedHost,
    readonly terms: MoveTerms,
  ) {}

  get copiedBytes(): number {
    return this.copy?.copiedBytes ?? 0;
  }

  async run(): Promise<MadeMove> {
    const { claim, from, confirm } = this.terms;
    const check = (): void => {
      if (from.claimOn(claim.container) !== claim) throw new MovePutOff("The container's broker changed.");
      this.terms.check();
    };
    const copy = await this.beginCopy();
    this.copy = copy;
    try {
      check();
      const commitCounter = await this.host.follow(claim.container, copy.follower);
      if (commitCounter === null) throw new MovePutOff("The container's broker changed.");
      await copy.scan(check);
      await copy.catchUp(check);
      // A store is removed only while it has no copy, so with this one there, a plan that still names it is safe.
      await confirm();
      await copy.catchUp(check);
      return await this.switchStores(copy, commitCounter);
    } finally {
      copy.end(new MovePutOff("The move has ended."));
      void this.host.follow(claim.container, null);
    }
  }

  private async beginCopy(): Promise<ContainerCopy> {
    const { claim, from, to } = this.terms;
    const { container, owner, epoch } = claim;
    const [here, there] = await Promise.all([this.rowIn(from), this.rowIn(to)]);
    if (there !== null && stateOf(there) !== "vacated")
      throw new MovePutOff(`The store '${to.store.name}' still has an earlier copy.`);
    this.moves = movesOf(here ?? {}) + 1;
    const arriving = { owner, epoch, handover: null, residence: this.residence("arriving", from) };
    if (!(await this.patiently(movesIn(to).change(container, there, arriving))))
      throw new MovePutOff("Another broker began a copy.");
    const fence = { container, owner, epoch, commitCounter: (there?.commitCounter ?? 0) + 1 };
    return new ContainerCopy(this.context, movesIn(from), movesIn(to), fence);
  }

  private async switchStores(copy: ContainerCopy, firstCommitCounter: number): Promise<MadeMove> {
    const { claim, from, to } = this.terms;
    const { container, owner, epoch } = claim;
    const clock = this.context.runtime.steadyClock;
    const pausedAtMs = clock.nowMs();
    const outcome: { hasDeparted: boolean; failure?: unknown } = { hasDeparted: false };
    const sealCopy = async (handover: Buffer): Promise<boolean> => {
      await copy.finish();
      const copied = { owner, epoch, handover, residence: this.residence("copied", from) };
      return movesIn(to).change(container, copy.fence, copied);
    };
    const depart = async (handover: Buffer): Promise<void> => {
      if (!(await within(clock, LAST_COMMITS_WAIT_MS, sealCopy(handover))))
        throw new MovePutOff("The copy was discarded.");
      // The counter proves that the copy has heard of every commit.
      const expected = { owner, epoch, commitCounter: firstCommitCounter + copy.commitsHeard };
      const departed = { owner: null, epoch, handover: null, residence: this.residence("departed", to) };
      outcome.hasDeparted = await this.patiently(movesIn(from).change(container, expected, departed));
      if (!outcome.hasDeparted) return;
      const sealed = { owner, epoch, commitCounter: copy.fence.commitCounter + 1 };
      const resident = { owner, epoch, handover, residence: this.residence("resident", from) };
      await this.patiently(movesIn(to).change(container, sealed, resident));
    };

    copy.stopHolding();
    await from.release(container, true, async (handover) => {
      await depart(handover).catch((error: unknown) => {
        outcome.failure = error;
      });
      return outcome.hasDeparted;
    });
    // A claim in the source also settles a departure of unknown outcome: one of the two fences the other.
    const regained = await (outcome.hasDeparted ? to : from).take(container);
    if (!outcome.hasDeparted) throw outcome.failure ?? new MovePutOff("The container's broker changed.");
    if (outcome.failure !== undefined) throw outcome.failure;
    return { moves: this.moves, claim: regained, pauseMs: Math.round(clock.nowMs() - pausedAtMs) };
  }

  private residence(state: ResidenceState, other: ContainerClaimer): Residence {
    return { state, moves: this.moves, otherStore: other.store.name, epoch: this.terms.claim.epoch };
  }

  private async rowIn(claimer: ContainerClaimer): Promise<ContainerRow | null> {
    const rows = await this.patiently(movesIn(claimer).rows());
    return rows.find(({ container }) => container === this.terms.claim.container) ?? null;
  }

  private patiently<T>(work: Promise<T>): Promise<T> {
    return within(this.context.runtime.steadyClock, this.context.timing.leaseMs, work);
  }
}
