import type { Fence } from "../../../src/store/messaging-store.ts";

/** Notes how far each epoch of each container got, by which the checker knows which locks must have been stored. */
export class EpochWatch {
  readonly endsMs = new Map<string, number>();

  static nameOf({ container, epoch }: Pick<Fence, "container" | "epoch">) {
    return `${container}.${epoch}`;
  }

  committed(fence: Fence, begunAtMs: number) {
    this.endsMs.set(EpochWatch.nameOf(fence), begunAtMs);
  }

  released(claim: Pick<Fence, "container" | "epoch">) {
    this.endsMs.set(EpochWatch.nameOf(claim), Number.POSITIVE_INFINITY);
  }
}
