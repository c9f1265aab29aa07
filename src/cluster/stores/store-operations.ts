import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import type { GatewayStore, StoreLayout, StorePlan } from "../../store/gateway-store.ts";
import type { Membership } from "../membership.ts";
import type { Peers } from "../peers/peers.ts";
import type { StoreMove } from "../status.ts";
import type { UnitView } from "../unit-view.ts";
import { planDrain, planRebalance, type WeighedContainer } from "./store-plan.ts";
import { ACCEPT_LOSS_TOPIC, COUNT_COPIES_TOPIC } from "./store-work.ts";

function refuse(message: string): never {
  throw new RefusalError("badArgument", message);
}

/** What an operator can ask of the messaging stores. A plan is stored, and each container's broker carries out its part. */
export class StoreOperations {
  constructor(
    private readonly store: GatewayStore,
    private readonly membership: Membership,
    private readonly view: UnitView,
    private readonly peers: Peers,
  ) {}

  /** Asking again plans afresh, among the stores that are then up. */
  async drain(name: string): Promise<readonly StoreMove[]> {
    const moves = await this.replan((layout) => {
      requireStore(layout, name);
      const draining = [...new Set([...layout.draining, name])];
      const pool = this.view.reservations.ofStore(name);
      if (layout.containers.some(({ store }) => store === name) && this.view.storesDown().has(name))
        throw new RefusalError("serverBusy", `The store '${name}' is down, so its containers cannot be copied.`);
      const { usable, obstacles } = this.destinations({ ...layout, draining }, pool);
      if (usable.length === 0) {
        const whose = pool === null ? "" : ` of the premium namespace '${pool}'`;
        refuse([`No other messaging store${whose} can take the containers of '${name}'.`, ...obstacles].join(" "));
      }
      const kept = Object.entries(layout.targets).filter(
        ([, target]) => usable.includes(target) || this.view.reservations.ofStore(target) !== pool,
      );
      const containers = this.weighed({ ...layout, targets: Object.fromEntries(kept) }).filter(
        ({ store }) => usable.includes(store) || (draining.includes(store) && this.isIn(pool, store)),
      );
      return { draining, targets: Object.fromEntries([...kept, ...planDrain(containers, usable)]) };
    });
    return moves.filter(({ from }) => from === name);
  }

  rebalance(): Promise<readonly StoreMove[]> {
    return this.replan((layout) => {
      if (this.view.containers().some(({ owner }) => owner === null))
        throw new RefusalError("serverBusy", "A container has no broker, so what it holds is not known. Try again.");
      const targets = { ...layout.targets };
      for (const pool of new Set(layout.stores.map((store) => this.view.reservations.ofStore(store)))) {
        const { usable, obstacles } = this.destinations(layout, pool);
        if (obstacles.length > 0) refuse(["Not every store can take containers.", ...obstacles].join(" "));
        const containers = this.weighed(layout).filter(({ store }) => usable.includes(store));
        for (const [container, store] of planRebalance(containers, usable)) targets[container] = store;
      }
      const isAway = ({ id, store }: StoreLayout["containers"][number]): boolean => (targets[id] ?? store) !== store;
      const moving = layout.containers.filter(isAway).map(({ id }) => [id, targets[id]]);
      return { draining: layout.draining, targets: Object.fromEntries(moving) };
    });
  }

  /** Containers stay where they have got to. Gives the moves that were called off. */
  async cancel(): Promise<readonly StoreMove[]> {
    let planned: readonly StoreMove[] = [];
    await this.replan((layout) => {
      planned = this.view.storeMoves(layout);
      return { draining: [], targets: {} };
    });
    return planned;
  }

  async remove(name: string): Promise<void> {
    await this.replan((layout) => {
      requireStore(layout, name);
      const held = layout.containers.filter(({ store }) => store === name).length;
      if (held > 0) refuse(`The store '${name}' still has ${held} of the unit's containers. Drain it first.`);
      if (Object.values(layout.targets).includes(name))
        refuse(`Containers are on their way to the store '${name}'. Drain it first.`);
      return { draining: [...new Set([...layout.draining, name])], targets: layout.targets };
    });
    await this.requireNoCopies(name);
    if (!(await this.asking(this.store.layout.removeStore(name))))
      throw new RefusalError("serverBusy", `The store '${name}' has been put to use again meanwhile.`);
    await this.asking(this.endReservation(name));
    await this.asking(this.membership.readContainers());
  }

