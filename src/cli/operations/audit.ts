import { type Command, InvalidArgumentError, Option } from "commander";
import { readAudit, summarizeDetails } from "../../api/audit-pages.ts";
import { AUDIT_OUTCOMES, type AuditOutcome, type AuditRecord } from "../../model/audit.ts";
import { DURATION, TIME, wholeNumber } from "../../model/readers.ts";
import { parserOf } from "../flags.ts";
import { runs } from "./connect.ts";
import { type Columns, formatTime, remark, reportList } from "./output.ts";

interface AuditFlags {
  readonly actor?: string;
  readonly address?: string;
  readonly action?: string;
  readonly outcome?: AuditOutcome;
  readonly contains?: string;
  readonly since?: number;
  readonly until?: number;
  readonly limit: number;
  readonly unit?: boolean;
  readonly inNamespace?: string;
}

const EXAMPLES = [
  "audit",
  "audit orders --since 2h",
  "audit --action purge --actor support",
  "audit --outcome refused --json",
  "audit --in-namespace shop    # with the unit's root key, even after shop was deleted",
];

const COLUMNS: Columns<AuditRecord> = {
  WHO: (record) => record.actor,
  FROM: (record) => record.address,
  VIA: (record) => record.front,
  ACTION: (record) => record.action,
  TARGET: (record) => record.target,
  OUTCOME: (record) => record.outcome,
  DETAILS: summarizeDetails,
};

export function audit(command: Command): void {
  command
    .argument("[entity]", "only this path and those under it, such as a topic's subscriptions")
    .option("--actor <name>", "a key's name, jwt:SUBJECT or server:CAUSE")
    .option("--address <address>", "the client's IP address")
    .option("--action <name>", "such as purge, deleteEntity, rotateKey, listKeys or signIn")
    .addOption(new Option("--outcome <outcome>", "how it ended").choices(AUDIT_OUTCOMES))
    .option("--contains <text>", "part of the actor, address, action or target")
    .option("--since <time>", "a time, or how long ago, such as 2h", parseMoment)
    .option("--until <time>", "the same, for the end", parseMoment)
    .option("--limit <number>", "how many of the newest to show", parserOf(wholeNumber(1, 1_000_000)), 50)
    .option("--unit", "every namespace, deleted ones too; needs the default namespace's root key")
    .option("--in-namespace <name>", "as --unit, for every namespace that has had this name");
  runs<AuditFlags>(command, EXAMPLES, async ({ api, flags, args: [target] }) => {
    const { actor, address, action, outcome, contains, inNamespace } = flags;
    const filter = { actor, address, action, outcome, contains, target, sinceMs: flags.since, untilMs: flags.until };
    const isOfUnit = flags.unit === true || inNamespace !== undefined;
    const { items, next, warnings } = await readAudit(
      (page) =>
        isOfUnit
          ? api.call("listUnitAudit", { ...filter, ...page, inNamespace })
          : api.call("listAudit", { ...filter, ...page }),
      flags.limit,
    );
    const columns: Columns<AuditRecord> = {
      TIME: (record) => formatTime(record.atMs),
      ...(isOfUnit && { NAMESPACE: (record: AuditRecord) => record.namespace }),
      ...COLUMNS,
    };
    await reportList(flags, items, columns, "No audit records match.");
    if (next !== null) remark("There may be older ones. Raise --limit, or give --until.");
    for (const warning of warnings) remark(warning);
  });
}

function parseMoment(text: string): number {
  const agoMs = DURATION.read(text);
  const atMs = agoMs === null || agoMs < 0 ? TIME.read(text) : Math.max(Math.floor(Date.now() - agoMs), 0);
  if (atMs !== null) return atMs;
  throw new InvalidArgumentError("It must be a duration such as 2h, or a time such as 2030-01-02T03:04:05Z.");
}
