import { auditSchema } from "../../sql/audit-schema.ts";
import { gatewaySchema001 } from "../../sql/gateway-schema-001.ts";
import { MESSAGING_001 } from "./messaging-001.ts";
import { MESSAGING_002 } from "./messaging-002.ts";
import { CONTAINER_MOVES } from "./messaging-002-moves.ts";

const GATEWAY_001 = `${gatewaySchema001('text COLLATE "C"')}
ALTER TABLE registry SET (fillfactor = 50);
`;

export const AUDIT_SCHEMA: string = auditSchema('text COLLATE "C"');
export const GATEWAY_MIGRATIONS: readonly string[] = [GATEWAY_001, AUDIT_SCHEMA];
export const MESSAGING_MIGRATIONS: readonly string[] = [MESSAGING_001, MESSAGING_002 + CONTAINER_MOVES];
