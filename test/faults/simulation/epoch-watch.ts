import type { Broker } from "../../../src/broker/broker.ts";
import type { Fence } from "../../../src/store/messaging-store.ts";

/** Notes how far each epoch of each container got, by which the checker knows which locks must have been stored. */
export class EpochWatch {
  handOversBegun = 0;
  private readonly endsMs = new Map<string, number>();
  private readonly lockless = new Set<string>();

  static nameOf({ container, epoch }: Pick<Fence, "container" | "epoch">) {
    return `${container}.${epoch}`;
  }

  committed(fence: Fence, begunAtMs: number) {
    this.endsMs.set(EpochWatch.nameOf(fence), begunAtMs);
  }

  /** The last node of a unit to stop ends every lock of its containers. */
  watch(broker: Broker) {
    const handOver = broker.handOver.bind(broker);
    broker.handOver = (container, keepLocks) => {
      this.handOversBegun++;
      const ended = keepLocks ? [] : [...this.endsMs.keys()].filter((name) => name.startsWith(`${container}.`));
      for (const name of ended) this.lockless.add(name);
      return handOver(container, keepLocks);
    };
  }

  /** Of the epochs whose locks must last. */
  lasting() {
    return new Map([...this.endsMs].filter(([name]) => !this.lockless.has(name)));
  }

  released(claim: Pick<Fence, "container" | "epoch">) {
    this.endsMs.set(EpochWatch.nameOf(claim), Number.POSITIVE_INFINITY);
  }
}
