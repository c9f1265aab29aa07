import { expect } from "vitest";
import type { UnitStatus } from "../../../../src/cluster/status.ts";
import type { ResidenceState } from "../../../../src/store/container-moves.ts";
import { runBusway } from "../../../support/server.ts";
import { type LocalUnit, waitFor } from "../../../support/unit.ts";
import { statusOf } from "../../clients.ts";

export function busway(unit: LocalUnit, ...args: string[]) {
  return runBusway(args, { env: { BUSWAY_CONNECTION_STRING: unit.connectionString } });
}

export async function expectRefusal(unit: LocalUnit, args: string[], reason: string) {
  expect(await busway(unit, ...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
}

export function statusWhen(unit: LocalUnit, what: string, holds: (status: UnitStatus) => boolean): Promise<UnitStatus> {
  return waitFor(what, () => statusOf(unit).then((status) => holds(status) && status), 120_000);
}

/** Its chunks, records and ids. */
export async function rowsIn(unit: LocalUnit, store: string) {
  const counts = ["chunks", "records", "message_ids"].map(
    (table) => `(SELECT count(*) FROM busway_messaging.${table})`,
  );
  const [{ rows }] = await unit.postgres.query(`SELECT ${counts.join(" + ")} AS rows`, unit.stores.get(store));
  return Number(rows);
}

/** Has a store refuse one step of every move, so that moves stop just before it however fast the machine is. */
export async function blockStep(unit: LocalUnit, store: string, state: ResidenceState) {
  const query = (sql: string) => unit.postgres.query(sql, unit.stores.get(store));
  await query(`
    CREATE SEQUENCE public.refusals;
    CREATE FUNCTION public.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN PERFORM nextval('public.refusals'); RAISE 'blocked by the test'; END $$;
    CREATE TRIGGER refuse BEFORE UPDATE ON busway_messaging.containers FOR EACH ROW
      WHEN (NEW.residence->>'state' = '${state}' AND OLD.residence IS DISTINCT FROM NEW.residence)
      EXECUTE FUNCTION public.refuse()`);
  return {
    reached: () =>
      waitFor(`the step '${state}'`, async () => (await query("SELECT is_called FROM refusals"))[0].is_called),
    lift: () => query("DROP FUNCTION public.refuse CASCADE; DROP SEQUENCE public.refusals"),
  };
}
