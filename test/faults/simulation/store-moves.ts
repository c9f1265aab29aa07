import { isDeepStrictEqual } from "node:util";
import { type ChangedRow, type ExpectedRow, type ResidenceState, stateOf } from "../../../src/store/container-moves.ts";
import type { MemoryStore } from "./memory-store.ts";
import type { SimulatedProcess } from "./scheduler.ts";
import type { SimulatedNode, SimulatedUnit } from "./unit.ts";

const PATIENCE_SECONDS = 120;

/** Holds every move between stores to its promises, and lets a fault strike at one of its steps. */
export class MoveWatch {
  readonly made: string[] = [];
  private readonly traps = new Set<{ step: ResidenceState; strike: (node: SimulatedNode) => void }>();

  constructor(private readonly unit: SimulatedUnit) {}

  /** Strikes the node that takes that step, before it hears the answer. Gives a function that calls this off. */
  afterNext(step: ResidenceState, strike: (node: SimulatedNode) => void) {
    const trap = { step, strike };
    this.traps.add(trap);
    return () => this.traps.delete(trap);
  }

  async change(
    store: MemoryStore,
    caller: SimulatedProcess,
    id: number,
    expected: ExpectedRow | null,
    row: ChangedRow,
  ) {
    const { unit } = this;
    const { state, otherStore } = row.residence;
    if (!(await store.change(id, expected, row))) return false;
    unit.trace(`${store.name}: container ${id} is ${state}`);
    if (state === "departed") {
      this.made.push("container changed store");
      const [target] = unit.stores.find(([{ name }]) => name === otherStore)!;
      if (!isDeepStrictEqual(lastingContents(store, id), lastingContents(target, id)))
        unit.errors.push(`The copy of container ${id} in ${otherStore} differs from its source.`);
    }
    if ((await this.rowsOf(id)).filter((each) => stateOf(each) === "resident").length > 1)
      unit.errors.push(`Container ${id} is resident in two stores.`);
    const node = unit.nodes.find(({ process, life }) => process === caller && life !== null);
    const trap = [...this.traps].find(({ step }) => step === state);
    if (node !== undefined && trap !== undefined && this.traps.delete(trap)) trap.strike(node);
    return true;
  }

  /** Once faults are over, the plan is carried out, and each container is left in one store: the one on the map. */
  async checkAllHaveEnded() {
    const { unit } = this;
    for (let seconds = 0; seconds < PATIENCE_SECONDS && (await this.looseEnds()).length > 0; seconds++)
      await unit.scheduler.sleep(1_000);
    unit.errors.push(...(await this.looseEnds()));
  }

  private async looseEnds() {
    const { containers, storeMoves } = this.unit.nodes[0]!.life!.node.status();
    const ends = storeMoves.map((move) => `A move between stores has not been made: ${JSON.stringify(move)}`);
    for (const { id, store: home } of containers) {
      for (const { store, ...row } of await this.rowsOf(id)) {
        const isGone = stateOf(row) === "vacated" && store.contentsOf(id).length === 0;
        if (store.name === home ? stateOf(row) !== "resident" : !isGone)
          ends.push(`Container ${id} of ${home} is left ${stateOf(row)} in ${store.name}.`);
      }
    }
    return ends;
  }

  private async rowsOf(id: number) {
    const rows = await Promise.all(
      this.unit.stores.map(async ([store]) => (await store.rows()).map((row) => ({ ...row, store }))),
    );
    return rows.flat().filter(({ container }) => container === id);
  }
}

/** Of a deleted entity, the two stores may have shed different rows. */
function lastingContents(store: MemoryStore, id: number) {
  const contents = store.contentsOf(id).map(([, writes]) => writes);
  const deleted = contents.filter(({ putRecords }) => putRecords[0]?.kind === "tombstone");
  return contents.filter(({ fragment }) => !deleted.some((each) => each.fragment === fragment));
}
