import type { Runtime } from "../base/runtime.ts";
import type {
  CommandKind,
  CommandOf,
  Exchanges,
  FragmentAddress,
  LockRef,
  Outcome,
  RefusedPositions,
  ReplyTo,
  SentBy,
  Source,
} from "../model/commands.ts";
import { type Refusal, RefusalError, type Result } from "../model/errors.ts";
import type { Demand, DemandListener, DemandTarget, Router } from "../model/router.ts";
import type { Throttles } from "./throttles.ts";

/** Called with null once the change is stored. */
export type Completion = (refusal: Refusal | null) => void;

/** Who sends. */
export interface Origin {
  readonly originText: string;
  /** Empty unless the entity keeps a history. */
  readonly sentBy: SentBy;
}

export const COMPLETE: Outcome = { kind: "complete" };
export const COMPLETE_UNAWAITED: Outcome = { kind: "complete", unawaited: true };
export const RELEASE: Outcome = { kind: "release" };

const MAX_LOCKS_PER_COMMAND = 1_000;

/** Enough to make the cost of a command small, and little enough to reach the container while more is being read. */
const MAX_JOINED_SEND_BYTES = 128 * 1024;
const MAX_JOINED_SENDS = 256;

interface SendBatch {
  readonly kind: "sends";
  readonly address: FragmentAddress;
  readonly messages: Buffer[];
  bytes: number;
  readonly origins: Origin[];
  readonly completions: Completion[];
}

interface SettlementBatch {
  readonly kind: "settlements";
  readonly address: FragmentAddress;
  readonly source: Source;
  readonly outcome: Outcome;
  readonly locks: LockRef[];
  readonly completions: Completion[];
}

type Batch = SendBatch | SettlementBatch;

/**
 * A gateway's way to its containers. Sends, or settlements, made in one turn of the event loop leave as one command.
 * Anything else bound for the same container sends them ahead of itself, so commands still act in the order they were made.
 */
export class CommandBatcher {
  private readonly batches = new Map<number, Batch>();
  private endOfTurnTasks: Array<() => void> = [];
  private isTurnOpen = false;

  constructor(
    private readonly router: Router,
    readonly runtime: Runtime,
    readonly throttles: Throttles,
  ) {}

  isServing(address: FragmentAddress): boolean {
    return this.router.isServing(address.container);
  }

