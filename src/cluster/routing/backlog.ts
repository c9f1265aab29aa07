import { SharedPool } from "../../base/shared-pool.ts";
import type { PendingCommand } from "./pending-command.ts";

export const MAX_PENDING_COMMANDS_PER_CONTAINER = 100_000;
export const MAX_PENDING_BYTES = 512 * 1024 * 1024;

/** A router's unanswered commands. A namespace that has too many is refused while the others still have room. */
export class Backlog {
  commands = 0;
  private readonly bytes = new SharedPool(MAX_PENDING_BYTES);
  private readonly commandsByContainer = new Map<number, SharedPool>();

  admits(container: number, { command, bytes }: PendingCommand): boolean {
    const { namespace } = command.entity;
    return this.commandsOf(container).admits(namespace, 1) && (bytes === 0 || this.bytes.admits(namespace, bytes));
  }

  count(container: number, { command, bytes }: PendingCommand, sign: 1 | -1): void {
    const { namespace } = command.entity;
    this.commands += sign;
    this.commandsOf(container).add(namespace, sign);
    this.bytes.add(namespace, sign * bytes);
  }

  private commandsOf(container: number): SharedPool {
    let pool = this.commandsByContainer.get(container);
    if (pool === undefined) {
      pool = new SharedPool(MAX_PENDING_COMMANDS_PER_CONTAINER);
      this.commandsByContainer.set(container, pool);
    }
    return pool;
  }
}
