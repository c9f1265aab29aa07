import type { Timer } from "../../base/runtime.ts";
import type { BrokerPort } from "../../model/broker-port.ts";
import type { Command, CommandKind, CommandOf, ReplyTo } from "../../model/commands.ts";
import type { Refusal, Result } from "../../model/errors.ts";
import type { Demand, DemandListener, DemandTarget, Router } from "../../model/router.ts";
import type { ClusterContext } from "../context.ts";
import { Backlog } from "./backlog.ts";
import { commandBytes } from "./payload.ts";
import type { Done } from "./pending-command.ts";
import { type BrokerLink, Route, type RouteServices } from "./route.ts";

const TICK_MS = 100;

const OVERLOADED: Refusal = {
  kind: "serverBusy",
  message: "Too many operations are waiting for their brokers. Try again shortly.",
};
const STOPPED: Refusal = { kind: "serverBusy", message: "The server is shutting down. Try again shortly." };

/** Learns who owns what from the brokers themselves, so routing needs no database. */
export class ContainerRouter implements Router {
  private readonly routes = new Map<number, Route>();
  private readonly watched = new Set<Route>();
  private readonly services: RouteServices;
  private timer: Timer | null = null;
  private stopped = false;

  constructor(context: ClusterContext, outage: RouteServices["outage"], isCutOff = (): boolean => false) {
    let lastDemandId = 0;
    this.services = {
      ...context,
      outage,
      backlog: new Backlog(),
      isCutOff,
      nextDemandId: () => ++lastDemandId,
      watch: (route) => this.watch(route),
      notify: (container, command) => this.enqueue(container, command, () => {}),
    };
  }

  get pendingCommands(): number {
    return this.services.backlog.commands;
  }

  submit<Kind extends CommandKind>(
    container: number,
    command: CommandOf<Kind>,
    done: (result: Result<ReplyTo<Kind>>) => void,
  ): void {
    this.enqueue(container, command as Command, done as Done);
  }

  openDemand(container: number, target: DemandTarget, listener: DemandListener): Demand {
    return this.route(container).openDemand(target, listener);
  }

  isServing(container: number): boolean {
    return this.route(container).owner !== null;
  }

  /** The node id of a container's owner, and the latest epoch that was followed. */
  ownership(container: number): { readonly owner: string | null; readonly epoch: number } {
    const { owner, epoch } = this.route(container);
    return { owner: owner?.nodeId ?? null, epoch };
  }

  /** Starts listening to a broker. Call the result when it falls silent: nothing more from it is believed. */
  attach(nodeId: string, port: BrokerPort): () => void {
    let attached = true;
    const link: BrokerLink = {
      nodeId,
      channel: port.connect((message) => {
        if (attached && !this.stopped) this.route(message.container).receive(link, message);
      }),
    };
    return () => {
      attached = false;
      link.channel.close();
      for (const route of this.routes.values()) route.withdraw(link);
    };
  }

  stop(): void {
    this.stopped = true;
    this.timer?.cancel();
    for (const route of this.routes.values()) route.stop(STOPPED);
  }

  private enqueue(container: number, command: Command, done: Done): void {
    const { runtime, backlog } = this.services;
    const route = this.route(container);
    const bytes = commandBytes(command);
    const pending = { command, done, number: null, bytes, submittedAtMs: runtime.steadyClock.nowMs() };
    if (!backlog.admits(container, pending) || this.stopped) {
      runtime.defer(() => done({ ok: false, error: this.stopped ? STOPPED : OVERLOADED }));
      return;
    }
    if (route.commands.length === 0) this.watch(route);
    route.commands.add(pending);
  }

  private route(container: number): Route {
    let route = this.routes.get(container);
    if (route === undefined) {
      route = new Route(container, this.services);
      this.routes.set(container, route);
    }
    return route;
  }

  private watch(route: Route): void {
    if (this.stopped) return;
    this.watched.add(route);
    this.timer ??= this.services.runtime.steadyClock.after(TICK_MS, () => this.tick());
  }

  private tick(): void {
    const routes = [...this.watched];
    this.watched.clear();
    this.timer = null;
    for (const route of routes) if (route.tick()) this.watch(route);
  }
}
