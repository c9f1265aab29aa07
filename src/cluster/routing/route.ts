import type { BrokerChannel, FromBroker, Push } from "../../model/broker-port.ts";
import type { Command } from "../../model/commands.ts";
import type { Refusal } from "../../model/errors.ts";
import type { DemandListener, DemandTarget } from "../../model/router.ts";
import type { ClusterContext } from "../context.ts";
import type { Backlog } from "./backlog.ts";
import { CommandStream } from "./command-stream.ts";
import { type DemandRoute, StandingDemand } from "./standing-demand.ts";

/** A live channel to one broker process. */
export interface BrokerLink {
  readonly nodeId: string;
  readonly channel: BrokerChannel;
  /** Known once it has said that it serves something. */
  format?: number;
}

export interface RouteServices extends ClusterContext {
  readonly backlog: Backlog;
  nextDemandId(): number;
  /** Asks for `tick` to be called until it has nothing more to watch. */
  watch(route: Route): void;
  /** Submits a command whose outcome matters to nobody. */
  notify(container: number, command: Command): void;
  /** Why waiting for an owner is pointless, or null if one can be expected. */
  outage(container: number): string | null;
  /** Whether a container that seems to have no owner may have one that only this node cannot reach. */
  isCutOff(): boolean;
}

/** How long the last words of an owner may lag behind the first words of the next. */
const SUCCESSION_WAIT_MS = 1_000;

const OUTCOME_UNKNOWN: Refusal = {
  kind: "timeout",
  message: "The broker did not answer in time. The operation may have been carried out.",
};

const NOT_SENT: Refusal = {
  kind: "serverBusy",
  message: "The message could not be carried to its broker in time. Try again shortly.",
};

const CUT_OFF: Refusal = {
  kind: "serverBusy",
  message: "This gateway cannot reach the entity's broker. Try again, through another gateway.",
};

/** Everything that one node has going on with one container, and whom it takes for the owner. */
export class Route implements DemandRoute {
  readonly commands: CommandStream;
  owner: BrokerLink | null = null;
  /** Of the present owner, or else of the last. */
  epoch = 0;
  /** The brokers that say they serve the container, and in which epoch. */
  private readonly claimants = new Map<BrokerLink, number>();
  private undecidedSinceMs: number | null = null;
  private hasGap = false;
  private readonly demands = new Set<StandingDemand>();
  private readonly demandsById = new Map<number, StandingDemand>();
  /** Oldest first. */
  private readonly closedDemands = new Map<number, { readonly target: DemandTarget; readonly atMs: number }>();

  constructor(
    readonly container: number,
    private readonly services: RouteServices,
  ) {
    this.commands = new CommandStream(container, services.runtime.random, services.backlog);
  }

  get channel(): BrokerChannel | null {
    return this.owner?.channel ?? null;
  }

  openDemand(target: DemandTarget, listener: DemandListener): StandingDemand {
    const demand = new StandingDemand(this, this.services.runtime.steadyClock, target, listener);
    this.demands.add(demand);
    return demand;
  }

  register(demand: StandingDemand): number {
    const id = this.services.nextDemandId();
    this.demandsById.set(id, demand);
    return id;
  }

  forget(demand: StandingDemand, mayBePushedTo: boolean): void {
    this.demands.delete(demand);
    if (demand.id === null) return;
    this.demandsById.delete(demand.id);
    if (!mayBePushedTo) return;
    this.closedDemands.set(demand.id, { target: demand.target, atMs: this.nowMs() });
    this.services.watch(this);
  }

  receive(link: BrokerLink, message: FromBroker): void {
    if (message.kind === "notServing") {
      this.withdraw(link);
    } else if (message.kind === "serving") {
      link.format = message.format ?? 1;
      this.claimants.set(link, message.epoch);
      this.chooseOwner();
    } else if (link === this.owner && message.epoch === this.epoch) {
      this.receiveFromOwner(message);
    }
  }

  withdraw(link: BrokerLink): void {
    if (this.claimants.delete(link)) this.chooseOwner();
  }

