import type { IncomingMessage } from "node:http";
import { isIPv6 } from "node:net";
import { delay, type Runtime } from "../base/runtime.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import { RefusalError } from "../model/errors.ts";
import type { ListenerDirectory, ListenerRecord } from "./directory.ts";
import { headersTooLarge, noListeners, noWantedListeners, RelayError } from "./failures.ts";
import { MAX_MESSAGE_BYTES } from "./messages.ts";
import { gatewaysOf, type OfferCall, type OfferResult, TOPIC } from "./peer-calls.ts";
import type { Offer } from "./rendezvous.ts";

const ALLOWED_HEADER = "microsoft-relay-allowedlisteners";
const DISALLOWED_HEADER = "microsoft-relay-disallowedlisteners";
const MOVING_WAIT_MS = 5_000;
const MOVING_POLL_MS = 100;

/** Finds a listener for a sender of this gateway, and has the listener's owner pass an offer on. */
export class ListenerPicker {
  constructor(
    private readonly directory: ListenerDirectory,
    private readonly peers: Peers,
    private readonly runtime: Runtime,
    private readonly publicAddress: string | null,
  ) {}

  /** Resolves once one listener has been sent the offer, or may have been. Throws a RelayError if none can be. */
  async dispatch(relayId: string, sender: IncomingMessage, makeOffer: (baseUrl: string) => Offer): Promise<void> {
    const { steadyClock } = this.runtime;
    const deadlineMs = steadyClock.nowMs() + MOVING_WAIT_MS;
    // Senders that wait together share their readings.
    for (let freshMs = 0; !(await this.tryAll(relayId, sender, makeOffer, freshMs)); freshMs = MOVING_POLL_MS) {
      if (steadyClock.nowMs() >= deadlineMs || sender.socket.destroyed) throw unreachable();
      await delay(steadyClock, MOVING_POLL_MS);
    }
  }

  /** False if none took the offer, but one is on its way to another gateway. */
  private async tryAll(
    relayId: string,
    sender: IncomingMessage,
    makeOffer: (baseUrl: string) => Offer,
    freshMs: number,
  ): Promise<boolean> {
    const tried = new Set<string>();
    let anyWasMoving = false;
    let anyWasBusy = false;
    let anyWasUnwanted = false;
    // The second turn is for listeners that came since the last reading.
    for (const maxAgeMs of [undefined, freshMs]) {
      const records = await this.directory.recent(relayId, maxAgeMs);
      const wanted = records.filter((candidate) => isWanted(candidate, sender));
      anyWasUnwanted = wanted.length < records.length;
      for (const record of this.inTurn(wanted)) {
        if (tried.has(record.connectionId)) continue;
        tried.add(record.connectionId);
        const result = await this.offer(record, makeOffer(this.baseUrlFor(record, sender)));
        if (result === "sent") return true;
        anyWasMoving ||= result === "moving";
        anyWasBusy ||= result === "busy";
      }
    }
    if (anyWasMoving) return false;
    if (anyWasBusy) throw unreachable();
    throw anyWasUnwanted ? noWantedListeners() : noListeners();
  }

  /** At random, with the listeners of gateways that seem to be dead last. */
  private inTurn(records: readonly ListenerRecord[]): ListenerRecord[] {
    const alive = new Set(gatewaysOf(this.peers));
    return records
      .map((record) => ({ record, rank: this.runtime.random.fraction() + (alive.has(record.nodeId) ? 0 : 1) }))
      .sort((left, right) => left.rank - right.rank)
      .map(({ record }) => record);
  }

  private async offer({ nodeId, connectionId }: ListenerRecord, offer: Offer): Promise<OfferResult> {
    if (Buffer.byteLength(offer.json) >= MAX_MESSAGE_BYTES) throw headersTooLarge();
    try {
      return (await this.peers.call(nodeId, TOPIC.offer, { connectionId, offer } satisfies OfferCall)) as OfferResult;
    } catch (error) {
      if (!(error instanceof RefusalError)) throw error;
      // A silent owner may have passed a request on, and it must not run twice. An address works once in any case.
      return error.kind === "timeout" && offer.returnAddress ? "sent" : "busy";
    }
  }

  /** The address must lead to this very gateway, where the name that the listener knows may be a load balancer's. */
  private baseUrlFor(listener: ListenerRecord, sender: IncomingMessage): string {
    const scheme = listener.baseUrl.startsWith("wss:") ? "wss" : "ws";
    const address = this.publicAddress;
    if (address !== null) return address.includes("://") ? address : `${scheme}://${address}`;
    if (listener.nodeId === this.peers.self.id && this.peers.nodes().length === 1) return listener.baseUrl;
    const host = (sender.socket.localAddress ?? "").replace(/^::ffff:/, "");
    return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${sender.socket.localPort}`;
  }
}

function unreachable(): RelayError {
  return new RelayError(503, "No listener can be reached at the moment.");
}

function isWanted({ id }: ListenerRecord, { headers }: IncomingMessage): boolean {
  const names = (list: string | string[]): boolean =>
    String(list)
      .split(",")
      .some((listed) => listed.trim().toLowerCase() === id.toLowerCase());
  const allowed = headers[ALLOWED_HEADER];
  const disallowed = headers[DISALLOWED_HEADER];
  return (allowed === undefined || names(allowed)) && (disallowed === undefined || !names(disallowed));
}
