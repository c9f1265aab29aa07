import type { Runtime } from "../base/runtime.ts";
import { turnOf } from "../catalog/entities.ts";
import type { NamespaceDefinition } from "../model/definitions.ts";
import type { Admission, RelayAccess } from "./access.ts";
import { Channel } from "./channel.ts";
import { CLOSE_REASON, gatewayStopping, RelayError } from "./failures.ts";
import type { HttpSender } from "./http-sender.ts";
import type { SenderCounts } from "./peer-calls.ts";
import { CLOSE_CODE } from "./websocket/frames.ts";
import type { JoinedSockets } from "./websocket-sender.ts";

/** A sender's place in its namespace's quota. It holds neither while a WebSocket sender waits for a listener. */
export interface Seat extends Admission {
  channel: Channel | null;
  request: HttpSender | null;
}

/** The senders whose bytes flow through this gateway. */
export class Senders {
  private readonly seats = new Set<Seat>();
  private readonly countsByNamespace = new Map<string, number>();
  private closed = false;

  constructor(
    private readonly access: RelayAccess,
    private readonly runtime: Runtime,
  ) {}

  get isEmpty(): boolean {
    return this.seats.size === 0;
  }

  seat({ relay, grant }: Admission, { name, maxConnections }: NamespaceDefinition): Seat {
    if (this.closed) throw gatewayStopping();
    const count = this.countsByNamespace.get(name) ?? 0;
    if (count >= maxConnections) {
      throw new RelayError(
        403,
        `The namespace '${name}' has reached its quota of ${maxConnections} relayed connections.`,
      );
    }
    const seat = { relay, grant, channel: null, request: null };
    this.countsByNamespace.set(name, count + 1);
    this.seats.add(seat);
    return seat;
  }

  join(seat: Seat, { sender, listener }: JoinedSockets): void {
    seat.channel = new Channel(sender, listener, this.runtime, () => this.vacate(seat));
    // Its key may have gone while it waited.
    this.judge(seat);
  }

  vacate(seat: Seat): void {
    if (!this.seats.delete(seat)) return;
    const { namespace } = seat.relay;
    const count = (this.countsByNamespace.get(namespace) ?? 1) - 1;
    if (count > 0) this.countsByNamespace.set(namespace, count);
    else this.countsByNamespace.delete(namespace);
  }

  /** Ends those whose relay or key is no more. A token that expires spares what it opened, as on Azure. */
  enforce(): void {
    for (const seat of this.seats) this.judge(seat);
  }

  private judge(seat: Seat): void {
    // A dynamic relay goes with its last listener, which the channels that it accepted outlive.
    if (!seat.relay.settings.dynamic && this.access.current(seat.relay) === null) {
      seat.channel?.close(CLOSE_CODE.goingAway, CLOSE_REASON.deleted);
      seat.request?.refuse(new RelayError(404, CLOSE_REASON.deleted));
    } else if (this.access.isRevoked(seat)) {
      seat.channel?.close(CLOSE_CODE.policyViolation, CLOSE_REASON.revoked);
      seat.request?.refuse(new RelayError(401, CLOSE_REASON.revoked));
    }
  }

  keepAlive(): void {
    for (const { channel } of this.seats) channel?.keepAlive();
  }

  counts(): SenderCounts {
    const counts = new Map<string, { relay: string; channels: number; requests: number }>();
    for (const { relay, channel, request } of this.seats) {
      const key = turnOf(relay.namespace, relay.name);
      const count = counts.get(key) ?? { relay: key, channels: 0, requests: 0 };
      if (channel) count.channels++;
      if (request) count.requests++;
      counts.set(key, count);
    }
    return [...counts.values()];
  }

  close(): void {
    this.closed = true;
    for (const { channel, request } of this.seats) {
      channel?.abort();
      request?.refuse(gatewayStopping());
    }
  }
}
