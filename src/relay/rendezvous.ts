import { type Randomness, type Runtime, randomId } from "../base/runtime.ts";
import type { UpgradeExchange } from "../model/fronts.ts";
import type { RelayError } from "./failures.ts";
import type { ResponseHead } from "./messages.ts";

/** An address is good for this long, unless a response may still be sent to it. */
export const RENDEZVOUS_MS = 30_000;

/** Where the answer to a request is to go. */
export interface ReturnAddress {
  readonly requestId: string;
  readonly nodeId: string;
  readonly secret: string;
  readonly timeoutMs: number;
}

export interface Offer {
  readonly json: string;
  readonly body: Uint8Array | null;
  /** Null if the listener can only answer by rendezvous. */
  readonly returnAddress: ReturnAddress | null;
}

/** What became of a request that went over a control channel. Plain data, as it may cross between gateways. */
export type ControlOutcome =
  { readonly head: ResponseHead; readonly body: Uint8Array | null } | { readonly failure: string };

/** A sender that waits for a listener. */
export interface WaitingSender {
  readonly action: "accept" | "request";
  /** The listener has dialled the address. Its handshake is valid and not yet answered. */
  meet(listener: UpgradeExchange): void;
  refuse(error: RelayError): void;
  settle?(outcome: ControlOutcome): void;
}

/** What a sender needs to reach a listener. */
export interface Meeting {
  readonly runtime: Runtime;
  readonly rendezvous: RendezvousTable;
  readonly id: string;
  /** Rejects with a RelayError. */
  dispatch(makeOffer: (baseUrl: string) => Offer): Promise<void>;
}

/** The senders that wait at this gateway, each under a secret that works once. */
export class RendezvousTable {
  private readonly waiting = new Map<string, WaitingSender>();

  constructor(private readonly random: Randomness) {}

  get isEmpty(): boolean {
    return this.waiting.size === 0;
  }

  add(sender: WaitingSender): string {
    const secret = randomId(this.random);
    this.waiting.set(secret, sender);
    return secret;
  }

  take(secret: string, action: WaitingSender["action"]): WaitingSender | null {
    const sender = this.waiting.get(secret);
    if (sender?.action !== action) return null;
    this.waiting.delete(secret);
    return sender;
  }

  remove(secret: string): void {
    this.waiting.delete(secret);
  }

  refuseAll(error: RelayError): void {
    for (const sender of this.waiting.values()) sender.refuse(error);
    this.waiting.clear();
  }
}
