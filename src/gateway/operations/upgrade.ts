import { RefusalError } from "../../model/errors.ts";
import type { Services } from "./services.ts";

/** A broker of version 1 passes over what it does not know, and answers as if it had done it. */
export function requireUpgradedBrokers(services: Pick<Services, "status">, what: string): void {
  const old = services.status().nodes.find(({ role, format }) => role !== "gateway" && format < 2);
  if (old === undefined) return;
  throw new RefusalError("notImplemented", `${what} works once every broker has been upgraded, and ${old.id} has not.`);
}
