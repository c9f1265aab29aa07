import { SAMPLE_MS } from "../../../api/entity-measures.ts";
import type { Runtime, Timer } from "../../../base/runtime.ts";
import { within } from "../../../base/scheduling.ts";
import type { Peers } from "../../../cluster/peers/peers.ts";
import type { ContainerStatus } from "../../../cluster/status.ts";
import { type EntityStats, sumFragments } from "../../../entity-client/index.ts";
import type { FragmentStats } from "../../../model/commands.ts";
import { COUNTS_TOPIC, type ContainerCounts, type CountsRequest } from "../../../model/container-counts.ts";
import type { MessagingDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { History, tickAt } from "./history.ts";

export interface CensusOptions {
  readonly runtime: Runtime;
  readonly peers: Peers;
  owners(): ReadonlyArray<Pick<ContainerStatus, "id" | "owner">>;
}

/** Null if no fragment of it was counted. "ask" if its broker is of version 1, and answers only for one entity. */
export type CountsOf = (definition: MessagingDefinition) => EntityStats | null | "ask";

type Answer = ContainerCounts | "unsupported" | null;

const PATIENCE_MS = 2_000;

/** Counts whole containers: at every tick for the history, and when someone compares all entities. */
export class Census {
  readonly history = new History();
  private readonly lines = new Map<string, { last: Promise<void>; next: Promise<CountsOf> | null }>();
  private timer: Timer | null = null;
  private isClosed = false;

  constructor(private readonly options: CensusOptions) {
    this.sampleAfter(0);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.timer?.cancel();
  }

  /** The count begins after this call. All who ask while one is under way share the next. */
  count(namespace: string): Promise<CountsOf> {
    const line = this.lines.get(namespace) ?? { last: Promise.resolve(), next: null };
    this.lines.set(namespace, line);
    const begin = (): Promise<CountsOf> => {
      line.next = null;
      const counting = this.countNow(namespace);
      const leave = (): void => void (line.next === null && this.lines.delete(namespace));
      line.last = counting.then(leave, leave);
      return counting;
    };
    line.next ??= line.last.then(begin);
    return line.next;
  }

  private async countNow(namespace: string): Promise<CountsOf> {
    const answers = new Map<number, Answer>();
    const byEntity = new Map<string, Array<FragmentStats | null>>();
    await this.askAll(
      (container) => ({ container, namespace }),
      (container, answer) => {
        answers.set(container, answer);
        if (answer === null || answer === "unsupported") return;
        for (const [entityId, stats] of answer.fragments ?? []) {
          const others = byEntity.get(entityId);
          if (others === undefined) byEntity.set(entityId, [stats]);
          else others.push(stats);
        }
      },
    );
    return ({ id, containers }) => {
      if (containers.some((container) => answers.get(container) === "unsupported")) return "ask";
      const reported = byEntity.get(id) ?? [];
      const counted = reported.filter((stats) => stats !== null);
      const missing =
        containers.filter((container) => !answers.get(container)).length + reported.length - counted.length;
      return missing === containers.length ? null : sumFragments(counted, missing === 0);
    };
  }

  /** By the clock of messages, so that the history agrees with their times. */
  private sampleAfter(delayMs: number): void {
    const clock = this.options.runtime.messageClock;
    this.timer = clock.after(delayMs, async () => {
      const { history } = this;
      const tick = tickAt(clock.nowMs());
      await this.askAll(
        (container) => ({ container, unlessMark: history.markOf(container) }),
        (container, answer) => history.record(container, tick, answer === "unsupported" ? null : answer),
      );
      if (!this.isClosed) this.sampleAfter(Math.max(0, (tick + 1) * SAMPLE_MS - clock.nowMs()));
    });
  }

  /** A broker gets one request at a time, so that its other work goes on between them. */
  private async askAll(
    requestFor: (container: number) => CountsRequest,
    take: (container: number, answer: Answer) => void,
  ): Promise<void> {
    const { runtime, peers, owners } = this.options;
    const containers = owners();
    const askBroker = async (broker: string | null): Promise<void> => {
      let isSilent = false;
      const failed = (error: unknown): Answer => {
        isSilent = !(error instanceof RefusalError);
        return error instanceof RefusalError && error.kind === "notImplemented" ? "unsupported" : null;
      };
      for (const { id } of containers.filter(({ owner }) => owner === broker)) {
        const call = broker === null || isSilent ? null : peers.call(broker, COUNTS_TOPIC, requestFor(id));
        take(id, call && (await within(runtime.steadyClock, PATIENCE_MS, call as Promise<Answer>).catch(failed)));
        await new Promise<void>((resolve) => runtime.defer(resolve));
      }
    };
    await Promise.all([...new Set(containers.map(({ owner }) => owner))].map(askBroker));
  }
}
