import {
  ServiceBusAdministrationClient,
  ServiceBusClient,
  type ServiceBusReceivedMessage,
  type ServiceBusReceiver,
} from "@azure/service-bus";
import { expect, onTestFinished } from "vitest";
import type { UnitStatus } from "../../src/cluster/status.ts";
import { type LocalUnit, waitFor } from "../support/unit.ts";

const NO_RETRIES = { retryOptions: { maxRetries: 0 } };

/** The official SDK with its retries off, so that every error shows. It is closed when the test ends. */
export function connect({ connectionString }: { connectionString: string }) {
  const client = new ServiceBusClient(connectionString, NO_RETRIES);
  onTestFinished(() => client.close());
  return client;
}

export function administer({ connectionString }: { connectionString: string }) {
  return new ServiceBusAdministrationClient(connectionString, NO_RETRIES);
}

export function statusOf(unit: LocalUnit, port?: number): Promise<UnitStatus> {
  return unit.status(port);
}

export async function movesSince(unit: LocalUnit, sinceMs: number) {
  return (await statusOf(unit)).moves.filter(({ atMs }) => atMs >= sinceMs);
}

export async function receive(receiver: ServiceBusReceiver, count: number) {
  const messages: ServiceBusReceivedMessage[] = [];
  while (messages.length < count) {
    const batch = await receiver.receiveMessages(Math.min(1_000, count - messages.length), { maxWaitTimeInMs: 20_000 });
    if (batch.length === 0) break;
    messages.push(...batch);
  }
  return messages;
}

/** Sends numbered messages to some queues, a few at a time, until it is told to finish. */
export class Traffic {
  private readonly streams;
  private readonly errors: unknown[] = [];
  private isRunning = true;

  constructor(
    private readonly client: ServiceBusClient,
    queues: readonly { name: string }[],
    private readonly pauseMs = 50,
  ) {
    this.streams = queues.map(({ name }) => {
      const progress = { name, sent: 0 };
      return { progress, ended: this.run(progress).catch((error) => this.errors.push(error)) };
    });
    onTestFinished(() => this.stop());
  }

  /** Resolves when every queue has taken sends that began after this call. */
  async flows() {
    const before = this.streams.map(({ progress }) => progress.sent);
    const hasMoved = () => this.streams.every(({ progress }, index) => progress.sent > before[index]! + 3);
    await waitFor("sends to go through", () => hasMoved() || this.errors.length > 0);
    expect(this.errors).toEqual([]);
  }

  async stop() {
    this.isRunning = false;
    await Promise.all(this.streams.map(({ ended }) => ended));
  }

  /** Checks that no send failed, and that each queue holds each of its messages once and in order. */
  async expectNothingLostDoubledOrReordered() {
    await this.flows();
    await this.stop();
    expect(this.errors).toEqual([]);
    const check = async ({ name, sent }: { name: string; sent: number }) => {
      const receiver = this.client.createReceiver(name, { receiveMode: "receiveAndDelete" });
      expect((await receive(receiver, sent)).map(({ body }) => body)).toEqual([...Array(sent).keys()]);
      expect(await receiver.peekMessages(1)).toEqual([]);
    };
    await Promise.all(this.streams.map(({ progress }) => check(progress)));
  }

  private async run(progress: { name: string; sent: number }) {
    const sender = this.client.createSender(progress.name);
    // Sends that wait for the link to open do not keep their order.
    await sender.createMessageBatch();
    while (this.isRunning) {
      await Promise.all([0, 1, 2].map((offset) => sender.sendMessages({ body: progress.sent + offset })));
      progress.sent += 3;
      await new Promise((resolve) => setTimeout(resolve, this.pauseMs));
    }
  }
}
