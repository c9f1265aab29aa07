import { readMessageFile } from "../../../src/api/messages/message-file.ts";
import { messageFromJson } from "../../../src/api/messages/message-json.ts";
import type { Message } from "../../../src/api/types.ts";
import type { MessageSource, ReceiveMode } from "../../../src/entity-client/index.ts";
import { buildMessage, readBody, readMessageId, readProperties } from "../../../src/message/index.ts";
import type { SessionLock, StoredMessage } from "../../../src/model/commands.ts";
import { DEFAULT_NAMESPACE } from "../../../src/model/definitions.ts";
import { RefusalError } from "../../../src/model/errors.ts";
import { sequenceNumberOf } from "../../../src/model/partitioning.ts";
import type { Intervention } from "../checker/history.ts";
import { type Client, type Inlet, type Outgoing, type Received, Refused } from "../workload/client.ts";
import type { Life, SimulatedUnit } from "./unit.ts";

const SESSION_WAIT_MS = 2_000;
const holder = "simulation";

function addressOf(path: string) {
  const [entity, ...rest] = path.split("/") as [string, ...string[]];
  const subQueue = rest.includes("$DeadLetterQueue") ? "deadLetter" : "main";
  return { entity, subscription: rest[0] === "Subscriptions" ? rest[1]! : null, subQueue } as const;
}

function encode({ messageId, sessionId, scheduledAtMs, body }: Outgoing) {
  const fields = sessionId === undefined ? { messageId } : { messageId, sessionId };
  return buildMessage(
    { fields, timeToLiveMs: null, scheduledAtMs: scheduledAtMs ?? null, application: new Map() },
    body,
  );
}

const fromJson = (message: Message) => messageFromJson(message, () => "unnamed");

/** Does what a front does, within a gateway's process. It stays with one gateway for as long as that one takes calls. */
export class SimulatedClient implements Client {
  readonly pipelineDepth = 3;
  private life: Life | null = null;

  constructor(private readonly unit: SimulatedUnit) {}

  send(entity: string, messages: readonly Outgoing[]) {
    return this.sendBytes(entity, messages.map(encode));
  }

  async importFile(entity: string, file: Buffer) {
    for (const { message } of readMessageFile([file.toString()])) await this.sendBytes(entity, [fromJson(message)]);
  }

  private async sendBytes(entity: string, messages: readonly Buffer[]) {
    const life = this.gateway();
    // A link is attached before anything is sent on it, so a lookup cannot reorder sends.
    await this.at(life, async () => {
      const definition = life.catalog.cachedEntity(DEFAULT_NAMESPACE, entity);
      if (definition === null || definition.kind === "relay") {
        await life.entities.openSender(DEFAULT_NAMESPACE, addressOf(entity));
        throw new Refused("The link was not yet attached.");
      }
      const sender = life.entities.sender(definition);
      await new Promise<void>((resolve, reject) =>
        sender.send(messages, (refusal) => (refusal ? reject(RefusalError.from(refusal)) : resolve())),
      );
    });
  }

  openReceiver(path: string, mode: ReceiveMode) {
    return this.onSource(path, async (source, life) => this.inlet(life, source, mode, null));
  }

  acceptSession(path: string, sessionId: string | null, mode: ReceiveMode = "peekLock") {
    return this.onSource(path, async (source, life) => {
      const { sessions } = source;
      const { signal } = new AbortController();
      const session = await sessions.accept({ sessionId, holder, timeoutMs: SESSION_WAIT_MS, signal });
      const ref = { sessionId: session.sessionId, lockNonce: session.lockNonce };
      return {
        ...this.inlet(life, source, mode, session),
        sessionId: session.sessionId,
        readState: () => this.at(life, async () => (await sessions.getState(ref))?.toString() ?? null),
        writeState: (state: string) => this.at(life, () => sessions.setState(ref, Buffer.from(state))),
      };
    });
  }

  browse(path: string) {
    return this.onSource(path, async (source) => {
      const page = await source.peek({ fromSequenceNumber: 0n, count: 50, byOperator: true });
      return page.map((each) => ({
        token: readMessageId(each.bytes),
        sequence: sequenceNumberOf(each),
        state: each.state,
        sessionId: readProperties(each.bytes).fields.sessionId,
      }));
    });
  }

  receiveDeferred(path: string, sequence: bigint) {
    return this.onSource(path, async (source, life) => {
      const [message] = await source.receiveDeferred({
        sequenceNumbers: [sequence],
        mode: "peekLock",
        holder,
        session: null,
      });
      return this.received(life, source, message!, message!.fragment);
    });
  }

  intervene(path: string, sequence: bigint, kind: Intervention["action"]) {
    const action = kind === "deadLetter" ? { kind, patch: [] } : { kind };
    return this.onSource(path, async (source) => (await source.intervene([sequence], action)).length > 0);
  }

