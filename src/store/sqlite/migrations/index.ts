import { auditSchema } from "../../sql/audit-schema.ts";
import { gatewaySchema001 } from "../../sql/gateway-schema-001.ts";
import { MESSAGING_001 } from "./messaging-001.ts";
import { MESSAGING_002 } from "./messaging-002.ts";

export const AUDIT_SCHEMA: string = auditSchema("text");
export const GATEWAY_MIGRATIONS: readonly string[] = [gatewaySchema001("text"), AUDIT_SCHEMA];
export const MESSAGING_MIGRATIONS: readonly string[] = [MESSAGING_001, MESSAGING_002];
