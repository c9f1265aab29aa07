import { gatewaySchema001 } from "../../sql/gateway-schema-001.ts";
import { RECORDS_ONLY } from "../../sql/records-only.ts";
import { MESSAGING_001 } from "./messaging-001.ts";
import { MESSAGING_002 } from "./messaging-002.ts";

export const GATEWAY_MIGRATIONS: readonly string[] = [gatewaySchema001("text"), RECORDS_ONLY];
export const MESSAGING_MIGRATIONS: readonly string[] = [MESSAGING_001, MESSAGING_002];
