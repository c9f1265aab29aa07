import { Descriptor } from "../codec/descriptors.ts";
import { type AmqpValue, uint } from "../codec/values.ts";
import { type PeerOutcome, readState } from "../delivery-state.ts";
import type { Fields } from "../fields.ts";
import { LOST, PeerRefusal, readRefusal } from "./refusal.ts";

/** Link credit is what holds a peer back, so the window is only kept open. */
const WINDOW_FRAMES = 5_000;
/** Longer than any time that Service Bus takes over an answer by itself. */
const PATIENCE_MS = 90_000;

/** What a session uses of its connection. */
export interface SessionChannel {
  readonly maxFrameBytes: number;
  write(descriptor: number, fields: readonly AmqpValue[], payload?: Buffer): void;
  abort(failure: PeerRefusal): void;
}

/** What a session tells a link. Each `fields` starts after the handle. */
export interface LinkEnd {
  readonly name: string;
  attached(fields: Fields): void;
  flowed(deliveryCount: number | null, credit: number | null): void;
  transferred(fields: Fields, payload: Buffer): void;
}

/** A session for one link, or for a pair. They end together, which is how a link is closed. */
export class ClientSession {
  failure: PeerRefusal | null = null;
  readonly links: LinkEnd[] = [];
  /** By delivery id, of those sent and of those received. */
  readonly awaitedOutcomes = {
    sent: new Map<number, (outcome: PeerOutcome | null) => void>(),
    received: new Map<number, (outcome: PeerOutcome | null) => void>(),
  };
  nextDeliveryId = 0;
  private readonly byPeerHandle = new Map<number, LinkEnd>();
  private readonly waiters = new Set<() => void>();
  private nextIncomingId: number | null = null;
  private framesSinceFlow = 0;
  private nextOutgoingId = 0;
  private outgoingLimit = 0;
  private hasPeerEnded = false;

  constructor(readonly channel: SessionChannel) {
    channel.write(Descriptor.begin, [null, uint(0), uint(WINDOW_FRAMES), uint(WINDOW_FRAMES), uint(255)]);
  }

  get mayTransfer(): boolean {
    return ((this.outgoingLimit - this.nextOutgoingId) | 0) > 0;
  }

  /** Rejects if the session ends first. After `waitMs` it gives up; with none, a peer that is so slow is dropped. */
  async until(isMet: () => boolean, waitMs?: number): Promise<void> {
    if (!isMet() && this.failure === null) {
      await new Promise<void>((resolve) => {
        const finish = (): void => {
          clearTimeout(timer);
          this.waiters.delete(check);
          resolve();
        };
        const check = (): void => void ((this.failure !== null || isMet()) && finish());
        const drop = (): void => this.channel.abort(new PeerRefusal(LOST, "The server did not answer in time."));
        const timer = setTimeout(waitMs === undefined ? drop : finish, waitMs ?? PATIENCE_MS);
        this.waiters.add(check);
      });
    }
    if (this.failure !== null && !isMet()) throw this.failure;
  }

  write(descriptor: number, fields: readonly AmqpValue[], payload?: Buffer): void {
    if (this.failure !== null) return;
    if (descriptor === Descriptor.transfer) this.nextOutgoingId = (this.nextOutgoingId + 1) >>> 0;
    this.channel.write(descriptor, fields, payload);
  }

  flow(linkFields: readonly AmqpValue[] = []): void {
    const nextIncomingId = this.nextIncomingId === null ? null : uint(this.nextIncomingId);
    const window = uint(WINDOW_FRAMES);
    this.framesSinceFlow = 0;
    this.write(Descriptor.flow, [nextIncomingId, window, uint(this.nextOutgoingId), window, ...linkFields]);
  }

  /** Never rejects. Resolves when the peer has let go of what the links held, or cannot say so. */
  async close(): Promise<void> {
    if (this.failure !== null) return;
    for (const handle of this.links.keys()) this.write(Descriptor.detach, [uint(handle), true]);
    await this.until(() => this.hasPeerEnded).catch(() => {});
  }

  fail(failure: PeerRefusal): void {
    this.write(Descriptor.end, []);
    this.failure ??= failure;
    for (const check of [...this.waiters]) check();
  }

  take(fields: Fields, payload: Buffer): void {
    if (this.failure !== null) return;
    if (fields.descriptor === Descriptor.begin) {
      this.nextIncomingId = fields.requiredUint("next-outgoing-id");
      this.outgoingLimit = Math.min(fields.requiredUint("incoming-window"), 2 ** 30);
    } else if (fields.descriptor === Descriptor.attach) {
      const name = fields.text();
      const link = this.links.find((each) => each.name === name);
      if (link === undefined) throw new Error("It attached a link that was not asked for.");
      this.byPeerHandle.set(fields.requiredUint("handle"), link);
      link.attached(fields);
    } else if (fields.descriptor === Descriptor.flow) {
      const peerNextId = fields.uint("next-incoming-id") ?? 0;
      this.outgoingLimit = peerNextId + Math.min(fields.requiredUint("incoming-window"), 2 ** 30);
      fields.skip(2);
      const link = this.byPeerHandle.get(fields.uint("handle") ?? -1);
      link?.flowed(fields.uint("delivery-count"), fields.uint("link-credit"));
    } else if (fields.descriptor === Descriptor.transfer) {
      this.nextIncomingId = ((this.nextIncomingId ?? 0) + 1) >>> 0;
      if (++this.framesSinceFlow >= WINDOW_FRAMES / 2) this.flow();
      this.byPeerHandle.get(fields.requiredUint("handle"))?.transferred(fields, payload);
    } else if (fields.descriptor === Descriptor.disposition) {
      this.takeDisposition(fields);
    } else {
      if (fields.descriptor === Descriptor.detach) fields.skip(2);
      this.hasPeerEnded = true;
      this.fail(readRefusal(fields, "link"));
    }
    for (const check of [...this.waiters]) check();
  }

  private takeDisposition(fields: Fields): void {
    const awaited = fields.boolean() ? this.awaitedOutcomes.sent : this.awaitedOutcomes.received;
    const first = fields.requiredUint("first");
    const span = ((fields.uint("last") ?? first) - first) >>> 0;
    const isSettled = fields.boolean();
    const { outcome } = readState(fields.composite());
    if (!isSettled && outcome === null) return;
    for (const id of span === 0 ? [first] : [...awaited.keys()].filter((each) => (each - first) >>> 0 <= span)) {
      awaited.get(id)?.(outcome);
      awaited.delete(id);
    }
  }
}
