import type { Timer } from "../../base/runtime.ts";
import { repeat, until } from "../../base/scheduling.ts";
import type { BrokerPort } from "../../model/broker-port.ts";
import type { Result } from "../../model/errors.ts";
import { nodeIdOf } from "../context.ts";
import type { Move } from "../status.ts";
import { heartbeatMs } from "../timing.ts";
import { HangUps } from "./hang-ups.ts";
import { Inbound, type InboundServices } from "./inbound.ts";
import type { Member, NodeReport, PeerMessage } from "./messages.ts";
import { Outbound, type OutboundServices, unreachable } from "./outbound.ts";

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
      greeted: (inbound, member) => this.greeted(inbound, member),
    };
    const address = await transport.listen(key, (connection) => {
      const inbound = new Inbound(services, connection);
      this.inbound.add(inbound);
      return inbound;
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
    this.broadcast({ kind: "report", report: this.services.report() });
  }

  async stop(): Promise<void> {
    this.self = null;
    this.heartbeat?.cancel();
    this.hangUps.keepOnly([]);
    for (const outbound of this.outbound.values()) if (!outbound.isClosed) outbound.close();
    for (const inbound of this.inbound) inbound.closed();
    await this.services.transport.close();
  }

  private callers(): Member[] {
    return [...this.inbound].flatMap(({ member, isClosed }) => (member === null || isClosed ? [] : [member]));
  }

  private greeted(inbound: Inbound, member: Member): void {
    // Commands that linger in an earlier connection must not be read after their repeats.
    for (const other of this.inbound)
      if (other !== inbound && other.member?.processId === member.processId) other.closed();
    if (this.self !== null && nodeIdOf(member.processId) === nodeIdOf(this.self.processId)) {
      this.services.logger.error({ address: member.address }, "Another running node has this node's id");
    }
    inbound.send({ kind: "report", report: this.services.report() });
    inbound.send({ kind: "moves", moves: this.services.recentMoves() });
    this.dial(member);
  }

  private dial(member: Member): void {
    if (this.self === null || this.outbound.get(member.processId)?.isClosed === false) return;
    const hungUp = (wasEstablished: boolean): void => {
      this.hangUps.note(member.processId, wasEstablished);
      if (!wasEstablished || this.redialled.has(member.processId)) return;
      this.redialled.add(member.processId);
      this.dial(member);
    };
    this.outbound.set(member.processId, new Outbound(this.services, this.self, member, hungUp));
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
      if (outbound.isClosed) this.outbound.delete(processId);
      else outbound.ping();
    }
    for (const member of [...this.registered, ...this.callers()]) this.dial(member);
    this.services.reviewPeers(this.peers());
    this.hangUps.keepOnly(this.peers().flatMap(({ member, report }) => (report === null ? member.processId : [])));
    this.announce();
  }
}
