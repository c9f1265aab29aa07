/** What gateways ask of each other about relays. No relayed stream passes this way. */

import type { Peers } from "../cluster/peers/peers.ts";
import type { ControlOutcome, Offer } from "./rendezvous.ts";

export const TOPIC = {
  /** To a listener's owner: an OfferCall, answered with an OfferResult. */
  offer: "relay.offer",
  /** Back to the sender's gateway: an OutcomeCall. */
  outcome: "relay.outcome",
  /** To any gateway, answered with SenderCounts. */
  counts: "relay.counts",
} as const;

export interface OfferCall {
  readonly connectionId: string;
  readonly offer: Offer;
}

/** "moving": the listener is being sent to another gateway, and will soon be back. Version 1 takes it as "gone". */
export type OfferResult = "sent" | "gone" | "busy" | "moving";

export interface OutcomeCall {
  readonly secret: string;
  readonly outcome: ControlOutcome;
}

export type SenderCounts = ReadonlyArray<{
  /** By namespace and name, since channels outlive the id of a dynamic relay. */
  readonly relay: string;
  readonly channels: number;
  readonly requests: number;
}>;

export function gatewaysOf(peers: Peers): string[] {
  return peers.nodes().flatMap(({ id, role }) => (role === "broker" ? [] : id));
}
