/** A gateway store that went back in time may have forgotten a messaging store, whose own rows then say which containers are its. */

import { movesOf, type Residence, stateOf } from "../container-moves.ts";
import type { SqlSession } from "../sql/database.ts";
import type { HeldContainer, SqlGatewayStore } from "../sql/gateway-store.ts";

export interface Registration {
  readonly name: string;
  readonly storeId: string;
  /** If there are none it gets new numbers, so it must come after the stores that have some. */
  readonly held: ReadonlyArray<HeldContainer & { readonly isResident: boolean }>;
}

export async function readRegistration(session: SqlSession, name: string, storeId: string): Promise<Registration> {
  // Format 1 has no such column.
  const sql = "SELECT id, to_jsonb(containers)->'residence' AS residence FROM containers";
  const rows = await session.query<{ id: number; residence: Residence | null }>(sql);
  const held = rows.flatMap((row) => {
    const [state, moves] = [stateOf(row), movesOf(row)];
    const neverArrived = state === "arriving" || state === "copied" || (state !== "resident" && moves === 0);
    return neverArrived ? [] : { id: row.id, moves, isResident: state === "resident" };
  });
  return { name, storeId, held };
}

export async function register(
  gatewayStore: SqlGatewayStore,
  { name, storeId, held }: Registration,
  containerCount: number,
): Promise<void> {
  await gatewayStore.addMessagingStore(name, storeId, containerCount, held);
  // At once, or a store that has gone back to before one of these left it would be refused for still having it.
  for (const { id, moves, isResident } of held) {
    if (isResident && moves > 0) await gatewayStore.layout.recordMove({ id, store: name }, moves);
  }
}
