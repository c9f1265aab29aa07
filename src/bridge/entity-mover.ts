import type { SubQueue } from "../model/commands.ts";
import { formatAddress } from "../model/paths.ts";
import { BuswayTarget } from "./busway-target.ts";
import type { DeliveryLimit } from "./delivery-limit.ts";
import { type Administration, type Entity, isSoleTaker, type Route } from "./entities.ts";
import { FallenDue } from "./fallen-due.ts";
import { HandOver } from "./hand-over.ts";
import { PlainTarget } from "./plain-target.ts";
import { RemoteQueue } from "./remote-queue.ts";
import type { RemoteServer } from "./remote-server.ts";
import { SubQueueMover, type Turn } from "./sub-queue-mover.ts";
import type { Tally } from "./tally.ts";
import type { Target } from "./target.ts";

export interface Servers {
  readonly source: RemoteServer;
  readonly target: RemoteServer;
  /** Null if its settings must be left alone. */
  readonly sourceAdministration: Administration | null;
  readonly targetAdministration: Administration;
  /** A plain target may be sent to although it drops messages whose ids it has seen. */
  readonly allowsDuplicateDetection: boolean;
  onPlainTarget(): void;
}

/** Why nothing of an entity can move, until somebody changes something. */
export class Unmovable extends Error {}

/** Moves all that one queue, subscription or topic holds. It has links only during a turn. */
export class EntityMover {
  private constructor(
    readonly target: Target,
    private readonly targetQueue: RemoteQueue,
    private readonly fallenDue: FallenDue | null,
    private readonly parts: readonly SubQueueMover[],
  ) {}

  static async open(servers: Servers, route: Route, tally: Tally, deliveryLimit: DeliveryLimit): Promise<EntityMover> {
    const { from, to, toPath } = route;
    if (to === null) throw new Unmovable(`The target has no '${toPath}'. Copy the entities first.`);
    if ((from.kind === "topic") !== (to.kind === "topic"))
      throw new Unmovable(`A ${from.kind} cannot go to the ${to.kind} '${to.path}'.`);
    const targetQueue = new RemoteQueue(servers.target, to.path, to.lockDurationMs);
    const busway = await BuswayTarget.open(targetQueue).finally(() => targetQueue.close());
    const target = busway ?? (await openPlain(servers, to, tally));
    const fallenDue = busway && new FallenDue(servers, route, busway);
    const handOver = new HandOver({
      from,
      to,
      target,
      tally,
      deliveryLimit,
      fallenDue,
      backoffs: [servers.source.backoff, servers.target.backoff],
    });
    const parts = subQueuesOf(from).map((subQueue) => {
      const path = formatAddress(from.path, { subscription: null, subQueue });
      return new SubQueueMover(
        new RemoteQueue(servers.source, path, from.lockDurationMs),
        subQueue,
        targetQueue,
        handOver,
      );
    });
    return new EntityMover(target, targetQueue, fallenDue, parts);
  }

  /** Says how many messages and states it has seen that may move in a later turn. */
  async takeTurn(turn: Turn): Promise<number> {
    const sliceMs = turn.endsAtMs - Date.now();
    let waiting = 0;
    try {
      for (const part of this.parts)
        if (!turn.stop.aborted) waiting += await part.takeTurn({ ...turn, endsAtMs: Date.now() + sliceMs });
      return waiting;
    } finally {
      await Promise.all(
        [this.target, this.targetQueue, this.fallenDue, ...this.parts.map(({ queue }) => queue)].map((each) =>
          each?.close(),
        ),
      );
    }
  }
}

/** Those that can hold anything. What is forwarded waits in none of them. */
function subQueuesOf({ kind, settings, hasTransferDeadLetters }: Entity): SubQueue[] {
  const subQueues: SubQueue[] = kind === "subscription" && settings.forwardTo ? [] : ["main"];
  if (kind !== "topic" && !settings.forwardDeadLettersTo) subQueues.push("deadLetter");
  return hasTransferDeadLetters ? [...subQueues, "transferDeadLetter"] : subQueues;
}

async function openPlain(servers: Servers, to: Entity, tally: Tally): Promise<Target> {
  servers.onPlainTarget();
  const sentTo = to.topic ?? to;
  if (to.topic !== null && !(await isSoleTaker(servers.targetAdministration, to))) {
    throw new Unmovable(
      "Only Busway takes messages for one subscription. Through the topic they would meet its rules, or reach other " +
        "subscriptions. Name a queue for them instead: SUBSCRIPTION=QUEUE.",
    );
  }
  if (sentTo.settings.requiresDuplicateDetection) {
    const risk = "The target detects duplicates, and drops any message whose id it has seen lately.";
    if (!servers.allowsDuplicateDetection) throw new Unmovable(`${risk} --allow-duplicate-detection takes that risk.`);
    tally.changed(risk);
  }
  return new PlainTarget(servers.target, sentTo, (count) => {
    tally.mayBeDoubled += count;
  });
}
