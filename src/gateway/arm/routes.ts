import type { ArmRoute } from "./call.ts";
import { MESSAGING_ROUTES } from "./messaging-routes.ts";

/** The first that fits a request answers it. */
export const ARM_ROUTES: readonly ArmRoute[] = [...MESSAGING_ROUTES];
