import { outletFor } from "../messaging/access.ts";
import { execute, isRepeatable } from "../messaging/execute.ts";
import type { Fragment } from "../messaging/fragment.ts";
import type { Command, Reply } from "../model/commands.ts";
import { entityNotFound, type Refusal, RefusalError, type Result } from "../model/errors.ts";
import type { DemandTarget } from "../model/router.ts";
import type { Container } from "./container.ts";
import type { Demand } from "./demand.ts";
import type { Task } from "./runner.ts";
import { PLAIN_SUCCESS, type Sender } from "./senders.ts";

export class CommandTask implements Task {
  readonly version: number;

  constructor(
    private readonly container: Container,
    private readonly sender: Sender,
    private readonly number: number,
    readonly command: Command,
  ) {
    this.version = command.entity.version;
  }

  run(fragment: Fragment): void {
    const { container, sender, number, command } = this;
    // Its sender has said "unknown" and moved on. To apply it now could put it behind later commands of a new id.
    if (sender.hasGivenUp(number)) throw new RefusalError("timeout", "The command waited past its deadline.");
    if (container.services.poison.has(sender.id, container.id, number)) {
      throw new RefusalError("internal", "The broker failed on this request. Its log has the cause.");
    }
    const value = execute(fragment, command);
    this.answer(value === null ? PLAIN_SUCCESS : { ok: true, value });
    if (command.kind === "settle") container.countWork(command.locks.length, 0);
    else if (command.kind === "send" || command.kind === "sendEach")
      for (const bytes of command.messages) container.countWork(1, bytes.length);
    else container.countWork(1, 0);
  }

  refuse(error: Refusal): void {
    // An entity that was deleted before it was ever used has nothing to apply.
    const isDone = this.command.kind === "sync" && error.kind === "entityNotFound";
    this.answer(isDone ? PLAIN_SUCCESS : { ok: false, error });
  }

  held(): void {
    this.sender.hold(this.number);
  }

  crashed(): void {
    this.container.services.poison.add(this.sender.id, this.container.id, this.number);
  }

  private answer(result: Result<Reply>): void {
    this.sender.applied(this.number, result, isRepeatable(this.command));
    this.container.reply(this.sender, this.number, result);
  }
}

export class OpenDemandTask implements Task {
  readonly version: number;
  readonly command = null;

  constructor(
    private readonly demand: Demand,
    private readonly target: DemandTarget,
    private readonly sessionReceived: number,
  ) {
    this.version = target.entity.version;
  }

  run(fragment: Fragment): void {
    if (fragment.deleted) throw entityNotFound(fragment.definition.name);
    if (this.demand.isOpen) this.demand.attach(outletFor(fragment, this.target, this.sessionReceived));
  }

  refuse(refusal: Refusal): void {
    if (this.demand.isOpen) this.demand.ended(refusal);
  }

  held(): void {}

  crashed(): void {}
}

/** Nothing but the catching up that comes before any task. */
export function catchUpTask(version: number): Task {
  const nothing = (): void => {};
  return { version, command: null, run: nothing, refuse: nothing, held: nothing, crashed: nothing };
}

/**
 * Commands on which a container has crashed. It reloads and the command is sent again, so without this one bad
 * command would keep every entity of the container down.
 */
export class Poison {
  private readonly commands = new Set<string>();

  add(senderId: string, container: number, number: number): void {
    this.commands.add(`${senderId}/${container}/${number}`);
  }

  has(senderId: string, container: number, number: number): boolean {
    return this.commands.size > 0 && this.commands.has(`${senderId}/${container}/${number}`);
  }
}
