import type { ReplyOf } from "../../api/types.ts";
import type { Invocation } from "./connect.ts";
import { interruptible } from "./interruption.ts";
import { type ConfirmFlags, confirm, formatTable, plural, remark, report } from "./output.ts";
import { readInput } from "./parsers.ts";
import { withSteps } from "./progress.ts";

export interface ImportEntitiesFlags extends ConfirmFlags {
  readonly dryRun?: boolean;
}

type Imported = ReplyOf<"importConfig">;

export async function importEntities({ api, flags }: Invocation<ImportEntitiesFlags>, file: string): Promise<void> {
  const config = await readInput(file);
  if (flags.dryRun) return show(flags, await api.call("checkConfig", {}, config), DRY);
  // A script, which has no terminal, is not asked: it never has been.
  if (!flags.yes && process.stdin.isTTY && file !== "-") {
    const { keys } = await api.call("checkConfig", {}, config);
    if (keys.length > 0) {
      process.stderr.write(formatKeys(keys));
      await confirm(
        flags,
        `The file installs ${plural(keys.length, "key")}, which anyone who has it can use. Import it?`,
      );
    }
  }
  const imported = await interruptible((stop) =>
    withSteps((steps) => api.watch(steps, "importConfig", {}, config, stop)),
  );
  await show(flags, imported, DONE);
}

const DONE = ["Created", "updated", "left", "Installed"] as const;
const DRY = ["Would create", "update", "leave", "Would install"] as const;

function show(flags: Invocation<unknown>["flags"], outcome: Imported, verbs: typeof DONE | typeof DRY): Promise<void> {
  // A server of version 1 does not report keys.
  const { created, updated, unchanged, keys = [], warnings } = outcome;
  const [create, update, leave, install] = verbs;
  for (const warning of warnings) remark(`warning: ${warning}`);
  const tally = `${create} ${created}, ${update} ${updated}, ${leave} ${unchanged} as they were.\n`;
  const named = keys.length === 0 ? "" : `${install} ${plural(keys.length, "key")}:\n${formatKeys(keys)}`;
  return report(flags, outcome, tally + named);
}

function formatKeys(keys: Imported["keys"]): string {
  return formatTable(keys, {
    KEY: ({ name }) => name,
    OPENS: ({ entity }) => entity ?? "the whole namespace",
    RIGHTS: ({ rights }) => rights.join(", "),
    NEW: ({ outcome }) => outcome === "created",
  });
}
