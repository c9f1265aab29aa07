import { gatewaySchema001 } from "../../sql/gateway-schema-001.ts";
import { MESSAGING_001 } from "./messaging-001.ts";

export const GATEWAY_MIGRATIONS: readonly string[] = [gatewaySchema001("text")];
export const MESSAGING_MIGRATIONS: readonly string[] = [MESSAGING_001];
