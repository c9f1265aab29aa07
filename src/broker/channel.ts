import type { FromBroker } from "../model/broker-port.ts";
import type { Demand } from "./demand.ts";

/** The broker's end of a connection from one router. */
export class Channel {
  readonly demands = new Map<number, Demand>();
  open = true;

  constructor(private readonly receive: (message: FromBroker) => void) {}

  deliver(message: FromBroker): void {
    if (this.open) this.receive(message);
  }
}

export interface Outgoing {
  readonly channel: Channel;
  readonly message: FromBroker;
}
