import { flowHandlers } from "../flow/handler.ts";
import type { Handlers } from "../services.ts";
import { tailHandlers } from "../tail/handler.ts";
import { auditHandlers } from "./audit.ts";
import { configHandlers } from "./config.ts";
import { entityHandlers } from "./entities.ts";
import { entityListHandlers } from "./entity-lists.ts";
import { forwarderHandlers } from "./forwarders.ts";
import { historyHandlers } from "./history.ts";
import { interventionHandlers } from "./interventions.ts";
import { keyHandlers } from "./keys.ts";
import { messageHandlers } from "./messages.ts";
import { receivingHandlers } from "./receiving.ts";
import { ruleHandlers } from "./rules.ts";
import { sendingHandlers } from "./sending.ts";
import { sessionHandlers } from "./sessions.ts";
import { storeHandlers } from "./stores.ts";
import { testHandlers } from "./test-controls.ts";
import { traceHandlers } from "./trace.ts";
import { unitHandlers } from "./unit.ts";

/** All that need a token. */
export const HANDLERS: Omit<Handlers, "getServer" | "getOpenApi"> = {
  ...unitHandlers,
  ...storeHandlers,
  ...testHandlers,
  ...auditHandlers,
  ...configHandlers,
  ...entityHandlers,
  ...entityListHandlers,
  ...forwarderHandlers,
  ...flowHandlers,
  ...ruleHandlers,
  ...keyHandlers,
  ...sendingHandlers,
  ...messageHandlers,
  ...tailHandlers,
  ...receivingHandlers,
  ...interventionHandlers,
  ...sessionHandlers,
  ...traceHandlers,
  ...historyHandlers,
};
