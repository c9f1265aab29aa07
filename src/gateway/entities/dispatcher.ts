import type {
  CommandKind,
  CommandOf,
  Exchanges,
  FragmentAddress,
  LockRef,
  Outcome,
  ReplyTo,
  Source,
} from "../../model/commands.ts";
import { type Refusal, RefusalError, type Result } from "../../model/errors.ts";
import type { Demand, DemandListener, DemandTarget, Router } from "../../model/router.ts";
import type { Runtime } from "../../model/runtime.ts";

/** Called with null once the change is stored. */
export type Completion = (refusal: Refusal | null) => void;

export const COMPLETE: Outcome = { kind: "complete" };
export const COMPLETE_UNAWAITED: Outcome = { kind: "complete", unawaited: true };
export const RELEASE: Outcome = { kind: "release" };

const MAX_LOCKS_PER_COMMAND = 1_000;

interface SettlementBatch {
  readonly address: FragmentAddress;
  readonly source: Source;
  readonly outcome: Outcome;
  readonly locks: LockRef[];
  readonly completions: Completion[];
}

/**
 * A gateway's way to its containers. Settlements made in one turn of the event loop leave as one command. Anything
 * else bound for the same container sends them ahead of itself, so commands still act in the order they were made.
 */
export class Dispatcher {
  readonly #router: Router;
  readonly #batches = new Map<number, SettlementBatch>();
  #endOfTurnTasks: Array<() => void> = [];
  #isTurnOpen = false;

  constructor(
    router: Router,
    readonly runtime: Runtime,
  ) {
    this.#router = router;
  }

  isServing(address: FragmentAddress): boolean {
    return this.#router.isServing(address.container);
  }

  submit<Kind extends CommandKind>(
    address: FragmentAddress,
    command: CommandOf<Kind>,
    done: (result: Result<ReplyTo<Kind>>) => void,
  ): void {
    this.#flushContainer(address.container);
    this.#router.submit(address.container, command, done);
  }

  /** For all but the hot path. Rejects with a RefusalError. */
  request<Kind extends CommandKind>(
    address: FragmentAddress,
    kind: Kind,
    fields: Exchanges[Kind]["request"],
  ): Promise<ReplyTo<Kind>> {
    return new Promise((resolve, reject) => {
      this.submit<Kind>(address, { ...fields, kind, entity: address }, (result) =>
        result.ok ? resolve(result.value) : reject(RefusalError.from(result.error)),
      );
    });
  }

  settle(address: FragmentAddress, source: Source, lock: LockRef, outcome: Outcome, done: Completion): void {
    const batch = this.#batches.get(address.container);
    if (batch !== undefined && canJoin(batch, address, source, outcome)) {
      batch.locks.push(lock);
      batch.completions.push(done);
      return;
    }
    this.#flushContainer(address.container);
    this.#batches.set(address.container, { address, source, outcome, locks: [lock], completions: [done] });
    this.#openTurn();
  }

  openDemand(address: FragmentAddress, wanted: Omit<DemandTarget, "entity">, listener: DemandListener): Demand {
    return this.#router.openDemand(address.container, { ...wanted, entity: address }, listener);
  }

  /** Runs after this turn's settlements have left, so that new credit finds an abandoned message back in its place. */
  atEndOfTurn(task: () => void): void {
    this.#endOfTurnTasks.push(task);
    this.#openTurn();
  }

  flushSettlements(): void {
    for (const container of this.#batches.keys()) this.#flushContainer(container);
  }

  #openTurn(): void {
    if (this.#isTurnOpen) return;
    this.#isTurnOpen = true;
    this.runtime.defer(this.#endTurn);
  }

  readonly #endTurn = (): void => {
    const tasks = this.#endOfTurnTasks;
    this.#endOfTurnTasks = [];
    this.#isTurnOpen = false;
    this.flushSettlements();
    for (const task of tasks) task();
  };

  #flushContainer(container: number): void {
    const batch = this.#batches.get(container);
    if (batch === undefined) return;
    this.#batches.delete(container);
    const { address, source, locks, outcome, completions } = batch;
    this.#router.submit(container, { kind: "settle", entity: address, source, locks, outcome }, (result) => {
      const refused = result.ok && result.value !== null ? new Map(result.value) : null;
      const shared = result.ok ? null : result.error;
      for (let position = 0; position < completions.length; position++) {
        completions[position]?.(refused?.get(position) ?? shared);
      }
    });
  }
}

function canJoin(batch: SettlementBatch, address: FragmentAddress, source: Source, outcome: Outcome): boolean {
  if (batch.address !== address || batch.source !== source || batch.locks.length >= MAX_LOCKS_PER_COMMAND) return false;
  return batch.outcome === outcome || (batch.outcome.kind === outcome.kind && isBare(batch.outcome) && isBare(outcome));
}

function isBare(outcome: Outcome): boolean {
  if (outcome.kind === "complete") return outcome.unawaited !== true;
  return outcome.kind === "release" || outcome.patch.length === 0;
}
