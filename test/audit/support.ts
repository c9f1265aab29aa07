import { OperationsClient } from "../../src/api/client.ts";
import type { AuditRecord } from "../../src/model/audit.ts";
import { sign } from "../support/secured-server.ts";

export const apiOn = (port: number, token = sign()) =>
  new OperationsClient({ baseUrl: `http://127.0.0.1:${port}`, token: () => token });

/** Oldest first. */
export async function trailOf(api: Pick<OperationsClient, "call">, filter = {}) {
  return [...(await api.call("listUnitAudit", { top: 1000, ...filter })).items].reverse();
}

/** The records that the work adds, oldest first. */
export async function recordsOf(api: OperationsClient, work: () => Promise<unknown>) {
  const known = new Set((await trailOf(api)).map(({ id }) => id));
  await work();
  return (await trailOf(api)).filter(({ id }) => !known.has(id));
}

export function lines(records: readonly AuditRecord[]) {
  return records.map(({ actor, front, action, target, outcome }) => `${actor} ${front} ${action} ${target} ${outcome}`);
}
