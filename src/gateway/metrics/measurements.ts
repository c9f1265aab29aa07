import type { Move, MoveReason } from "../../cluster/status.ts";
import type { RefusalKind } from "../../model/errors.ts";
import type { Mishap } from "../../model/mishaps.ts";
import { Histogram } from "./histogram.ts";

export const FRONT_NAMES = ["amqp", "http", "administration", "operations", "relay"] as const;

export type FrontName = (typeof FRONT_NAMES)[number];

export class Tally<Key> {
  private readonly counts = new Map<Key, number>();

  readonly add = (key: Key): void => {
    this.counts.set(key, this.of(key) + 1);
  };

  of(key: Key): number {
    return this.counts.get(key) ?? 0;
  }
}

/** What a node counts as it happens. It is kept from the start, before anybody has asked for metrics. */
export class Measurements {
  readonly commits = new Histogram();
  readonly moves: Record<MoveReason, number> = { failover: 0, drain: 0, load: 0, spread: 0, isolation: 0, store: 0 };
  readonly mishaps = new Tally<Mishap>();
  readonly refusals: Readonly<Record<FrontName, Tally<RefusalKind>>> = {
    amqp: new Tally(),
    http: new Tally(),
    administration: new Tally(),
    operations: new Tally(),
    relay: new Tally(),
  };

  readonly onCommit = (durationMs: number): void => this.commits.add(durationMs);
  readonly onMishap = this.mishaps.add;

  readonly onMove = ({ reason }: Move): void => {
    this.moves[reason]++;
  };
}