  resubmitEdited(path: string, sequence: bigint, message: Message) {
    const edits = new Map([[sequence, fromJson(message)]]);
    return this.onSource(
      path,
      async (source) => (await source.intervene([sequence], { kind: "resubmit" }, edits)).length > 0,
    );
  }

  purge(path: string) {
    const query = { state: "active", count: 5, enqueuedBeforeMs: Number.MAX_SAFE_INTEGER, sessionId: null } as const;
    return this.onSource(path, (source) => source.purge(query));
  }

  countMessages(entity: string) {
    return this.onSource(entity, async ({ definition }, { entities }) => {
      const stats = await entities.stats(definition, "all");
      if (stats.availability === "Limited") throw new Error(`Some fragments of ${entity} do not answer.`);
      return [stats, ...stats.subscriptions.values()].reduce(
        (sum, each) => sum + each.active + each.deadLetter + each.transfer + each.transferDeadLetter,
        stats.scheduled,
      );
    });
  }

  private inlet(
    life: Life,
    source: MessageSource,
    mode: ReceiveMode,
    session: (SessionLock & { fragment: number }) | null,
  ): Inlet {
    const arrived: Received[] = [];
    let hasEnded = false;
    let wake = () => {};
    const receiver = source.receive(
      { mode, holder, session },
      {
        message: (message, fragment) => {
          arrived.push(this.received(life, source, message, fragment));
          wake();
        },
        ended: () => {
          hasEnded = true;
          wake();
        },
      },
    );
    life.front.receivers.add(receiver);
    const until = (start: (done: () => void) => void) =>
      new Promise<void>((resolve) => {
        wake = resolve;
        start(resolve);
      });
    const receive = async (count: number, waitMs: number) => {
      if (hasEnded) throw new Error("The receiver has ended.");
      receiver.setCredit(count);
      await until((done) => life.process.steadyClock.after(waitMs, done));
      let isDrained = false;
      receiver.drain(() => {
        isDrained = true;
        wake();
      });
      while (!isDrained && !hasEnded) await until(() => {});
      return arrived.splice(0);
    };
    return {
      receive: (count, waitMs) => this.at(life, () => receive(count, waitMs)),
      close: () =>
        this.at(life, async () => {
          life.front.receivers.delete(receiver);
          receiver.close();
        }),
    };
  }

  private received(life: Life, source: MessageSource, message: StoredMessage, fragment: number): Received {
    const { sequence, lockNonce, deliveryCount, lockedUntilMs } = message;
    const lock = { fragment, sequence, lockNonce };
    return {
      body: readBody(message.bytes).bytes,
      sequence: sequenceNumberOf(lock),
      deliveryCount,
      subject: readProperties(message.bytes).fields.subject ?? null,
      lockedUntilMs,
      arrivedAtMs: this.unit.scheduler.tick(),
      lockEpoch: this.unit.lockEpochOf(life, source.addressOf(lock).container),
      settle: (kind) =>
        this.at(life, async () => {
          if (kind === "renew") await source.renewLocks([lock]);
          else await source.settleAll([lock], kind === "complete" ? { kind } : { kind, patch: [] });
        }),
      completeAndSend: (entity, messages) =>
        this.at(life, async () => {
          const transaction = life.entities.beginTransaction({ crossEntity: true });
          transaction.settle(source, lock, { kind: "complete" });
          const sender = await life.entities.openSender(DEFAULT_NAMESPACE, addressOf(entity));
          for (const each of messages) transaction.send(sender, [encode(each)]);
          await transaction.commit();
        }),
    };
  }

  private gateway() {
    if (!this.life?.front.takesCalls) this.life = this.unit.dice.pick(this.unit.gateways).life;
    if (this.life === null) throw new Refused("The gateway is down.");
    return this.life;
  }

  private async onSource<T>(path: string, work: (source: MessageSource, life: Life) => Promise<T>) {
    const life = this.gateway();
    const { entities } = life;
    return this.at(life, async () =>
      work(entities.source(await entities.resolve(DEFAULT_NAMESPACE, addressOf(path))), life),
    );
  }

  /** Runs `work` in a gateway's process, and sorts its errors as an SDK's user would. */
  private at<T>({ process, front }: Life, work: () => Promise<T>) {
    return new Promise<T>((resolve, reject) => {
      if (!front.takesCalls) throw new Refused("The connection has ended.");
      const ended = () => reject(new Error("The connection ended."));
      const failed = (error: Error) => {
        const isDefinite = error instanceof RefusalError && error.kind !== "timeout" && error.kind !== "internal";
        reject(isDefinite ? new Refused(error.message) : error);
      };
      front.calls.add(ended);
      process.defer(() =>
        work()
          .then(resolve, failed)
          .finally(() => front.calls.delete(ended)),
      );
    });
  }
}
