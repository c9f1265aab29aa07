import { deliveryQueueFor } from "../messaging/commands/access.ts";
import { execute, isRepeatable } from "../messaging/commands/execute.ts";
import type { Fragment } from "../messaging/fragment.ts";
import type { SessionReceipts } from "../model/broker-port.ts";
import type { Command, Reply } from "../model/commands.ts";
import { entityNotFound, type Refusal, RefusalError, type Result } from "../model/errors.ts";
import type { DemandTarget } from "../model/router.ts";
import { type CommandLog, PLAIN_SUCCESS } from "./command-logs.ts";
import type { ConsumerCredit } from "./consumer-credit.ts";
import type { CrashedCommands } from "./crashed-commands.ts";
import type { Epoch } from "./epoch.ts";
import type { OutgoingQueue, Recipient } from "./outgoing.ts";
import type { WorkCounter } from "./work-counter.ts";

/** A command, or the opening of a demand, in its entity's line. */
export interface Task {
  /** The version of the entity that its sender saw. */
  readonly version: number;
  readonly command: Command | null;
  /** May throw RefusalError or NotReady. */
  run(fragment: Fragment): void;
  refuse(refusal: Refusal): void;
  /** It could not be run at once. */
  held(): void;
  /** It threw something else, which is a bug. */
  crashed(): void;
}

/** What a command uses of its container. */
export interface CommandContext {
  readonly epoch: Epoch;
  readonly outgoing: OutgoingQueue;
  readonly work: WorkCounter;
  readonly crashedCommands: CrashedCommands;
}

export function reply(
  { epoch, outgoing }: CommandContext,
  log: CommandLog,
  number: number,
  result: Result<Reply>,
): void {
  outgoing.reply(log.recipient as Recipient, {
    kind: "reply",
    container: epoch.container,
    epoch: epoch.number,
    senderId: log.id,
    number,
    result,
  });
}

export class CommandTask implements Task {
  readonly version: number;

  constructor(
    private readonly context: CommandContext,
    private readonly log: CommandLog,
    private readonly number: number,
    readonly command: Command,
  ) {
    this.version = command.entity.version;
  }

  run(fragment: Fragment): void {
    const { log, number, command } = this;
    const { epoch, crashedCommands, work } = this.context;
    // Its sender has said "unknown" and moved on. To apply it now could put it behind later commands of a new id.
    if (log.hasGivenUp(number)) throw new RefusalError("timeout", "The command waited past its deadline.");
    if (crashedCommands.has(log.id, epoch.container, number)) {
      throw new RefusalError("internal", "The broker failed on this request. Its log has the cause.");
    }
    const value = execute(fragment, command);
    this.answer(value === null ? PLAIN_SUCCESS : { ok: true, value });
    if (command.kind === "settle") work.count(command.locks.length, 0);
    else if (command.kind === "send" || command.kind === "sendEach")
      for (const bytes of command.messages) work.count(1, bytes.length);
    else work.count(1, 0);
  }

  refuse(error: Refusal): void {
    // An entity that is gone, or set aside, has nothing to apply.
    const isDone = this.command.kind === "sync" && (error.kind === "entityNotFound" || error.kind === "internal");
    this.answer(isDone ? PLAIN_SUCCESS : { ok: false, error });
  }

  held(): void {
    this.log.hold(this.number);
  }

  crashed(): void {
    const { epoch, crashedCommands } = this.context;
    crashedCommands.add(this.log.id, epoch.container, this.number);
  }

  private answer(result: Result<Reply>): void {
    this.log.applied(this.number, result, isRepeatable(this.command));
    reply(this.context, this.log, this.number, result);
  }
}

export class OpenDemandTask implements Task {
  readonly version: number;
  readonly command = null;

  constructor(
    private readonly demand: ConsumerCredit,
    private readonly target: DemandTarget,
    private readonly received: SessionReceipts,
  ) {
    this.version = target.entity.version;
  }

  run(fragment: Fragment): void {
    if (fragment.deleted) throw entityNotFound(fragment.definition.name);
    if (this.demand.isOpen) this.demand.attach(deliveryQueueFor(fragment, this.target, this.received));
  }

  refuse(refusal: Refusal): void {
    if (this.demand.isOpen) this.demand.ended(refusal);
  }

  held(): void {}

  crashed(): void {}
}

/** Nothing but the catching up that comes before any task. */
export function catchUpTask(version: number, ended: () => void): Task {
  const nothing = (): void => {};
  return { version, command: null, run: ended, refuse: ended, held: nothing, crashed: nothing };
}
