import { Condition } from "../amqp/errors.ts";
import { BuswayTarget } from "./busway-target.ts";
import type { Carried } from "./carried.ts";
import type { Entity, Route } from "./entities.ts";
import { DISABLED, isRefusal } from "./refusals.ts";
import { RemoteQueue } from "./remote-queue.ts";
import type { RemoteServer } from "./remote-server.ts";
import { isLeftByAnother, recall } from "./witnesses.ts";

/** A queue or topic where messages may have been scheduled, and where their copies then went. */
interface Origin {
  readonly entity: Entity;
  readonly target: BuswayTarget;
}

/** An entity's messages that were once scheduled, and that a killed bridge may have copied and not cancelled. */
export class FallenDue {
  private readonly targetQueues = new Map<Entity, RemoteQueue>();
  private opening: Promise<Origin[]> | null = null;

  constructor(
    private readonly servers: { readonly source: RemoteServer; readonly target: RemoteServer },
    private readonly route: Route,
    private readonly target: BuswayTarget,
  ) {
    for (const { from, to } of route.forwarders)
      if (to !== null) this.targetQueues.set(from, new RemoteQueue(servers.target, to.path, to.lockDurationMs));
  }

  /** Those whose copies are in an entity that forwards to this one. The target finds the others' itself, once this has been asked. */
  async findCopiedUpstream(messages: readonly Carried[]): Promise<Set<Carried>> {
    const fallenDue = messages.filter(({ hasFallenDue }) => hasFallenDue);
    const copied = new Set<Carried>();
    if (fallenDue.length === 0) return copied;
    this.opening ??= this.openForwarders().catch((error: unknown) => {
      this.opening = null;
      throw error;
    });
    for (const { entity, target } of await this.opening) {
      for (const batch of target.lanesOf(fallenDue.filter((each) => !copied.has(each))).flat())
        for (const each of await target.findCopies(batch, entity)) copied.add(each);
    }
    return copied;
  }

  async close(): Promise<void> {
    await Promise.all([...this.targetQueues.values()].map((queue) => queue.close()));
  }

  /** No message is judged before the target has heard of every cancellation that did not take place. */
  private async openForwarders(): Promise<Origin[]> {
    const { from } = this.route;
    const forwarders: Origin[] = [];
    for (const [entity, queue] of this.targetQueues) {
      const target = await BuswayTarget.open(queue);
      if (target !== null) forwarders.push({ entity, target });
    }
    for (const origin of [{ entity: from.topic ?? from, target: this.target }, ...forwarders])
      await this.recallAll(origin);
    return forwarders;
  }

  /** The witnesses stay, for the mover of their own entity. */
  private async recallAll({ entity, target }: Origin): Promise<void> {
    const queue = new RemoteQueue(this.servers.source, entity.path, entity.lockDurationMs);
    try {
      for await (const page of queue.peek())
        for (const witness of page.filter(isLeftByAnother)) await recall(witness, target);
    } catch (error) {
      // Nothing was copied from where nobody may peek.
      if (!isRefusal(error, Condition.notAllowed, Condition.notImplemented, DISABLED)) throw error;
    } finally {
      await queue.close();
    }
  }
}
