import type { Timer } from "../../base/runtime.ts";
import { repeat, until } from "../../base/scheduling.ts";
import type { BrokerPort } from "../../model/broker-port.ts";
import type { Result } from "../../model/errors.ts";
import { nodeIdOf, randomPartOf } from "../context.ts";
import type { Detour, Move } from "../status.ts";
import { heartbeatMs } from "../timing.ts";
import { HangUps } from "./hang-ups.ts";
import { Inbound, type InboundServices } from "./inbound.ts";
import type { Member, NodeReport, PeerMessage } from "./messages.ts";
import { Outbound, type OutboundServices, unreachable } from "./outbound.ts";
import { PathFinder } from "./path-finder.ts";
import type { Probe } from "./probe.ts";
import type { PeerConnection } from "./transport.ts";

export interface MeshServices extends OutboundServices, Pick<InboundServices, "answer"> {
  report(): NodeReport;
  recentMoves(): readonly Move[];
  /** Called at each heartbeat, before the report goes out. */
  reviewPeers(peers: readonly DialledPeer[]): void;
  /** `seemsDead` has become true of some process. */
  deathSuspected(): void;
}

export interface Peer {
  readonly member: Member;
  /** Null while it cannot be heard. */
  readonly report: NodeReport | null;
}

export interface DialledPeer extends Peer {
  readonly heardAtMs: number;
}

/** A node that starts waits no longer than this for those that are registered but may be dead. */
const FIRST_CONTACT_WAIT_MS = 1_000;

/** Keeps this node connected to every other, and notices within a lease when one falls silent. */
export class Mesh {
  private self: Member | null = null;
  private registered: readonly Member[] = [];
  private readonly outbound = new Map<string, Outbound>();
  private readonly inbound = new Set<Inbound>();
  /** Since the last heartbeat, so that a link which keeps failing is not dialled in a tight loop. */
  private readonly redialled = new Set<string>();
  private readonly hangUps: HangUps;
  /** Only for members whose direct path has lately failed. */
  private readonly pathFinders = new Map<string, PathFinder>();
  private lastLink = 0;
  private heartbeat: Timer | null = null;

  constructor(private readonly services: MeshServices) {
    const isHeard = (processId: string): boolean => this.liveMembers().some((each) => each.processId === processId);
    this.hangUps = new HangUps(services, isHeard, services.deathSuspected);
  }

  /** Resolves with this node's entry for the register. */
  async listen(key: Buffer, identity: Omit<Member, "address">, broker: BrokerPort | null): Promise<Member> {
    const { runtime, timing, transport, answer, logger } = this.services;
    const services: InboundServices = {
      clock: runtime.steadyClock,
      logger,
      processId: identity.processId,
      broker,
      answer,
      linkFrom: (processId) => [...this.inbound].find((each) => !each.isClosed && each.member?.processId === processId),
      greeted: (inbound, member) => this.greeted(inbound, member),
    };
    const accept = (connection: PeerConnection): Inbound => {
      const inbound = new Inbound(services, connection);
      this.inbound.add(inbound);
      return inbound;
    };
    const address = await transport.listen(key, accept, (name) => {
      const member = this.registered.find(({ processId }) => randomPartOf(processId) === name);
      return member !== undefined && this.canPassOnTo(member.processId) ? member.address : null;
    });
    this.self = { ...identity, address };
    this.heartbeat = repeat(runtime.steadyClock, heartbeatMs(timing), () => this.beat());
    return this.self;
  }

  setRegistered(members: readonly Member[]): void {
    this.registered = members.filter((member) => member.processId !== this.self?.processId);
    for (const member of this.registered) if (!this.outbound.has(member.processId)) this.dial(member);
  }

  /** Resolves when each registered node has answered or refused. */
  firstContact(): Promise<void> {
    return until(this.services.runtime.steadyClock, FIRST_CONTACT_WAIT_MS, () =>
      [...this.outbound.values()].every((outbound) => outbound.isClosed || outbound.report !== null),
    );
  }

  peers(): readonly DialledPeer[] {
    return [...this.outbound.values()];
  }

  /** Those that we hear, by either connection. */
  liveMembers(): Member[] {
    const callers = new Set(this.callers().map((member) => member.processId));
    return this.peers()
      .filter(({ member, report }) => report !== null || callers.has(member.processId))
      .map(({ member }) => member);
  }

  /** This node's, and those of the nodes that it hears. */
  detours(): Detour[] {
    return [...this.ownDetours(), ...this.peers().flatMap(({ report }) => report?.detours ?? [])];
  }

  seemsDead(processId: string): boolean {
    return this.hangUps.seemsDead(processId);
  }

  async call(nodeId: string, topic: string, payload: unknown): Promise<Result<unknown>> {
    const open = [...this.outbound.values()].filter(
      ({ member, isClosed }) => !isClosed && nodeIdOf(member.processId) === nodeId,
    );
    const outbound = open.findLast(({ report }) => report !== null) ?? open.at(-1);
    return outbound?.call(topic, payload) ?? { ok: false, error: unreachable(nodeId) };
  }

  broadcast(message: PeerMessage): void {
    for (const inbound of this.inbound) inbound.send(message);
  }

