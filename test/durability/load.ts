/** A producer and a consumer that keep a server busy, and remember exactly what it promised them. */

import rhea, { type Connection, type Delivery, type EventContext } from "rhea";
import { eventually } from "../support/bus.ts";
import type { ServerProcess } from "../support/server.ts";

const IN_FLIGHT = 200;
const PADDING = "x".repeat(500);

export function connect(server: ServerProcess) {
  const credentials = { username: "RootManageSharedAccessKey", password: "SAS_KEY_VALUE" };
  const connection = rhea
    .create_container()
    .connect({ host: "localhost", port: server.port, reconnect: false, ...credentials });
  const lost = new Promise((resolve) => connection.on("disconnected", resolve));
  return { connection, lost };
}

/** Sends the numbers from 0 up, each once, over any number of connections. */
export class Producer {
  readonly acknowledged = new Set<number>();
  sentCount = 0;

  constructor(readonly address: string) {}

  attach(connection: Connection) {
    const sender = connection.open_sender(this.address);
    const unanswered = new Map<Delivery, number>();
    const fill = () => {
      while (sender.sendable() && unanswered.size < IN_FLIGHT) {
        unanswered.set(sender.send({ body: [this.sentCount, PADDING] }), this.sentCount++);
      }
    };
    sender.on("sendable", fill).on("accepted", ({ delivery }: EventContext) => {
      this.acknowledged.add(unanswered.get(delivery!)!);
      unanswered.delete(delivery!);
      fill();
    });
  }

  /** Resolves once this many more sends have been acknowledged. */
  progress(count: number) {
    const goal = this.acknowledged.size + count;
    return eventually(() => {
      if (this.acknowledged.size < goal) throw new Error(`Sends to ${this.address} have stalled.`);
    });
  }
}

/** Locks and completes messages, and notes every broken promise that it can see by itself. */
export class Consumer {
  /** In order of delivery, repeats included. */
  readonly received: number[] = [];
  /** The server has said that these are completed. */
  readonly confirmed = new Set<number>();
  readonly faults: string[] = [];

  constructor(
    readonly address: string,
    readonly isOrdered = true,
  ) {}

  attach(connection: Connection) {
    const options = { source: this.address, autoaccept: false, rcv_settle_mode: 1, credit_window: IN_FLIGHT } as const;
    const receiver = connection.open_receiver(options);
    const unconfirmed = new Map<Delivery, number>();
    let previous = -1;
    receiver.on("message", ({ message, delivery }: EventContext) => {
      const [number, padding] = message!.body;
      if (padding !== PADDING) this.faults.push(`${number} was damaged`);
      if (this.confirmed.has(number)) this.faults.push(`${number} came back after its completion was confirmed`);
      if (this.isOrdered && number <= previous) this.faults.push(`${number} came after ${previous}`);
      previous = number;
      this.received.push(number);
      unconfirmed.set(delivery!, number);
      delivery!.accept();
    });
    receiver.on("settled", ({ delivery }: EventContext) => {
      const number = unconfirmed.get(delivery!)!;
      unconfirmed.delete(delivery!);
      if (delivery!.remote_state?.error) this.faults.push(`${number} could not be completed`);
      else this.confirmed.add(number);
    });
  }
}
