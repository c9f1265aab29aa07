import type { Command } from "commander";

export interface RevisionFlags {
  readonly ifRevision?: string;
}

export function addRevisionFlag(command: Command, help = "only if it still has this revision"): Command {
  return command.option("--if-revision <revision>", help);
}
