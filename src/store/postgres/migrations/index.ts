import { gatewaySchema001 } from "../../sql/gateway-schema-001.ts";
import { RECORDS_ONLY } from "../../sql/records-only.ts";
import { MESSAGING_001 } from "./messaging-001.ts";
import { MESSAGING_002 } from "./messaging-002.ts";

const GATEWAY_001 = `${gatewaySchema001('text COLLATE "C"')}
ALTER TABLE registry SET (fillfactor = 50);
`;

export const GATEWAY_MIGRATIONS: readonly string[] = [GATEWAY_001, RECORDS_ONLY];
export const MESSAGING_MIGRATIONS: readonly string[] = [MESSAGING_001, MESSAGING_002];
