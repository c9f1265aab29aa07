import { setMaxListeners } from "node:events";
import type { ServerAccess } from "../auth/connection-string.ts";
import { isLoopback, unbracketed } from "../base/hosts.ts";
import { nameKey } from "../model/definitions.ts";
import { Backoff, pause } from "./backoff.ts";
import { type Administration, type Choice, findRoutes, type Route, refuseCircles } from "./entities.ts";
import type { Servers } from "./entity-mover.ts";
import { RemoteServer } from "./remote-server.ts";
import { RouteRunner } from "./route-runner.ts";
import { sideBySide } from "./side-by-side.ts";
import type { Turn } from "./sub-queue-mover.ts";
import type { Tally } from "./tally.ts";

const ENTITIES_AT_ONCE = 32;
const TURN_MS = 5_000;
const WAIT_MS = 1_000;
const REDISCOVER_MS = 30_000;
/** How long what is under way may take to finish, once the bridge is told to stop. */
const STOPPING_MS = 10_000;
/** The same remark on a server is not made more often. */
const REPEAT_MS = 60_000;

export interface BridgeEnd {
  readonly access: ServerAccess;
  readonly administration: Administration;
}

export interface BridgeOptions {
  readonly source: BridgeEnd;
  readonly target: BridgeEnd;
  readonly choices: readonly Choice[];
  readonly once: boolean;
  readonly asActive: boolean;
  readonly allowsDuplicateDetection: boolean;
  readonly keepsSourceSettings: boolean;
  /** How long a server may be out of reach, or a message locked past its lock's duration. */
  readonly patienceMs: number;
  readonly version: string;
  readonly stop: AbortSignal;
  say(text: string): void;
}

export interface EntityReport extends Pick<Tally, "moved" | "alreadyThere" | "mayBeDoubled"> {
  readonly from: string;
  readonly to: string;
  /** As each server counts its messages at the end. Null if it did not say. */
  readonly atSource: number | null;
  readonly atTarget: number | null;
  readonly changes: readonly string[];
  readonly problems: readonly string[];
}

export interface BridgeReport {
  readonly entities: readonly EntityReport[];
  /** How often each server said that it was busy. */
  readonly throttled: { readonly source: number; readonly target: number };
}

/** Moves messages from one Service Bus to another. It keeps nothing of its own, so it can be killed at any moment. */
export class Bridge {
  private readonly servers: Servers;
  private readonly runners = new Map<string, RouteRunner>();
  private readonly saidAtMs = new Map<string, number>();
  private expectedCount = 0;

  constructor(private readonly options: BridgeOptions) {
    const { source, target, patienceMs, stop, version, allowsDuplicateDetection } = options;
    setMaxListeners(0, stop);
    const serverOf = (name: string, { access }: BridgeEnd): RemoteServer =>
      new RemoteServer(access, version, new Backoff(patienceMs, stop, (what) => this.remark(`The ${name} ${what}`)));
    const plain = "The target is plain Service Bus, so a kill may double what was on its way.";
    this.servers = {
      source: serverOf("source", source),
      target: serverOf("target", target),
      sourceAdministration: options.keepsSourceSettings ? null : source.administration,
      targetAdministration: target.administration,
      allowsDuplicateDetection,
      onPlainTarget: () => this.remark(plain, Number.POSITIVE_INFINITY),
    };
  }

  /** `expected` is what has moved, and what the source had left when it was last asked. */
  get progress(): { readonly moved: number; readonly expected: number } {
    const moved = [...this.runners.values()].reduce((sum, { tally }) => sum + tally.messageCount, 0);
    return { moved, expected: Math.max(moved, this.expectedCount) };
  }

  /** Throws only before anything has moved. */
  async run(): Promise<BridgeReport> {
    const { source, target } = this.servers;
    const hangUp = (): void => {
      source.close();
      target.close();
    };
    this.options.stop.addEventListener("abort", () => setTimeout(hangUp, STOPPING_MS).unref());
    try {
      await this.discover();
      await Promise.all([source.signIn(), target.signIn()]);
      await (this.options.once ? this.runOnce() : this.runUntilStopped());
    } finally {
      hangUp();
    }
    await sideBySide(this.runners.values(), ENTITIES_AT_ONCE, ({ deliveryLimit }) => deliveryLimit.restore());
    return this.report();
  }

