import type { ArmRoute } from "./call.ts";
import { MESSAGING_ROUTES } from "./messaging-routes.ts";
import { DEPLOYMENT_ROUTES } from "./resources/deployments.ts";
import { GROUP_ROUTES } from "./resources/groups.ts";
import { SUBSCRIPTION_ROUTES } from "./resources/subscriptions.ts";

/** The first that fits a request answers it. */
export const ARM_ROUTES: readonly ArmRoute[] = [
  ...MESSAGING_ROUTES,
  ...SUBSCRIPTION_ROUTES,
  ...GROUP_ROUTES,
  ...DEPLOYMENT_ROUTES,
];
