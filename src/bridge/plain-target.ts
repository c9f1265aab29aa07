import { ClientSender } from "../amqp/client/links.ts";
import { PeerRefusal } from "../amqp/client/refusal.ts";
import { Condition } from "../amqp/errors.ts";
import { BATCH_FORMAT } from "../message/index.ts";
import { Annotation } from "../message/layout.ts";
import { forResending, joinBatch } from "../message/resending.ts";
import { partitionKeyOf } from "../model/partitioning.ts";
import type { Carried } from "./carried.ts";
import type { Entity } from "./entities.ts";
import { isInterruption } from "./refusals.ts";
import type { RemoteServer } from "./remote-server.ts";
import type { Members } from "./requests.ts";
import { batchesOf, type Lane, type Target } from "./target.ts";

/** What the Standard tier takes, with room for a batch's envelope. */
const MOST_BATCH_BYTES = 192 * 1024;
/** The most that a partitioned entity takes in one batch. */
const MOST_BATCH_COUNT = 100;
const BYTES_PER_ENTRY = 32;

/** A target that is only sent to, as any client would. A batch is taken whole or not at all, which keeps the order. */
export class PlainTarget implements Target {
  readonly keepsReceipts = false;
  private sender: ClientSender | null = null;

  /** `entity` is a queue or a topic. `onDoubt` is told of messages that may have arrived and may be sent again. */
  constructor(
    private readonly server: RemoteServer,
    private readonly entity: Entity,
    private readonly onDoubt: (count: number) => void,
  ) {}

  lanesOf(messages: readonly Carried[]): Lane[] {
    const { enablePartitioning, requiresDuplicateDetection = false } = this.entity.settings;
    const byKey = new Map<string | null, Carried[]>();
    for (const each of messages) {
      const { message } = each;
      const key = enablePartitioning
        ? partitionKeyOf(message, () => message.messageId, requiresDuplicateDetection)
        : null;
      if (byKey.get(key)?.push(each) === undefined) byKey.set(key, [each]);
    }
    return [...byKey.values()].map((lane) => batchesOf(lane, MOST_BATCH_COUNT, MOST_BATCH_BYTES, BYTES_PER_ENTRY));
  }

  async put(batch: readonly Carried[]): Promise<number> {
    await this.server.backoff.whileInterrupted(async () => {
      const sender = await this.openSender();
      const [first, ...rest] = batch.map(bytesOf) as [Buffer, ...Buffer[]];
      const bytes = rest.length === 0 ? first : joinBatch([first, ...rest]);
      if (bytes.length > sender.maxMessageBytes) {
        const description = `It has ${bytes.length} bytes, and '${this.entity.path}' takes ${sender.maxMessageBytes}.`;
        throw new PeerRefusal(Condition.messageSizeExceeded, description);
      }
      await sender.send(bytes, rest.length === 0 ? 0 : BATCH_FORMAT).catch((error: unknown) => {
        if (isInterruption(error)) this.onDoubt(batch.length);
        throw error;
      });
    });
    return batch.length;
  }

  async confirm(): Promise<void> {}

  async recall(): Promise<void> {}

  async close(): Promise<void> {
    await this.sender?.session.close();
  }

  private async openSender(): Promise<ClientSender> {
    const { connection } = await this.server.signIn();
    if (this.sender === null || this.sender.session.failure !== null)
      this.sender = new ClientSender(connection.beginSession(), { address: this.entity.path });
    return this.sender.ready();
  }
}

function bytesOf(carried: Carried): Buffer {
  const { bytes, state, scheduledAtMs } = carried.message;
  const nowMs = Date.now();
  // It has fallen due by the source's clock, and must not wait again while later ones pass it.
  const annotations: Members =
    state !== "scheduled" && (scheduledAtMs ?? 0) > nowMs ? { [Annotation.scheduledAt]: null } : {};
  return forResending(bytes, { nowMs, timeToLiveMs: carried.timeLeftMs(nowMs), annotations });
}
