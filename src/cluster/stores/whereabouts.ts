import { movesOf, stateOf } from "../../store/container-moves.ts";
import type { LaidOutContainer } from "../../store/gateway-store.ts";
import type { Ownership } from "../../store/messaging-store.ts";
import { type Copy, latestMoves } from "./copy-steps.ts";

/** What the stores that answer last said of their containers. It outranks the gateway store, which may be behind or down. */
export class Whereabouts {
  private readonly stores = new Map<string, ReadonlyMap<number, Ownership>>();

  /** Null if the store cannot be read. */
  note(store: string, rows: ReadonlyMap<number, Ownership> | null): void {
    if (rows === null) this.stores.delete(store);
    else this.stores.set(store, rows);
  }

  knows(store: string): boolean {
    return this.stores.has(store);
  }

  copiesOf(container: number): Copy[] {
    const copies: Copy[] = [];
    for (const [store, rows] of this.stores) {
      const row = rows.get(container);
      if (row !== undefined) copies.push({ ...row, store });
    }
    return copies;
  }

  /** Where the container may be claimed. Null between two stores, and while it is missing or in two. */
  homeOf(entry: LaidOutContainer): string | null {
    const copies = this.copiesOf(entry.id);
    const latest = latestMoves(entry, copies);
    const [resident, second] = copies.filter((copy) => stateOf(copy) === "resident");
    if (resident === undefined) return latest === 0 ? entry.store : null;
    return second === undefined && movesOf(resident) === latest ? resident.store : null;
  }
}
