import { setImmediate } from "node:timers/promises";
import {
  ServiceBusClient,
  ServiceBusError,
  type ServiceBusReceivedMessage,
  type ServiceBusReceiver,
  type ServiceBusSender,
  type ServiceBusSessionReceiver,
} from "@azure/service-bus";
import { connectionStringFor } from "../../../scripts/local-unit.js";
import { OperationsClient } from "../../../src/api/client.ts";
import type { Message } from "../../../src/api/types.ts";
import type { Intervention } from "../checker/history.ts";
import { type Client, type Inlet, type Outgoing, type Received, Refused } from "../workload/client.ts";

export const PATIENCE_MS = 6_000;
const DEFINITE_CODES = ["ServiceBusy", "MessageLockLost", "SessionLockLost", "SessionCannotBeLocked", "QuotaExceeded"];
const RECEIVING = { maxAutoLockRenewalDurationInMs: 0, skipParsingBodyAsJson: true };
const OPERATION_OF = {
  delete: "purge",
  deadLetter: "deadLetter",
  resubmit: "resubmit",
  deliverNow: "deliverNow",
} as const;

interface Connection {
  readonly sdk: ServiceBusClient;
  readonly senders: Map<string, ServiceBusSender>;
}

const isOfSession = (receiver: ServiceBusReceiver): receiver is ServiceBusSessionReceiver => "sessionId" in receiver;

export function operationsAt(port: number) {
  return new OperationsClient({ baseUrl: `http://127.0.0.1:${port}` });
}

/** The official SDK with its retries off, so that each call is one operation, and the operations API for operators. */
export class SdkClient implements Client {
  /** Sends that wait for the SDK to open a link do not keep their order. */
  readonly pipelineDepth = 1;
  private connection: Connection | null = null;

  constructor(
    private readonly choosePort: () => number,
    private readonly nowMs: () => number,
    private readonly patienceMs = PATIENCE_MS,
  ) {}

  send(entity: string, messages: readonly Outgoing[]) {
    const connection = this.connect();
    const sender = connection.senders.get(entity) ?? connection.sdk.createSender(entity);
    connection.senders.set(entity, sender);
    const all = messages.map(({ scheduledAtMs, ...message }) => ({
      ...message,
      scheduledEnqueueTimeUtc: scheduledAtMs === undefined ? undefined : new Date(scheduledAtMs),
    }));
    return this.call(connection, () => sender.sendMessages(all.length === 1 ? all[0]! : all));
  }

  async importFile(path: string, file: Buffer) {
    const events = this.operations().stream("importMessages", { path }, file, AbortSignal.timeout(this.patienceMs));
    while (!(await events.next()).done);
  }

  async openReceiver(path: string, receiveMode: "peekLock" | "receiveAndDelete") {
    const connection = this.connect();
    return this.inlet(connection, connection.sdk.createReceiver(path, { ...RECEIVING, receiveMode }));
  }

  async acceptSession(path: string, sessionId: string | null) {
    const connection = this.connect();
    const { sdk } = connection;
    const receiver = await this.call(connection, () =>
      sessionId === null ? sdk.acceptNextSession(path, RECEIVING) : sdk.acceptSession(path, sessionId, RECEIVING),
    );
    return {
      ...this.inlet(connection, receiver),
      sessionId: receiver.sessionId,
      readState: () => this.call(connection, async () => (await receiver.getSessionState()) ?? null),
      writeState: (state: string) => this.call(connection, () => receiver.setSessionState(state)),
    };
  }

  async browse(path: string) {
    const { items } = await this.operations().call("browse", { path }, undefined, AbortSignal.timeout(this.patienceMs));
    return items.map((item) => ({
      token: item.messageId!,
      sequence: BigInt(item.sequenceNumber),
      state: item.state,
      sessionId: item.sessionId,
    }));
  }

  async intervene(path: string, sequence: bigint, action: Intervention["action"]) {
    return (await this.change(OPERATION_OF[action], path, { sequenceNumbers: [String(sequence)] })) > 0;
  }

  async resubmitEdited(path: string, sequence: bigint, message: Message) {
    const at = { path, sequenceNumber: String(sequence) };
    await this.operations().call("resubmitEdited", at, { message }, AbortSignal.timeout(this.patienceMs));
    return true;
  }

  purge(path: string) {
    return this.change("purge", path, { state: "active" });
  }

  async countMessages(path: string) {
    const entity = await this.operations().call("getEntity", { path }, undefined, AbortSignal.timeout(this.patienceMs));
    const counts = entity.kind === "relay" ? null : entity.counts;
    if (counts === null || counts.limited) throw new Error(`${path} is not being served.`);
    return counts.active + counts.scheduled + counts.deadLetter + counts.transfer + counts.transferDeadLetter;
  }

  async close() {
    const { connection } = this;
    this.connection = null;
    await connection?.sdk.close().catch(() => {});
  }

  private operations() {
    return operationsAt(this.choosePort());
  }

  private async change(name: (typeof OPERATION_OF)[Intervention["action"]], path: string, selection: object) {
    let changed = 0;
    for await (const event of this.operations().stream(
      name,
      { path },
      selection,
      AbortSignal.timeout(this.patienceMs),
    )) {
      changed = event.changed;
    }
    return changed;
  }

  private inlet(connection: Connection, receiver: ServiceBusReceiver): Inlet {
    const received = (message: ServiceBusReceivedMessage): Received => {
      const actions = {
        complete: () => receiver.completeMessage(message),
        abandon: () => receiver.abandonMessage(message),
        defer: () => receiver.deferMessage(message),
        deadLetter: () => receiver.deadLetterMessage(message),
        renew: async () =>
          void (await (isOfSession(receiver) ? receiver.renewSessionLock() : receiver.renewMessageLock(message))),
      };
      return {
        body: message.body,
        sequence: BigInt(message.sequenceNumber!.toString()),
        deliveryCount: message.deliveryCount!,
        subject: message.subject ?? null,
        lockedUntilMs: message.lockedUntilUtc?.getTime() ?? 0,
        arrivedAtMs: this.nowMs(),
        lockEpoch: null,
        // The SDK's AMQP library gives two settlements of one turn the first one's outcome, so each gets its own turn.
        settle: (action) => setImmediate().then(() => this.call(connection, actions[action])),
      };
    };
    return {
      receive: (count, maxWaitTimeInMs) =>
        this.call(connection, async () => (await receiver.receiveMessages(count, { maxWaitTimeInMs })).map(received)),
      close: () => this.call(connection, () => receiver.close()),
    };
  }

  private connect() {
    const retryOptions = { maxRetries: 0, timeoutInMs: this.patienceMs };
    this.connection ??= {
      sdk: new ServiceBusClient(connectionStringFor(this.choosePort()), { retryOptions }),
      senders: new Map(),
    };
    return this.connection;
  }

  /** After any doubt the connection is given up, and the next call may reach another gateway. */
  private async call<T>(connection: Connection, work: () => Promise<T>) {
    if (connection !== this.connection) throw new Refused("The connection was given up.");
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(() => reject(new Error("The SDK did not answer.")), this.patienceMs + 1_000);
    });
    try {
      return await Promise.race([work(), silence]);
    } catch (thrown) {
      const error = thrown instanceof AggregateError ? thrown.errors.at(-1) : thrown;
      if (error instanceof ServiceBusError && DEFINITE_CODES.includes(error.code)) throw new Refused(error.message);
      if (connection === this.connection) void this.close();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}
