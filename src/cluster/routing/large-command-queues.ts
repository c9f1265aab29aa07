import type { Command } from "../../model/commands.ts";
import { SMALLEST_ATTACHMENT_BYTES } from "../peers/attachments.ts";
import type { PendingCommand } from "./pending-command.ts";

const LARGE_COMMAND_BYTES = 2 * 1024 * 1024;

/** Whether it would keep other entities waiting while it travels: by its own size, or as one of many like it. */
export function isLarge({ command, bytes }: PendingCommand): boolean {
  if (bytes > LARGE_COMMAND_BYTES) return true;
  const isSend = command.kind === "send" || command.kind === "sendEach" || command.kind === "schedule";
  return isSend && bytes >= SMALLEST_ATTACHMENT_BYTES * Math.max(1, command.messages.length);
}

/**
 * Where a large command waits while its bytes travel to the owner. The later commands of its entity
 * wait behind it, and those of other entities pass.
 */
export class LargeCommandQueues {
  size = 0;
  private readonly byEntity = new Map<string, PendingCommand[]>();

  open(large: PendingCommand): void {
    this.byEntity.set(keyOf(large.command), [large]);
    this.size += 1;
  }

  /** False if the command has nothing to wait for. */
  join(pending: PendingCommand): boolean {
    if (this.size === 0) return false;
    const queue = this.byEntity.get(keyOf(pending.command));
    if (queue === undefined) return false;
    queue.push(pending);
    this.size += 1;
    return true;
  }

  /** Empties a large command's queue and gives what was behind it. Null if it has been taken out meanwhile. */
  close(large: PendingCommand): PendingCommand[] | null {
    const key = keyOf(large.command);
    const queue = this.byEntity.get(key);
    if (queue?.[0] !== large) return null;
    this.byEntity.delete(key);
    this.size -= queue.length;
    return queue.slice(1);
  }

  /** The large commands that were submitted by the time given. */
  leadersBy(submittedByMs: number): PendingCommand[] {
    const leaders = [...this.byEntity.values()].map((queue) => queue[0] as PendingCommand);
    return leaders.filter((leader) => leader.submittedAtMs <= submittedByMs);
  }

  /** Oldest first, and in their order within each entity. */
  takeAll(): PendingCommand[] {
    const all = [...this.byEntity.values()].flat();
    this.byEntity.clear();
    this.size = 0;
    return all.sort((a, b) => a.submittedAtMs - b.submittedAtMs);
  }
}

function keyOf({ entity }: Command): string {
  return `${entity.entityId}.${entity.fragment}`;
}
