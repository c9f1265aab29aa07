import type { Timer } from "../../base/runtime.ts";
import { repeat, within } from "../../base/scheduling.ts";
import { RefusalError } from "../../model/errors.ts";
import { stateOf } from "../../store/container-moves.ts";
import type { StoreWorkReport } from "../peers/messages.ts";
import type { Peers } from "../peers/peers.ts";
import { movesIn } from "./container-move.ts";
import { CopyKeeper } from "./copy-keeper.ts";
import type { Copy } from "./copy-steps.ts";
import { StoreMover, type StoreWorkServices } from "./store-mover.ts";
import type { Whereabouts } from "./whereabouts.ts";

/** Asks a broker how many containers a store has anything of. */
export const COUNT_COPIES_TOPIC = "cluster.countCopies";
export const ACCEPT_LOSS_TOPIC = "cluster.acceptLoss";

/** A broker's part in moving containers between stores. An embedded server has none. */
export class StoreWork {
  private readonly mover: StoreMover;
  private readonly keeper: CopyKeeper;
  private timer: Timer | null = null;

  constructor(
    private readonly services: StoreWorkServices,
    whereabouts: Whereabouts,
    peers: Peers,
  ) {
    const isOursToClear = ({ container, store }: Copy): boolean => {
      const brokers = services.view.brokersWith(store);
      return brokers[container % brokers.length] === peers.self.id;
    };
    const isMoving = (container: number): boolean => this.isMoving(container);
    this.mover = new StoreMover(services);
    this.keeper = new CopyKeeper({ ...services, whereabouts, isMoving, isOursToClear });
    peers.handle(COUNT_COPIES_TOPIC, (store) => this.countCopies(store as string));
    peers.handle(ACCEPT_LOSS_TOPIC, (container) => this.keeper.acceptLoss(container as number));
  }

  start(): void {
    const { runtime, timing } = this.services;
    this.timer = repeat(runtime.steadyClock, timing.claimPollMs, () => {
      void this.mover.work();
      return this.keeper.round();
    });
  }

  stop(): void {
    this.timer?.cancel();
    this.mover.stop();
    this.keeper.stop();
  }

  isMoving(container: number): boolean {
    return this.mover.isMoving(container);
  }

  report(): StoreWorkReport {
    return { moves: this.mover.progress(), oldCopies: this.keeper.oldCopies(), faults: this.keeper.faults() };
  }

  private async countCopies(name: string): Promise<number> {
    const { runtime, timing, claimers } = this.services;
    const claimer = claimers().find(({ store }) => store.name === name);
    const rows =
      claimer && (await within(runtime.steadyClock, timing.leaseMs, movesIn(claimer).rows()).catch(() => {}));
    if (rows === undefined) throw new RefusalError("serverBusy", `The store '${name}' did not answer. Try again.`);
    return rows.filter((row) => stateOf(row) !== "vacated").length;
  }
}