  /** Acts on deadlines, and says whether any are left. */
  tick(): boolean {
    const { timing } = this.services;
    const nowMs = this.nowMs();
    if (this.undecidedSinceMs !== null) this.chooseOwner();
    this.commands.abandonHanded(nowMs - timing.commandDeadlineMs, OUTCOME_UNKNOWN);
    this.commands.abandonLarge(nowMs - timing.commandDeadlineMs, NOT_SENT, OUTCOME_UNKNOWN);
    if (this.owner === null && this.services.isCutOff()) {
      // Their clients are about to try elsewhere, and would be doubled if these acted when the path returns.
      this.commands.abandonHanded(nowMs, OUTCOME_UNKNOWN);
      this.commands.refuseWaiting(nowMs, CUT_OFF);
    } else if (this.owner === null) {
      const outage = this.services.outage(this.container);
      const message = outage ?? "No broker is serving this entity at the moment. Try again shortly.";
      this.commands.refuseWaiting(nowMs - (outage === null ? timing.ownerWaitMs : 0), { kind: "serverBusy", message });
    }
    if (this.hasGap) this.commands.resend();
    this.hasGap = false;
    for (const [id, { atMs }] of this.closedDemands) {
      if (nowMs - atMs < timing.commandDeadlineMs) break;
      this.closedDemands.delete(id);
    }
    return this.commands.length > 0 || this.closedDemands.size > 0 || this.undecidedSinceMs !== null;
  }

  stop(refusal: Refusal): void {
    this.claimants.clear();
    this.chooseOwner();
    this.commands.abandonHanded(Number.POSITIVE_INFINITY, OUTCOME_UNKNOWN);
    this.commands.refuseWaiting(Number.POSITIVE_INFINITY, refusal);
  }

  private receiveFromOwner(message: FromBroker): void {
    switch (message.kind) {
      case "reply":
        if (message.senderId === this.commands.senderId) this.commands.answer(message.number, message.result);
        break;
      case "gap":
        // Every command behind a missing one reports the gap, and one resend at the next tick serves them all.
        this.hasGap ||= message.senderId === this.commands.senderId;
        break;
      case "senderForgotten":
        if (message.senderId !== this.commands.senderId) break;
        // After a very long pause of this process, a command may have been applied and then forgotten.
        this.commands.abandonHanded(this.nowMs() - this.services.timing.commandDeadlineMs, OUTCOME_UNKNOWN);
        this.commands.startAfresh();
        break;
      case "push":
        this.deliver(message);
        break;
      case "available":
        this.demandsById.get(message.demandId)?.listener.available();
        break;
      case "drained":
        this.demandsById.get(message.demandId)?.drained();
        break;
      case "demandEnded": {
        const demand = this.demandsById.get(message.demandId);
        demand?.close();
        demand?.listener.ended(message.reason);
        break;
      }
    }
  }

  private deliver(push: Push): void {
    const { demandId, messages } = push;
    const demand = this.demandsById.get(demandId);
    if (demand !== undefined) {
      demand.pushed(push);
      return;
    }
    const target = this.closedDemands.get(demandId)?.target;
    if (target === undefined) return;
    const { entity, source } = target;
    const locks = messages.map(({ sequence, lockNonce }) => ({ sequence, lockNonce }));
    this.services.notify(this.container, { kind: "settle", entity, source, locks, outcome: { kind: "release" } });
  }

  private chooseOwner(): void {
    if (this.owner !== null && this.claimants.get(this.owner) !== this.epoch) this.follow(null, this.epoch);
    const [link, epoch] = [...this.claimants].sort((a, b) => b[1] - a[1])[0] ?? [null, this.epoch];
    if (link !== this.owner) {
      this.undecidedSinceMs ??= this.nowMs();
      if (this.nowMs() - this.undecidedSinceMs < this.waitBeforeFollowingMs(epoch)) {
        this.services.watch(this);
        return;
      }
      this.follow(link, epoch);
    }
    this.undecidedSinceMs = null;
  }

  private waitBeforeFollowingMs(epoch: number): number {
    // In a planned move the old owner's last pushes hold locks that were handed over, so they must not be dropped.
    if (this.owner !== null) return SUCCESSION_WAIT_MS;
    // A deposed owner falls silent within a lease. One that goes on has a database that was restored to the past.
    return epoch < this.epoch ? 2 * this.services.timing.leaseMs : 0;
  }

  private follow(link: BrokerLink | null, epoch: number): void {
    const previous = this.owner;
    if (previous !== null && this.claimants.get(previous) === this.epoch) this.claimants.delete(previous);
    this.owner = link;
    this.epoch = epoch;
    this.undecidedSinceMs = null;
    this.hasGap = false;
    this.demandsById.clear();
    this.closedDemands.clear();
    // A session's demand reports the locks that settlements among the commands may need.
    for (const demand of this.demands) demand.restate();
    this.commands.attach(this.channel, link?.format);
  }

  private nowMs(): number {
    return this.services.runtime.steadyClock.nowMs();
  }
}
