import { type Command, InvalidArgumentError } from "commander";
import { type AuditLimits, DEFAULT_AUDIT_LIMITS } from "../audit/retention.ts";
import { DURATION, wholeNumber } from "../model/readers.ts";
import { parserOf } from "./flags.ts";

export interface AuditFlags {
  readonly auditMaxAge?: number;
  readonly auditMaxMb?: number;
}

const LEAST_AGE_MS = 60_000;

export function addAuditFlags(command: Command): Command {
  return command
    .option(
      "--audit-max-age <duration>",
      "how long audit records are kept, or never to drop them for age (default: 90d)",
      parseAge,
    )
    .option(
      "--audit-max-mb <number>",
      "how much the audit trail may hold; the namespace with most loses its oldest (default: 256)",
      parserOf(wholeNumber(1, 1_048_576)),
    );
}

function parseAge(text: string): number {
  const ageMs = parserOf(DURATION)(text);
  if (ageMs < LEAST_AGE_MS) throw new InvalidArgumentError("It must be at least 1m.");
  return ageMs;
}

export function auditLimitsOf({ auditMaxAge, auditMaxMb }: AuditFlags): AuditLimits {
  return {
    maxAgeMs: auditMaxAge ?? DEFAULT_AUDIT_LIMITS.maxAgeMs,
    maxBytes: auditMaxMb === undefined ? DEFAULT_AUDIT_LIMITS.maxBytes : auditMaxMb * 1024 * 1024,
  };
}
