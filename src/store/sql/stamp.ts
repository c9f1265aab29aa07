import { randomUUID } from "node:crypto";
import { damaged, StoreSetupError } from "../errors.ts";
import type { SqlSession } from "./database.ts";

/** What a store says about itself. */
export interface Stamp {
  /** How many migrations it has had. */
  readonly format: number;
  readonly storeId: string;
  readonly unitId: string;
}

/** What a store should be. An id is null while nothing else records it. */
export interface Expectation {
  readonly label: string;
  /** The first creates the tables. A released one is never edited. */
  readonly migrations: readonly string[];
  readonly storeId: string | null;
  readonly unitId: string | null;
}

export const SELECT_STAMP = `SELECT format, store_id AS "storeId", unit_id AS "unitId" FROM stamp`;

export function checkStamp(stamp: Stamp | undefined, expected: Expectation): Stamp {
  const { label, migrations, storeId, unitId } = expected;
  if (stamp === undefined) throw damaged(label, "its stamp is missing");
  if (stamp.format > migrations.length) {
    const formats = `has format ${stamp.format}, and this release of Busway reads up to format ${migrations.length}`;
    throw new StoreSetupError(`The ${label} ${formats}. Upgrade Busway.`);
  }
  if (unitId !== null && stamp.unitId !== unitId) {
    const units = `belongs to scale unit ${stamp.unitId}, not to ${unitId}`;
    throw new StoreSetupError(`The ${label} ${units}. Use the stores of one unit together.`);
  }
  if (storeId !== null && stamp.storeId !== storeId) {
    const ids = `has the id ${stamp.storeId}, but the unit knows it as ${storeId}`;
    throw new StoreSetupError(`The ${label} ${ids}. Check which database goes by that name.`);
  }
  return stamp;
}

/** Creates or upgrades a store. The caller holds a transaction that keeps other processes from doing the same. */
export async function upgrade(session: SqlSession, isStamped: boolean, expected: Expectation): Promise<Stamp> {
  if (!isStamped) await stampNewStore(session, expected);
  const [found] = await session.query<Stamp>(SELECT_STAMP);
  const stamp = checkStamp(found, expected);
  const format = expected.migrations.length;
  if (stamp.format === format) return stamp;
  for (const migration of expected.migrations.slice(stamp.format)) await session.script(migration);
  await session.query("UPDATE stamp SET format = $1", [format]);
  return { ...stamp, format };
}

async function stampNewStore(session: SqlSession, expected: Expectation): Promise<void> {
  if (expected.storeId !== null) throw damaged(expected.label, "it is empty, although it has been used before");
  await session.script("CREATE TABLE stamp (format integer NOT NULL, store_id text NOT NULL, unit_id text NOT NULL)");
  await session.query("INSERT INTO stamp VALUES (0, $1, $2)", [randomUUID(), expected.unitId ?? randomUUID()]);
}
