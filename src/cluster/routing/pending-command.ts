import type { Command, Reply } from "../../model/commands.ts";
import type { Result } from "../../model/errors.ts";

export type Done = (result: Result<Reply>) => void;

export interface PendingCommand {
  readonly command: Command;
  /** Null once it has been answered. */
  done: Done | null;
  /** Null until it is first handed to an owner. */
  number: number | null;
  readonly bytes: number;
  readonly submittedAtMs: number;
}
