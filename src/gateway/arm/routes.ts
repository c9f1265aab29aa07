import type { ArmRoute } from "./call.ts";

/** The first that fits a request answers it. */
export const ARM_ROUTES: readonly ArmRoute[] = [];