  /** Tells the others how this node stands, without waiting for the next heartbeat. */
  announce(): void {
    this.broadcast({ kind: "report", report: this.report() });
  }

  async stop(): Promise<void> {
    this.self = null;
    this.heartbeat?.cancel();
    this.hangUps.keepOnly([]);
    for (const finder of this.pathFinders.values()) finder.stop();
    for (const outbound of this.outbound.values()) if (!outbound.isClosed) outbound.close();
    for (const inbound of this.inbound) inbound.closed();
    await this.services.transport.close();
  }

  private report(): NodeReport {
    const misses = [...this.outbound.keys()].filter((processId) => !this.canPassOnTo(processId));
    const detours = this.ownDetours();
    return { ...this.services.report(), ...(misses.length > 0 && { misses }), ...(detours.length > 0 && { detours }) };
  }

  private ownDetours(): Detour[] {
    const { self } = this;
    return [...this.outbound.values()].flatMap(({ member, via, report }) =>
      self === null || via === null || report === null
        ? []
        : { from: nodeIdOf(self.processId), to: nodeIdOf(member.processId), via: nodeIdOf(via.processId) },
    );
  }

  private canPassOnTo(processId: string): boolean {
    const outbound = this.outbound.get(processId);
    return outbound !== undefined && this.hearsDirectly(outbound);
  }

  private hearsDirectly(outbound: Outbound): boolean {
    return outbound.report !== null && outbound.via === null && !this.isOverdue(outbound);
  }

  private isOverdue({ heardAtMs }: Outbound): boolean {
    return this.services.runtime.steadyClock.nowMs() - heardAtMs >= this.services.timing.leaseMs / 2;
  }

  private waysTo(processId: string): Member[] {
    return [...this.outbound.values()]
      .filter((each) => knowsDetours(each.member) && this.hearsDirectly(each))
      .filter(({ report }) => !report?.draining && !report?.misses?.includes(processId))
      .map(({ member }) => member);
  }

  private noteFailure(member: Member): void {
    const { processId } = member;
    if (!knowsDetours(member)) return;
    const finder =
      this.pathFinders.get(processId) ??
      new PathFinder(this.services, member, {
        link: () => this.outbound.get(processId),
        ways: () => this.waysTo(processId),
        connectBy: (probe) => this.connectBy(member, probe),
      });
    this.pathFinders.set(processId, finder);
    finder.noteFailure();
  }

  private connectBy(member: Member, probe: Probe): void {
    const unanswered = this.outbound.get(member.processId);
    if (unanswered?.isClosed === false) unanswered.close();
    this.hangUps.forget(member.processId);
    this.dial(member, probe);
  }

  private reviewPaths(): void {
    for (const [processId, finder] of this.pathFinders) {
      if (this.outbound.has(processId) && finder.isNeeded) {
        finder.review();
      } else {
        finder.stop();
        this.pathFinders.delete(processId);
      }
    }
  }

  private callers(): Member[] {
    return [...this.inbound].flatMap(({ member, isClosed }) => (member === null || isClosed ? [] : [member]));
  }

  private greeted(inbound: Inbound, member: Member): void {
    if (this.self !== null && nodeIdOf(member.processId) === nodeIdOf(this.self.processId)) {
      this.services.logger.error({ address: member.address }, "Another running node has this node's id");
    }
    inbound.send({ kind: "report", report: this.report() });
    inbound.send({ kind: "moves", moves: this.services.recentMoves() });
    this.dial(member);
  }

  private dial(member: Member, detour?: Probe): void {
    if (this.self === null || this.outbound.get(member.processId)?.isClosed === false) return;
    const hungUp = (wasEstablished: boolean): void => {
      // The end of a detour may be the third node's doing, and says nothing about the member.
      if (outbound.via === null) this.hangUps.note(member.processId, wasEstablished);
      if (!wasEstablished || this.redialled.has(member.processId)) return;
      this.redialled.add(member.processId);
      this.dial(member);
      // It may have been carrying a detour, or have been one.
      this.reviewPaths();
    };
    const outbound = new Outbound(this.services, this.self, member, ++this.lastLink, hungUp, detour);
    this.outbound.set(member.processId, outbound);
  }

  private beat(): void {
    this.redialled.clear();
    const silentSinceMs = this.services.runtime.steadyClock.nowMs() - this.services.timing.leaseMs;
    for (const inbound of this.inbound) {
      if (inbound.heardAtMs < silentSinceMs) inbound.closed();
      if (inbound.isClosed) this.inbound.delete(inbound);
    }
    for (const [processId, outbound] of this.outbound) {
      if (outbound.heardAtMs < silentSinceMs) outbound.fellSilent();
      if (outbound.isClosed || (outbound.report === null && this.isOverdue(outbound)))
        this.noteFailure(outbound.member);
      if (outbound.isClosed) this.outbound.delete(processId);
      else outbound.ping();
    }
    for (const member of [...this.registered, ...this.callers()]) this.dial(member);
    this.reviewPaths();
    this.services.reviewPeers(this.peers());
    this.hangUps.keepOnly(this.peers().flatMap(({ member, report }) => (report === null ? member.processId : [])));
    this.announce();
  }
}

function knowsDetours({ format = 1 }: Member): boolean {
  return format > 1;
}
