import type { PeerMessage } from "../../../src/cluster/peers/messages.ts";
import type {
  ConnectionListener,
  OnwardAddress,
  PeerConnection,
  PeerTransport,
} from "../../../src/cluster/peers/transport.ts";
import type { Dice } from "../workload/dice.ts";
import type { Scheduler, SimulatedProcess } from "./scheduler.ts";

/** An error that the simulation caused on purpose. */
export class InjectedFault extends Error {}

const MOST_WAITING_FOR_PUSH = 12;

type Accept = (connection: PeerConnection) => ConnectionListener;

/** One end of a connection. What is sent to it arrives in order, whenever the path from the other end is clear. */
class End implements PeerConnection {
  other!: End;
  listener: ConnectionListener | null = null;
  private incoming: Array<PeerMessage | "close"> = [];
  private isArriving = false;
  private isClosed = false;

  constructor(
    private readonly network: Network,
    readonly process: SimulatedProcess,
  ) {}

  send(message: PeerMessage) {
    // A report's containers are counted when they are read, which must be now.
    if (!this.isClosed)
      this.other.enqueue(message.kind === "report" ? { ...message, report: { ...message.report } } : message);
  }

  /** A large command's bytes take a while, and other messages pass them. */
  sendAhead(_command: unknown, gone: () => void) {
    this.process.steadyClock.after(this.network.dice.between(1, 800), () => this.isClosed || gone());
  }

  hasRoomToPush() {
    return this.other.incoming.length < MOST_WAITING_FOR_PUSH;
  }

  close() {
    if (!this.isClosed) this.other.enqueue("close");
    this.forget();
  }

  /** Whatever was on its way here is lost. */
  reset() {
    this.incoming = [];
    this.enqueue("close");
  }

  open(listener: ConnectionListener) {
    this.listener = listener;
    this.arriveSoon();
  }

  redirect(listener: ConnectionListener) {
    this.listener = listener;
  }

  private forget() {
    this.isClosed = true;
    this.network.ends.delete(this);
  }

  private enqueue(item: PeerMessage | "close") {
    if (this.isClosed) return;
    this.incoming.push(item);
    this.arriveSoon();
  }

  private arriveSoon() {
    if (this.isArriving || this.listener === null || this.incoming.length === 0) return;
    this.isArriving = true;
    this.network.travel(this.other.process.name, this.process, this.arrive);
  }

  private readonly arrive = () => {
    const items = this.incoming.splice(0, this.network.dice.whole(1, 20));
    this.isArriving = false;
    this.arriveSoon();
    for (const item of items) {
      if (this.isClosed) return;
      if (item === "close") {
        this.forget();
        this.listener!.closed(new InjectedFault("The connection ended."));
      } else {
        this.listener!.heard();
        if (!this.isClosed) this.listener!.message(item);
      }
    }
  };
}

/** The paths between nodes, and between nodes and stores. Each direction of each can stall. */
export class Network {
  readonly ends = new Set<End>();
  /** While false, no node passes a new connection on for another. */
  allowsDetours = true;
  private readonly listeners = new Map<string, { process: SimulatedProcess; accept: Accept; onward: OnwardAddress }>();
  private readonly stalledUntilMs = new Map<string, Map<string, number>>();

  constructor(
    private readonly scheduler: Scheduler,
    readonly dice: Dice,
    private readonly latencyMs: number,
  ) {}

  /** Calls back at a process, or at a store, once something sent there now has arrived. */
  travel(from: string, to: SimulatedProcess | string, arrive: () => void) {
    const [name, process] = typeof to === "string" ? [to, null] : [to.name, to];
    const tryToArrive = () => {
      const waitMs = (this.stalledUntilMs.get(from)?.get(name) ?? 0) - this.scheduler.nowMs;
      if (waitMs > 0) this.scheduler.after(waitMs + this.dice.between(0.1, 50), tryToArrive, process);
      else arrive();
    };
    this.scheduler.after(this.dice.between(0.1, this.latencyMs), tryToArrive, process);
  }

  stall(from: string, to: string, durationMs: number) {
    const paths = this.stalledUntilMs.get(from) ?? new Map<string, number>();
    this.stalledUntilMs.set(from, paths.set(to, Math.max(paths.get(to) ?? 0, this.scheduler.nowMs + durationMs)));
  }

  /** Resets the connections of a node: those with one other node, or all. */
  cut(name: string, peer?: string) {
    for (const end of [...this.ends]) {
      if (end.process.name !== name || (peer !== undefined && end.other.process.name !== peer)) continue;
      end.reset();
      end.other.reset();
    }
  }

  /** A node that starts again has the same address. */
  transportFor(process: SimulatedProcess): PeerTransport {
    return {
      listen: async (_key, accept, onward) => {
        this.listeners.set(process.name, { process, accept, onward });
        return process.name;
      },
      connect: (address, listener, onwardTo) => this.connect(process, address, listener, onwardTo),
      close: async () => void this.listeners.delete(process.name),
    };
  }

  private connect(process: SimulatedProcess, address: string, listener: ConnectionListener, onwardTo?: string) {
    const server = this.listeners.get(address);
    const [near, far] = [new End(this, process), new End(this, server?.process ?? process)];
    near.other = far;
    far.other = near;
    near.open(listener);
    if (server === undefined || server.process.hasEnded) {
      near.reset();
    } else {
      this.ends.add(near).add(far);
      this.travel(process.name, server.process, () =>
        far.open(onwardTo === undefined ? server.accept(far) : this.passOn(far, server.onward(onwardTo))),
      );
    }
    return near;
  }

  private passOn(near: End, address: string | null) {
    const carryTo = (end: End): ConnectionListener => ({
      message: (message) => end.send(message),
      heard() {},
      closed: () => end.close(),
    });
    if (address !== null && this.allowsDetours) return carryTo(this.connect(near.process, address, carryTo(near)));
    near.close();
    return carryTo(near);
  }
}
