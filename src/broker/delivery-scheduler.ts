import type { Budget } from "../messaging/budget.ts";
import { type Need, NotReady } from "../messaging/not-ready.ts";
import type { DeliveryQueue } from "../messaging/queue/delivery-queue.ts";
import { dispatch } from "../messaging/queue/dispatch.ts";
import type { Queue } from "../messaging/queue/queue.ts";
import type { Epoch } from "./epoch.ts";
import type { Fetcher, FragmentSite } from "./fetcher.ts";
import { Pins } from "./pins.ts";

/** Credit is lent to a partition only briefly. If a read outlasts it, the bytes wait this long for the next loan. */
const KEEP_UNUSED_MS = 1_000;
const TRY_AGAIN_AFTER_MS = 5;
/** Each keeps what it has fetched in memory, and a queue may have thousands of sessions in use. */
const MOST_FETCHING_PER_FRAGMENT = 4;

/** Where a delivery queue's messages are. */
interface Origin {
  readonly queue: Queue;
  readonly site: FragmentSite;
}

/** The delivery queues of one fragment that hold fetched things, and those that wait to. */
interface Fetching {
  readonly pins: Map<DeliveryQueue, Pins>;
  readonly line: Map<DeliveryQueue, Origin>;
}

/** Finds the delivery queues that may have both messages and credit, and fetches what they lack. */
export class DeliveryScheduler {
  private readonly ready = new Map<DeliveryQueue, Origin>();
  private awaitingCommit = new Map<DeliveryQueue, Origin>();
  private readonly awaitingFetch = new Set<DeliveryQueue>();
  private readonly awaitingTimer = new Set<DeliveryQueue>();
  private readonly fetching = new Map<FragmentSite, Fetching>();
  private lastOffered: DeliveryQueue | null = null;

  constructor(
    private readonly epoch: Epoch,
    private readonly fetcher: Fetcher,
    private readonly budget: Budget,
    private readonly turnSoon: () => void,
  ) {}

  get hasWork(): boolean {
    return this.ready.size > 0;
  }

  offer(deliveryQueue: DeliveryQueue, queue: Queue, site: FragmentSite): void {
    if (deliveryQueue === this.lastOffered) return;
    this.lastOffered = deliveryQueue;
    this.ready.set(deliveryQueue, { queue, site });
    this.turnSoon();
  }

  committed(): void {
    for (const [deliveryQueue, origin] of this.awaitingCommit) this.ready.set(deliveryQueue, origin);
    this.awaitingCommit = new Map();
  }

  /** As far as the step's budget goes. Those that are left come first in the next. */
  run(): void {
    let left = this.ready.size;
    for (const [deliveryQueue, origin] of this.ready) {
      if (left-- === 0 || this.budget.exhausted || !this.epoch.isActive) break;
      this.ready.delete(deliveryQueue);
      this.lastOffered = null;
      if (!this.awaitingFetch.has(deliveryQueue)) this.serve(deliveryQueue, origin);
    }
  }

  private serve(deliveryQueue: DeliveryQueue, origin: Origin): void {
    const { queue, site } = origin;
    const bytesBefore = this.budget.bytes;
    try {
      const stall = deliveryQueue.receivers.length === 0 ? null : dispatch(queue, deliveryQueue);
      if (stall === "commit") this.awaitingCommit.set(deliveryQueue, origin);
      else if (stall === "budget") this.offer(deliveryQueue, queue, site);
      else if (stall === "receivers") this.offerLater(deliveryQueue, origin);
      this.endFetching(deliveryQueue, site, this.budget.bytes === bytesBefore);
    } catch (thrown) {
      if (thrown instanceof NotReady) this.fetchFor(deliveryQueue, origin, thrown.need);
      else site.crashed(thrown);
    }
  }

  private offerLater(deliveryQueue: DeliveryQueue, { queue, site }: Origin): void {
    if (this.awaitingTimer.has(deliveryQueue)) return;
    this.awaitingTimer.add(deliveryQueue);
    this.epoch.after(TRY_AGAIN_AFTER_MS, () => {
      this.awaitingTimer.delete(deliveryQueue);
      this.offer(deliveryQueue, queue, site);
    });
  }

  private fetchFor(deliveryQueue: DeliveryQueue, origin: Origin, need: Need): void {
    const { epoch } = this;
    const { queue, site } = origin;
    const fetching: Fetching = this.fetching.get(site) ?? { pins: new Map(), line: new Map() };
    this.fetching.set(site, fetching);
    if (!fetching.pins.has(deliveryQueue) && fetching.pins.size >= MOST_FETCHING_PER_FRAGMENT) {
      fetching.line.set(deliveryQueue, origin);
      return;
    }
    const pins = fetching.pins.get(deliveryQueue) ?? new Pins();
    const goOn = (): void => {
      this.awaitingFetch.delete(deliveryQueue);
      this.offer(deliveryQueue, queue, site);
    };
    fetching.line.delete(deliveryQueue);
    fetching.pins.set(deliveryQueue, pins);
    this.awaitingFetch.add(deliveryQueue);
    this.fetcher.meet(need, site, pins).then(
      () => epoch.act(goOn),
      (cause: unknown) => (site.setAsideIfDamaged(cause) ? epoch.act(goOn) : epoch.fail(cause)),
    );
  }

  private endFetching(deliveryQueue: DeliveryQueue, site: FragmentSite, wasUnused: boolean): void {
    const fetching = this.fetching.size === 0 ? undefined : this.fetching.get(site);
    if (fetching === undefined) return;
    const pins = fetching.pins.get(deliveryQueue);
    fetching.pins.delete(deliveryQueue);
    fetching.line.delete(deliveryQueue);
    const keptMs = wasUnused && deliveryQueue.receivers.length > 0 ? KEEP_UNUSED_MS : 0;
    if (pins !== undefined && keptMs > 0) this.epoch.after(keptMs, () => pins.release());
    else pins?.release();
    let free = MOST_FETCHING_PER_FRAGMENT - fetching.pins.size;
    for (const [next, { queue }] of fetching.line) {
      if (free-- <= 0) break;
      this.offer(next, queue, site);
    }
    if (fetching.pins.size + fetching.line.size === 0) this.fetching.delete(site);
  }
}