  async acceptLoss(container: number): Promise<void> {
    const [witness] = this.view.brokersThatFind(container);
    if (witness === undefined) refuse(`Container ${container} is not missing, and has no superseded copy.`);
    await this.peers.call(witness, ACCEPT_LOSS_TOPIC, container);
  }

  private async replan(plan: (layout: StoreLayout) => StorePlan): Promise<readonly StoreMove[]> {
    if (!(await this.asking(this.store.isUpgraded()))) {
      const reason = "Containers cannot move between stores while the unit has a node of version 1.";
      throw new RefusalError("serverBusy", `${reason} Try again when every node has been upgraded.`);
    }
    // Brokers would never carry out a plan that ignores a store which has just been reserved.
    await this.asking(this.membership.readReservations());
    // A refusal is thrown outside the transaction, whose store would take it for an outage.
    let refusal: unknown = null;
    const planned = await this.asking(
      this.store.layout.replan((layout) => {
        try {
          refusal = null;
          return plan(layout);
        } catch (error) {
          refusal = error;
          return layout;
        }
      }),
    );
    if (refusal !== null) throw refusal;
    await this.asking(this.membership.readContainers());
    return this.view.storeMoves(planned);
  }

  /** A store takes containers only if every broker that could have to take them over can use it. */
  private destinations(layout: StoreLayout, pool: string | null): { usable: string[]; obstacles: string[] } {
    const brokers = this.view.availableBrokers().filter(({ id }) => this.view.reservations.ofBroker(id) === pool);
    const usable: string[] = [];
    const obstacles: string[] = [];
    for (const store of layout.stores.filter((each) => this.isIn(pool, each) && !layout.draining.includes(each))) {
      const lacking = brokers.filter(({ stores }) => !stores.includes(store)).map(({ id }) => id);
      if (this.view.storesDown().has(store)) obstacles.push(`The store '${store}' is down.`);
      else if (brokers.length === 0) obstacles.push(`No broker serves the store '${store}'.`);
      else if (lacking.length > 0) obstacles.push(`The store '${store}' is not open to ${lacking.join(", ")}.`);
      else usable.push(store);
    }
    return { usable, obstacles };
  }

  private isIn(pool: string | null, store: string): boolean {
    return this.view.reservations.ofStore(store) === pool;
  }

  /** Each in the store that it is bound for. */
  private weighed({ containers, targets }: StoreLayout): WeighedContainer[] {
    const measured = new Map(this.view.containers().map((container) => [container.id, container]));
    return containers.map(({ id, store }) => {
      const { entities = 0, waitingMessages = 0, load = 0 } = measured.get(id) ?? {};
      return { id, store: targets[id] ?? store, entities, waitingMessages, load };
    });
  }

  /** A move that the gateway store has not heard of shows in the store, or else as a container without a broker. */
  private async requireNoCopies(name: string): Promise<void> {
    const [broker] = this.view.brokersWith(name);
    const copies = broker === undefined ? null : ((await this.peers.call(broker, COUNT_COPIES_TOPIC, name)) as number);
    if (copies === null && this.view.containers().some(({ owner }) => owner === null))
      throw new RefusalError(
        "serverBusy",
        `A container has no broker, and may be in the store '${name}', which is down.`,
      );
    if (copies !== null && copies > 0)
      throw new RefusalError(
        "serverBusy",
        `The store '${name}' still has ${copies} copies of containers. See busway status.`,
      );
  }

  private async endReservation(name: string): Promise<void> {
    const { definitions } = this.store;
    const holder = (await definitions.listNamespaces()).find(({ premium }) => premium?.stores.includes(name));
    if (!holder?.premium) return;
    const premium = { ...holder.premium, stores: holder.premium.stores.filter((store) => store !== name) };
    if (!(await definitions.putNamespace({ ...holder, premium }, holder))) await this.endReservation(name);
  }

  private asking<T>(work: Promise<T>): Promise<T> {
    return work.catch(() => {
      throw new RefusalError("timeout", "The gateway store did not answer. The request may have been carried out.");
    });
  }
}

function requireStore({ stores }: StoreLayout, name: string): void {
  if (stores.includes(name)) return;
  const message = `There is no messaging store '${excerpt(name)}'. The unit has: ${stores.join(", ")}.`;
  throw new RefusalError("entityNotFound", message);
}
