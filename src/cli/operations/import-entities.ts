import { ACTION_WORDS, describeLoss, detailsOf, subjectOf } from "../../api/plan-text.ts";
import type { ReplyOf } from "../../api/types.ts";
import type { Invocation } from "./connect.ts";
import { interruptible } from "./interruption.ts";
import { type ConfirmFlags, confirm, escapeControls, formatTable, plural, remark, report } from "./output.ts";
import { readInput } from "./parsers.ts";
import { withSteps } from "./progress.ts";

export interface ImportEntitiesFlags extends ConfirmFlags {
  readonly dryRun?: boolean;
  readonly prune?: boolean;
  readonly parameters?: readonly string[];
}

type Imported = ReplyOf<"importConfig">;
type Plan = ReplyOf<"checkConfig">;

const EXIT_DIFFERS = 2;

export async function importEntities({ api, flags }: Invocation<ImportEntitiesFlags>, file: string): Promise<void> {
  const { loadTopology } = await import("../../topology/load.ts");
  const config = await loadTopology({
    file,
    parameters: flags.parameters,
    read: readInput,
    warn: (each) => warnOf([each]),
  });
  const { prune } = flags;
  const check = (): Promise<Plan> => api.call("checkConfig", { prune }, config);
  if (flags.dryRun) {
    const plan = await check();
    if (plan.changes.length > 0) process.exitCode = EXIT_DIFFERS;
    warnOf(plan.warnings);
    return report(flags, plan, formatPlan(plan) + summarize(plan, DRY) + formatLosses(plan));
  }
  // Unless it prunes, a script, which has no terminal, is not asked: it never has been.
  const mayAsk = !flags.yes && process.stdin.isTTY && file !== "-";
  const plan = prune || mayAsk ? await check() : null;
  // A misspelt key may be why the file seems to lack something, so warnings come before the question.
  const warned = new Set(plan?.warnings);
  warnOf(warned);
  if (plan !== null) await announce(flags, plan, mayAsk);
  const ifRevision = prune ? plan?.revision : undefined;
  const imported = await interruptible((stop) =>
    withSteps((steps) => api.watch(steps, "importConfig", { prune, ifRevision }, config, stop)),
  );
  warnOf(imported.warnings.filter((warning) => !warned.has(warning)));
  await report(flags, imported, summarize(imported, DONE));
}

/** Says what would be lost or opened up, and asks where it must. */
async function announce(flags: ImportEntitiesFlags, plan: Plan, mayAsk: boolean): Promise<void> {
  const loss = plan.deleted ? describeLoss(plan.changes, "delete") : null;
  const stakes: string[] = [];
  if (loss !== null) {
    process.stderr.write(formatPlan(plan));
    stakes.push(`This deletes ${loss}.`);
  }
  if (plan.keys.length > 0 && (mayAsk || loss !== null)) {
    process.stderr.write(formatKeys(plan.keys));
    const risk = plan.holdsSecrets
      ? "which anyone who has it can use"
      : "and holds no secrets: new keys get random ones";
    stakes.push(`The file installs ${plural(plan.keys.length, "key")}, ${risk}.`);
  }
  if (stakes.length === 0) return;
  if (flags.yes) remark(stakes.join(" "));
  else await confirm(flags, `${stakes.join(" ")} Import it?`);
}

const DONE = ["Created", "updated", "deleted", "left", "Installed"] as const;
const DRY = ["Would create", "update", "delete", "leave", "Would install"] as const;

function warnOf(warnings: Iterable<string>): void {
  for (const warning of warnings) remark(`warning: ${warning}`);
}

function summarize(outcome: Imported, verbs: typeof DONE | typeof DRY): string {
  // A server of version 1 does not report keys.
  const { created, updated, deleted, unchanged, keys = [] } = outcome;
  const [create, update, remove, leave, install] = verbs;
  const pruned = deleted === undefined ? "" : `${remove} ${deleted}, `;
  const tally = `${create} ${created}, ${update} ${updated}, ${pruned}${leave} ${unchanged} as they were.\n`;
  return keys.length === 0 ? tally : `${tally}${install} ${plural(keys.length, "key")}:\n${formatKeys(keys)}`;
}

function formatPlan({ changes }: Plan): string {
  const lines = changes.flatMap((change) => [
    `${ACTION_WORDS[change.action].padEnd(11)}${subjectOf(change)}`,
    ...detailsOf(change).map((detail) => " ".repeat(13) + detail),
  ]);
  return lines.map((line) => `${escapeControls(line)}\n`).join("");
}

function formatLosses({ changes, deleted }: Plan): string {
  if (changes.length === 0) return "Nothing differs.\n";
  if (deleted) return `This would delete ${describeLoss(changes, "delete")}.\n`;
  const left = describeLoss(changes, "leftOver");
  return left === null ? "" : `The file lacks ${left}. Only --prune deletes what is left over.\n`;
}

function formatKeys(keys: Imported["keys"]): string {
  return formatTable(keys, {
    KEY: ({ name }) => name,
    OPENS: ({ entity }) => entity ?? "the whole namespace",
    RIGHTS: ({ rights }) => rights.join(", "),
    NEW: ({ outcome }) => outcome === "created",
  });
}
