import type { Clock } from "../base/runtime.ts";
import type { Catalog } from "../catalog/index.ts";
import { BULLETIN_INTERVAL_MS, Bulletins } from "../cluster/peers/bulletins.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import { Throttle } from "./throttle.ts";

/** Operations a second that a gateway could use, by namespace. */
type Wants = ReadonlyArray<readonly [namespace: string, perSecond: number]>;

export interface ThrottlesOptions {
  readonly catalog: Pick<Catalog, "onChange"> & { readonly namespaces: Pick<Catalog["namespaces"], "list"> };
  readonly peers: Peers;
  readonly clock: Clock;
}

/** A receiver whose credit depends on its namespace's limit. */
export interface Metered {
  limitChanged(): void;
}

interface Limited {
  readonly throttle: Throttle;
  lastSpent: number;
  /** Smoothed, as is what it wants, in operations a second. */
  used: number;
  wanted: number;
}

const INTERVALS_PER_SECOND = 1000 / BULLETIN_INTERVAL_MS;
/** A gateway that has not been heard for this long is taken to want its equal part. */
const BELIEVED_MS = 4 * BULLETIN_INTERVAL_MS;
/** Of its equal part, which even an idle gateway keeps so that its first client does not wait. */
const IDLE_PART = 0.05;
/** What a gateway asks for, as a multiple of what it uses. Clients that wait for their answers hide what they want. */
const HEADROOM = { content: 1.1, short: 2 };

/** The rate limits of all namespaces at one gateway. Gateways tell each other what they want, and divide each rate by that. */
export class Throttles {
  private readonly limited = new Map<string, Limited>();
  private readonly receivers = new Map<string, Set<Metered>>();
  private readonly heard = new Map<string, { readonly atMs: number; readonly wants: ReadonlyMap<string, number> }>();
  private readonly bulletins: Bulletins<Wants>;

  constructor(private readonly options: ThrottlesOptions) {
    const { catalog, peers, clock } = options;
    this.bulletins = new Bulletins<Wants>(peers, clock, {
      name: "throttles.wants",
      except: "broker",
      tick: () => this.divide(),
      write: () => [...this.limited].map(([namespace, { wanted }]) => [namespace, wanted]),
      read: (wants, nodeId) => this.heard.set(nodeId, { atMs: clock.nowMs(), wants: new Map(wants) }),
    });
    catalog.onChange(({ kind }) => kind === "keys" && this.readLimits());
    this.readLimits();
  }

  /** Null if the namespace has no limit. */
  of(namespace: string): Throttle | null {
    return this.limited.size === 0 ? null : (this.limited.get(namespace)?.throttle ?? null);
  }

  receiverCount(namespace: string): number {
    return this.receivers.get(namespace)?.size ?? 0;
  }

  /** Call the result when the receiver closes. */
  addReceiver(namespace: string, receiver: Metered): () => void {
    const receivers = this.receivers.get(namespace) ?? new Set<Metered>();
    this.receivers.set(namespace, receivers.add(receiver));
    return () => {
      if (receivers.delete(receiver) && receivers.size === 0) this.receivers.delete(namespace);
    };
  }

  private readLimits(): void {
    const { catalog, clock } = this.options;
    const limits = new Map(catalog.namespaces.list().map((each) => [each.name, each.maxOperationsPerSecond]));
    for (const namespace of new Set([...limits.keys(), ...this.limited.keys()])) {
      const limit = limits.get(namespace);
      const old = this.of(namespace);
      if (limit === old?.limit) continue;
      if (limit === undefined) this.limited.delete(namespace);
      else {
        const throttle = new Throttle(clock, namespace, limit, this.bulletins.others().length + 1);
        this.limited.set(namespace, { throttle, lastSpent: 0, used: 0, wanted: limit });
      }
      old?.end();
      for (const receiver of this.receivers.get(namespace) ?? []) receiver.limitChanged();
    }
    this.bulletins.turn(this.limited.size > 0);
  }

  private divide(): void {
    const nowMs = this.options.clock.nowMs();
    for (const [nodeId, { atMs }] of this.heard) if (nowMs - atMs > BELIEVED_MS) this.heard.delete(nodeId);
    const others = this.bulletins.others().map((nodeId) => this.heard.get(nodeId)?.wants);
    for (const [namespace, limited] of this.limited) {
      const { throttle } = limited;
      const { limit, spent, shortfall } = throttle;
      const equalPart = limit / (others.length + 1);
      limited.used = (limited.used + (spent - limited.lastSpent) * INTERVALS_PER_SECOND) / 2;
      limited.lastSpent = spent;
      const wanted = limited.used * HEADROOM[shortfall > 0 ? "short" : "content"] + shortfall * INTERVALS_PER_SECOND;
      limited.wanted = Math.max(wanted, equalPart * IDLE_PART);
      const theirs = others.map((wants) => wants?.get(namespace) ?? equalPart);
      throttle.setShare(fairPart(limit, limited.wanted, theirs), others.length + 1);
    }
  }
}

/** Those who want less than an equal part of what is left get it, and the rest get equal parts. Any remainder is spread evenly. */
function fairPart(total: number, own: number, others: readonly number[]): number {
  const wants = [own, ...others].sort((a, b) => a - b);
  let left = total;
  for (const [position, want] of wants.entries()) {
    const part = left / (wants.length - position);
    if (want >= part) return Math.min(own, part);
    left -= want;
  }
  return own + left / wants.length;
}
