import { randomUUID } from "node:crypto";
import { Descriptor } from "../codec/descriptors.ts";
import { type AmqpValue, asInteger, described, symbolMap, ubyte, uint } from "../codec/values.ts";
import type { PeerOutcome } from "../delivery-state.ts";
import type { Fields } from "../fields.ts";
import { LOST, PeerRefusal } from "./refusal.ts";
import type { ClientSession, LinkEnd } from "./session.ts";

/** For a frame's header and a transfer's fields. */
const TRANSFER_OVERHEAD_BYTES = 64;

export interface LinkTerms {
  readonly address: string;
  readonly filters?: Readonly<Record<string, AmqpValue>>;
  readonly properties?: Readonly<Record<string, AmqpValue>>;
  /** A receiver's deliveries come settled. Otherwise the peer has the last word on each. */
  readonly isPresettled?: boolean;
}

export interface Arrived {
  readonly id: number;
  readonly tag: Buffer;
  readonly bytes: Buffer;
}

abstract class ClientLink implements LinkEnd {
  readonly name = randomUUID();
  /** As the peer has granted them. */
  filters: ReadonlyMap<string, AmqpValue> = new Map();
  maxMessageBytes = Number.POSITIVE_INFINITY;
  protected readonly handle: AmqpValue;
  protected deliveryCount = 0;
  /** What `deliveryCount` may come to. */
  protected limit = 0;
  private isAttached = false;

  constructor(
    readonly session: ClientSession,
    private readonly receives: boolean,
    { address, filters, properties = {}, isPresettled = false }: LinkTerms,
  ) {
    this.handle = uint(session.links.push(this) - 1);
    const filterFields = filters === undefined ? [] : [null, null, null, null, null, null, symbolMap(filters)];
    session.write(Descriptor.attach, [
      this.name,
      this.handle,
      receives,
      ubyte(Number(isPresettled)),
      ubyte(Number(receives && !isPresettled)),
      described(Descriptor.source, [receives ? address : this.name, ...filterFields]),
      described(Descriptor.target, [receives ? this.name : address]),
      null,
      null,
      receives ? null : uint(0),
      null,
      null,
      null,
      symbolMap(properties),
    ]);
  }

  protected get credit(): number {
    return (this.limit - this.deliveryCount) | 0;
  }

  /** A peer that refuses leaves its own terminus out, and then detaches with the reason. */
  async ready(): Promise<this> {
    await this.session.until(() => this.isAttached);
    return this;
  }

  attached(fields: Fields): void {
    fields.skip(3);
    const [source, target] = [fields.composite(), fields.composite()];
    fields.skip(2);
    const initialCount = fields.uint("initial-delivery-count") ?? 0;
    if (this.receives) this.limit = this.deliveryCount = initialCount;
    this.maxMessageBytes = asInteger(fields.value()) || this.maxMessageBytes;
    source?.skip(7);
    this.filters = source?.members() ?? this.filters;
    this.isAttached = (this.receives ? source : target) !== null;
  }

  abstract flowed(deliveryCount: number | null, credit: number | null): void;
  abstract transferred(fields: Fields, payload: Buffer): void;
}

export class ClientSender extends ClientLink {
  private written: Promise<unknown> = Promise.resolve();

  constructor(session: ClientSession, terms: LinkTerms) {
    super(session, false, terms);
  }

  /** Resolves once the peer has accepted it. Messages leave in the order of the calls. */
  async send(bytes: Buffer, format = 0): Promise<void> {
    const answer: { outcome?: PeerOutcome | null } = {};
    const writing = this.written.then(() => this.write(bytes, format, (outcome) => Object.assign(answer, { outcome })));
    this.written = writing.catch(() => {});
    await writing;
    await this.session.until(() => answer.outcome !== undefined);
    if (answer.outcome?.kind === "accepted") return;
    const error = answer.outcome?.kind === "rejected" ? answer.outcome.error : null;
    throw new PeerRefusal(error?.condition ?? LOST, error?.description ?? "The server did not take the message.");
  }

