import type { FromBroker } from "../model/broker-port.ts";
import type { ConsumerCredit, DemandSource } from "./consumer-credit.ts";

/** The broker's end of a connection from one router. */
export class RouterChannel implements DemandSource {
  readonly demands = new Map<number, ConsumerCredit>();
  open = true;

  constructor(
    private readonly receive: (message: FromBroker) => void,
    readonly hasRoomFor: (messageBytes: number) => boolean,
  ) {}

  deliver(message: FromBroker): void {
    if (this.open) this.receive(message);
  }
}