  submit<Kind extends CommandKind>(
    address: FragmentAddress,
    command: CommandOf<Kind>,
    done: (result: Result<ReplyTo<Kind>>) => void,
  ): void {
    this.flushContainer(address.container);
    this.router.submit(address.container, command, done);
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

  /** All or none. */
  send(address: FragmentAddress, messages: readonly Buffer[], origin: Origin, done: Completion): void {
    const [bytes] = messages;
    if (bytes === undefined || messages.length > 1) {
      this.submit(address, { kind: "send", entity: address, messages, ...origin.sentBy }, (result) =>
        done(result.ok ? null : result.error),
      );
      return;
    }
    const batch = this.batches.get(address.container);
    if (hasRoomFor(batch, address, bytes)) {
      batch.messages.push(bytes);
      batch.origins.push(origin);
      batch.bytes += bytes.length;
      batch.completions.push(done);
    } else {
      this.begin({
        kind: "sends",
        address,
        messages: [bytes],
        bytes: bytes.length,
        origins: [origin],
        completions: [done],
      });
    }
  }

  wouldJoin(address: FragmentAddress, messages: readonly Buffer[]): boolean {
    return messages.length === 1 && hasRoomFor(this.batches.get(address.container), address, messages[0] as Buffer);
  }

  settle(address: FragmentAddress, source: Source, lock: LockRef, outcome: Outcome, done: Completion): void {
    const batch = this.batches.get(address.container);
    if (batch?.kind === "settlements" && canJoin(batch, address, source, outcome)) {
      batch.locks.push(lock);
      batch.completions.push(done);
      return;
    }
    this.begin({ kind: "settlements", address, source, outcome, locks: [lock], completions: [done] });
  }

  openDemand(address: FragmentAddress, wanted: Omit<DemandTarget, "entity">, listener: DemandListener): Demand {
    return this.router.openDemand(address.container, { ...wanted, entity: address }, listener);
  }

  /** Runs after this turn's settlements have left, so that new credit finds an abandoned message back in its place. */
  atEndOfTurn(task: () => void): void {
    this.endOfTurnTasks.push(task);
    this.openTurn();
  }

  flush(): void {
    for (const container of this.batches.keys()) this.flushContainer(container);
  }

  private begin(batch: Batch): void {
    this.flushContainer(batch.address.container);
    this.batches.set(batch.address.container, batch);
    this.openTurn();
  }

  private openTurn(): void {
    if (this.isTurnOpen) return;
    this.isTurnOpen = true;
    this.runtime.defer(this.endTurn);
  }

  private readonly endTurn = (): void => {
    const tasks = this.endOfTurnTasks;
    this.endOfTurnTasks = [];
    this.isTurnOpen = false;
    this.flush();
    for (const task of tasks) task();
  };

  private flushContainer(container: number): void {
    const batch = this.batches.get(container);
    if (batch === undefined) return;
    this.batches.delete(container);
    const { address: entity, completions } = batch;
    const answered = (result: Result<RefusedPositions>): void => answerEach(completions, result);
    if (batch.kind === "settlements") {
      const { source, locks, outcome } = batch;
      this.router.submit(container, { kind: "settle", entity, source, locks, outcome }, answered);
    } else if (batch.messages.length > 1) {
      this.router.submit(
        container,
        { kind: "sendEach", entity, messages: batch.messages, ...sentByOf(batch) },
        answered,
      );
    } else {
      this.router.submit(container, { kind: "send", entity, messages: batch.messages, ...sentByOf(batch) }, (result) =>
        completions[0]?.(result.ok ? null : result.error),
      );
    }
  }
}

function answerEach(completions: readonly Completion[], result: Result<RefusedPositions>): void {
  const refused = result.ok && result.value !== null ? new Map(result.value) : null;
  const shared = result.ok ? null : result.error;
  for (let position = 0; position < completions.length; position++) {
    completions[position]?.(refused?.get(position) ?? shared);
  }
}

function sentByOf({ origins }: SendBatch): SentBy {
  const first = origins[0] as Origin;
  const { sentBy } = first;
  if (sentBy.sentBy === undefined || origins.every((origin) => origin === first)) return sentBy;
  return { sentBy: origins.map(({ originText }) => originText) };
}

function hasRoomFor(batch: Batch | undefined, address: FragmentAddress, bytes: Buffer): batch is SendBatch {
  if (batch?.kind !== "sends" || batch.address !== address) return false;
  return batch.messages.length < MAX_JOINED_SENDS && batch.bytes + bytes.length <= MAX_JOINED_SEND_BYTES;
}

function canJoin(batch: SettlementBatch, address: FragmentAddress, source: Source, outcome: Outcome): boolean {
  if (batch.locks.length >= MAX_LOCKS_PER_COMMAND) return false;
  // Each link has objects of its own, and a client may have a link for each of many sessions.
  if (!isSameFragment(batch.address, address)) return false;
  if (batch.source.subscription !== source.subscription || batch.source.subQueue !== source.subQueue) return false;
  return batch.outcome === outcome || (batch.outcome.kind === outcome.kind && isBare(batch.outcome) && isBare(outcome));
}

function isSameFragment(one: FragmentAddress, other: FragmentAddress): boolean {
  return one.entityId === other.entityId && one.fragment === other.fragment && one.version === other.version;
}

function isBare(outcome: Outcome): boolean {
  if (outcome.kind === "complete") return outcome.unawaited !== true;
  return outcome.kind === "release" || outcome.patch.length === 0;
}