  /** Ends with a round that finds nothing, since one entity may forward to another, or a topic's message fall due. */
  private async runOnce(): Promise<void> {
    const { stop } = this.options;
    const all = [...this.runners.values()];
    const turn = this.turnOf(Number.POSITIVE_INFINITY, false);
    for (let wasBusy = true; wasBusy && !stop.aborted; ) {
      wasBusy = false;
      for (let due = all.filter(({ result }) => result !== "failed"); due.length > 0 && !stop.aborted; ) {
        const countBefore = this.progress.moved;
        await sideBySide(due, ENTITIES_AT_ONCE, (runner) => runner.takeTurn(turn));
        const wasIdle = wasBusy && this.progress.moved === countBefore;
        due = due.filter(({ result }) => result === "moved" || result === "waiting");
        wasBusy ||= due.length > 0;
        if (wasIdle && due.length > 0) await pause(WAIT_MS, stop);
      }
    }
  }

  private async runUntilStopped(): Promise<void> {
    const { stop } = this.options;
    const busy = new Set<RouteRunner>();
    const dueAtMs = new Map<RouteRunner, number>();
    const work = async (): Promise<void> => {
      while (!stop.aborted) {
        const live = [...this.runners.values()].filter(({ result }) => result !== "failed");
        const dueOf = (runner: RouteRunner): number => dueAtMs.get(runner) ?? 0;
        const due = live.filter((runner) => !busy.has(runner) && dueOf(runner) <= Date.now());
        if (due.length === 0) {
          await pause(WAIT_MS, stop);
          continue;
        }
        const next = due.reduce((first, runner) => (dueOf(runner) < dueOf(first) ? runner : first));
        const startedAtMs = Date.now();
        busy.add(next);
        // With too many entities to listen to them all, each is looked at in its turn.
        await next.takeTurn(this.turnOf(startedAtMs + TURN_MS, live.length <= ENTITIES_AT_ONCE));
        busy.delete(next);
        dueAtMs.set(next, Math.max(Date.now(), startedAtMs + (next.result === "empty" ? TURN_MS : WAIT_MS)));
      }
    };
    const rediscover = async (): Promise<void> => {
      for (await pause(REDISCOVER_MS, stop); !stop.aborted; await pause(REDISCOVER_MS, stop))
        await this.discover().catch((error: Error) =>
          this.remark(`The entities could not be listed. ${error.message}`),
        );
    };
    await Promise.all([rediscover(), ...Array.from({ length: ENTITIES_AT_ONCE }, work)]);
  }

  private turnOf(endsAtMs: number, listens: boolean): Turn {
    return { stop: this.options.stop, asActive: this.options.asActive, endsAtMs, listens };
  }

  private findRoutes(): Promise<Route[]> {
    const { source, target, choices } = this.options;
    return findRoutes(source.administration, target.administration, choices);
  }

  private async discover(): Promise<void> {
    const { source, target, once, patienceMs, say } = this.options;
    const routes = await this.findRoutes();
    // A copy of a namespace has its names and times, so only the address tells the two apart.
    if (addressOf(source) === addressOf(target))
      await refuseCircles(source.administration, target.administration, routes);
    for (const route of routes) {
      const { path } = route.from;
      const runner = this.runners.get(nameKey(path));
      const sayOf = (text: string): void => say(`${path}: ${text}`);
      if (runner !== undefined) runner.update(route);
      else this.runners.set(nameKey(path), new RouteRunner(route, this.servers, once ? patienceMs : null, sayOf));
    }
    this.expectedCount = routes.reduce((sum, { from }) => sum + from.messageCount, this.progress.moved);
  }

  private async report(): Promise<BridgeReport> {
    const routes = await this.findRoutes().catch((error: Error) => {
      this.remark(`The servers' own counts could not be read. ${error.message}`);
      return [];
    });
    const latest = new Map(routes.map((route) => [nameKey(route.from.path), route]));
    const entities = [...this.runners].map(([key, { route, tally }]) => ({
      from: route.from.path,
      to: route.toPath,
      moved: tally.moved,
      alreadyThere: tally.alreadyThere,
      mayBeDoubled: tally.mayBeDoubled,
      atSource: latest.get(key)?.from.messageCount ?? null,
      atTarget: latest.get(key)?.to?.messageCount ?? null,
      changes: [...tally.changes],
      problems: [...tally.problems],
    }));
    const { source, target } = this.servers;
    return { entities, throttled: { source: source.backoff.busyCount, target: target.backoff.busyCount } };
  }

  private remark(text: string, repeatMs = REPEAT_MS): void {
    const saidAtMs = this.saidAtMs.get(text);
    if (saidAtMs !== undefined && Date.now() - saidAtMs < repeatMs) return;
    // Azure puts an id of its own in every refusal.
    if (this.saidAtMs.size > 1_000) this.saidAtMs.clear();
    this.saidAtMs.set(text, Date.now());
    this.options.say(text);
  }
}

function addressOf({ access }: BridgeEnd): string {
  const { hostname, port } = new URL(access.baseUrl);
  return `${isLoopback(unbracketed(hostname)) ? "localhost" : hostname}:${port}`;
}