  flowed(deliveryCount: number | null, credit: number | null): void {
    if (credit !== null) this.limit = (deliveryCount ?? 0) + Math.min(credit, 2 ** 30);
  }

  transferred(): void {
    throw new Error("It sent a message on a link that only takes them.");
  }

  private async write(bytes: Buffer, format: number, decided: (outcome: PeerOutcome | null) => void): Promise<void> {
    const { session } = this;
    await session.until(() => this.credit > 0);
    this.deliveryCount++;
    const id = session.nextDeliveryId++ >>> 0;
    const tag = Buffer.from(id.toString(36));
    session.awaitedOutcomes.sent.set(id, decided);
    const room = session.channel.maxFrameBytes - TRANSFER_OVERHEAD_BYTES;
    for (let start = 0; start < bytes.length; start += room) {
      await session.until(() => session.mayTransfer);
      const fields = [this.handle, uint(id), tag, uint(format), false, start + room < bytes.length];
      session.write(Descriptor.transfer, fields, bytes.subarray(start, start + room));
    }
  }
}

export class ClientReceiver extends ClientLink {
  private unfinished: (Omit<Arrived, "bytes"> & { readonly parts: Buffer[] }) | null = null;

  constructor(
    session: ClientSession,
    terms: LinkTerms,
    private readonly onMessage: (message: Arrived) => void,
  ) {
    super(session, true, terms);
  }

  get hasCredit(): boolean {
    return this.credit > 0 || this.unfinished !== null;
  }

  /** With `drain`, the peer sends what it has and gives the rest back. */
  setCredit(credit: number, drain = false): void {
    this.limit = this.deliveryCount + credit;
    this.session.flow([this.handle, uint(this.deliveryCount >>> 0), uint(credit), null, drain]);
  }

  drain(): void {
    if (this.credit > 0) this.setCredit(this.credit, true);
  }

  /** Gives the peer's last word on each. Where it is missing, the link ended first. */
  async settle(ids: readonly number[], state: AmqpValue): Promise<Array<PeerOutcome | null | undefined>> {
    const outcomes = new Map<number, PeerOutcome | null>();
    for (const id of ids) this.session.awaitedOutcomes.received.set(id, (outcome) => outcomes.set(id, outcome));
    this.writeDispositions(ids, false, state);
    await this.session.until(() => outcomes.size === ids.length).catch(() => {});
    return ids.map((id) => outcomes.get(id));
  }

  /** The same, without asking for an answer. */
  settleAtOnce(ids: readonly number[], state: AmqpValue): void {
    this.writeDispositions(ids, true, state);
  }

  flowed(deliveryCount: number | null): void {
    // Only a drain moves the count on without deliveries.
    if (deliveryCount !== null && ((deliveryCount - this.deliveryCount) | 0) > 0) this.deliveryCount = deliveryCount;
  }

  transferred(fields: Fields, payload: Buffer): void {
    const [id, tag] = [fields.uint("delivery-id"), fields.binary("delivery-tag")];
    if (this.unfinished === null) {
      if (id === null || tag === null) throw new Error("A delivery lacks its id or its tag.");
      this.unfinished = { id, tag, parts: [] };
      this.deliveryCount++;
    }
    const { parts, ...delivery } = this.unfinished;
    parts.push(payload);
    fields.skip(2);
    const hasMore = fields.boolean();
    fields.skip(3);
    const isAborted = fields.boolean();
    if (hasMore && !isAborted) return;
    this.unfinished = null;
    if (!isAborted) this.onMessage({ ...delivery, bytes: Buffer.concat(parts) });
  }

  /** One for each, as the SDKs write them. */
  private writeDispositions(ids: readonly number[], isSettled: boolean, state: AmqpValue): void {
    for (const id of ids) this.session.write(Descriptor.disposition, [true, uint(id), null, isSettled, state]);
  }
}
