import { z } from "zod";
import { AUDIT_FRONTS, AUDIT_OUTCOMES } from "../../model/audit.ts";
import { choice, number, time } from "./scalars.ts";

const record = z
  .object({
    id: z.string(),
    atMs: z.number(),
    namespace: z.string().nullable(),
    actor: z.string().nullable().describe("KEY, ENTITY/KEY, jwt:SUBJECT or server:CAUSE. Null if nothing was proved"),
    address: z.string().nullable(),
    front: z.enum(AUDIT_FRONTS).nullable(),
    node: z.string(),
    action: z.string().describe("The operationId of the route that does this, whichever front was used, or signIn"),
    target: z.string().nullable().describe("An entity's path. Null for the namespace itself"),
    outcome: z.enum(AUDIT_OUTCOMES).describe("What failed or was stopped may have been done in part"),
    details: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
  })
  .meta({ id: "AuditRecord" });

const name = z.string().min(1).max(400).optional();

const filter = z.strictObject({
  actor: name,
  address: name,
  action: name,
  target: name.describe("This path, or one under it"),
  outcome: choice(AUDIT_OUTCOMES).optional(),
  contains: name.describe("Part of the actor, address, action or target, in any case"),
  sinceMs: time(z.number()).optional(),
  untilMs: time(z.number()).optional(),
  before: z
    .string()
    .regex(/^[0-9a-f]{1,64}$/)
    .optional()
    .describe("The next of the page before"),
  top: number(z.int().min(1).max(1000)).default(100),
});

const page = z.object({
  items: z.array(record).readonly().describe("Newest first"),
  next: z.string().nullable().describe("Null at the end. A page before the end may be short or empty"),
  warnings: z.array(z.string()).describe("Why records may be missing"),
});

export const AUDIT_CONTRACTS = {
  listAudit: { parameters: filter, reply: page },
  listUnitAudit: {
    parameters: filter.extend({ inNamespace: name.describe("Every namespace that has had this name") }),
    reply: page,
  },
} as const;
