import type { Timer } from "../../base/runtime.ts";
import type { FromBroker } from "../../model/broker-port.ts";
import type { Refusal, Result } from "../../model/errors.ts";
import { type ClusterContext, nodeIdOf } from "../context.ts";
import type { ContainerRouter } from "../routing/container-router.ts";
import type { Move } from "../status.ts";
import type { Member, NodeReport, PeerMessage } from "./messages.ts";
import { MovableConnection } from "./movable-connection.ts";
import type { Probe } from "./probe.ts";
import type { ConnectionListener, PeerConnection, PeerTransport } from "./transport.ts";

export interface OutboundServices extends ClusterContext {
  readonly transport: PeerTransport;
  readonly router: ContainerRouter;
  learnMoves(moves: readonly Move[]): void;
  reported(member: Member, report: NodeReport): void;
}

/** The other end has closed or refused the connection, as the machine of a dead process does. */
export type HangUpListener = (wasEstablished: boolean) => void;

interface PendingCall {
  readonly settle: (result: Result<unknown>) => void;
  readonly timer: Timer;
}

const MAX_PENDING_CALLS = 10_000;

/** One connection that this node dialled: it carries our commands and calls, and the other node's answers. */
export class Outbound implements ConnectionListener {
  /** Null until the other node has answered, and once the connection is closed. */
  report: NodeReport | null = null;
  isClosed = false;
  heardAtMs: number;
  /** The node that carries its bytes. Null while it is direct. */
  via: Member | null;
  private readonly nodeId: string;
  private readonly connection: PeerConnection;
  private readonly calls = new Map<number, PendingCall>();
  private lastCallId = 0;
  private toRouter: ((message: FromBroker) => void) | null = null;
  private readonly detach: (() => void) | null;

  constructor(
    private readonly services: OutboundServices,
    self: Member,
    readonly member: Member,
    link: number,
    private readonly hungUp: HangUpListener,
    detour?: Probe,
  ) {
    this.nodeId = nodeIdOf(member.processId);
    this.heardAtMs = services.runtime.steadyClock.nowMs();
    this.via = detour?.via ?? null;
    const isMovable = detour !== undefined;
    const connection = detour?.connection ?? services.transport.connect(member.address, this);
    connection.send({ kind: "hello", from: self, to: member.processId, link, isMovable });
    this.connection = isMovable ? new MovableConnection(connection, link, self.processId, this) : connection;
    this.detach =
      member.role === "gateway"
        ? null
        : services.router.attach(this.nodeId, {
            connect: (receive) => {
              this.toRouter = receive;
              return this.connection;
            },
          });
  }

  get isMoving(): boolean {
    return this.connection instanceof MovableConnection && this.connection.isMoving;
  }

  get canMove(): boolean {
    return this.report !== null && this.via !== null && !this.isMoving;
  }

  moveTo({ connection, via }: Probe, moved: () => void): void {
    (this.connection as MovableConnection).moveTo(connection, () => {
      this.via = via;
      moved();
    });
  }

  ping(): void {
    this.connection.send({ kind: "ping" });
  }

  call(topic: string, payload: unknown): Promise<Result<unknown>> {
    if (this.isClosed || this.calls.size >= MAX_PENDING_CALLS) {
      return Promise.resolve({ ok: false, error: unreachable(this.nodeId) });
    }
    const { runtime, timing } = this.services;
    const id = ++this.lastCallId;
    return new Promise((settle) => {
      const timer = runtime.steadyClock.after(timing.callTimeoutMs, () =>
        this.answer(id, { ok: false, error: silent(this.nodeId) }),
      );
      this.calls.set(id, { settle, timer });
      this.connection.send({ kind: "call", id, topic, payload });
    });
  }

  heard(): void {
    const nowMs = this.services.runtime.steadyClock.nowMs();
    // What follows a long silence may come from an owner that has since been deposed.
    if (nowMs - this.heardAtMs > this.services.timing.leaseMs) this.fellSilent();
    this.heardAtMs = nowMs;
  }

  message(message: PeerMessage): void {
    if (this.isClosed) return;
    if ("container" in message) {
      this.toRouter?.(message as FromBroker);
    } else if (message.kind === "answer") {
      this.answer(message.id, message.result);
    } else if (message.kind === "moves") {
      this.services.learnMoves(message.moves);
    } else if (message.kind === "report") {
      if (this.report === null) this.services.logger.info({ peer: this.nodeId }, "Connected to a node");
      this.report = message.report;
      this.services.reported(this.member, message.report);
    }
  }

  closed(cause: unknown): void {
    if (this.isClosed) return;
    const wasEstablished = this.report !== null;
    this.lose(cause);
    this.hungUp(wasEstablished);
  }

  fellSilent(): void {
    if (!this.isClosed) this.lose(new Error("It was silent for a lease."));
  }

  close(): void {
    const error = this.report === null ? unreachable(this.nodeId) : silent(this.nodeId);
    this.isClosed = true;
    this.report = null;
    this.connection.close();
    this.detach?.();
    for (const id of this.calls.keys()) this.answer(id, { ok: false, error });
  }

  private lose(cause: unknown): void {
    const level = this.report === null || this.report.draining ? "debug" : "warn";
    this.services.logger[level]({ peer: this.nodeId, err: cause }, "Lost the connection to a node");
    this.close();
  }

  private answer(id: number, result: Result<unknown>): void {
    const call = this.calls.get(id);
    this.calls.delete(id);
    call?.timer.cancel();
    call?.settle(result);
  }
}

export function unreachable(nodeId: string): Refusal {
  return { kind: "serverBusy", message: `The node '${nodeId}' cannot be reached. Try again shortly.` };
}

function silent(nodeId: string): Refusal {
  return { kind: "timeout", message: `The node '${nodeId}' did not answer. The operation may have been carried out.` };
}
