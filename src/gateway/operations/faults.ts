import type { Runtime } from "../../base/runtime.ts";
import type { Peers } from "../../cluster/peers/peers.ts";
import type { Command, CommandKind, CommandOf, RefusedPositions, Reply, ReplyTo } from "../../model/commands.ts";
import { nameKey } from "../../model/definitions.ts";
import { type Refusal, RefusalError, type Result } from "../../model/errors.ts";
import type { Demand, DemandListener, DemandTarget, Router } from "../../model/router.ts";
import { askGateways } from "./gateways.ts";

/** A fault as it is told to each gateway. */
export interface FaultOrder {
  readonly kind: "serverBusy" | "lockLost";
  readonly namespace: string;
  readonly entityId: string | null;
  /** In lower case. */
  readonly subscription: string | null;
  readonly count: number | null;
  readonly durationMs: number | null;
}

interface ArmedFault extends FaultOrder {
  readonly untilMs: number;
  strikesLeft: number;
}

type Done = (result: Result<Reply>) => void;

const ARM_TOPIC = "operations.armFault";
const CLEAR_TOPIC = "operations.clearFaults";
const MAX_FAULTS = 1000;

const BUSY: Refusal = { kind: "serverBusy", message: "The server is busy: a fault was injected. Try again." };
const LOCK_LOST: Refusal = { kind: "messageLockLost", message: "The lock was lost: a fault was injected." };
const SESSION_LOST: Refusal = { kind: "sessionLockLost", message: "The session lock was lost: a fault was injected." };

/**
 * Development mode's router, which misbehaves on request. A lock that it reports lost is really taken away, so that
 * the message comes again as it would after an expiry.
 */
export class Faults implements Router {
  private armed: ArmedFault[] = [];

  constructor(
    private readonly router: Router,
    private readonly peers: Peers,
    private readonly runtime: Runtime,
  ) {
    peers.handle(ARM_TOPIC, (order) => this.armHere(order as FaultOrder));
    peers.handle(CLEAR_TOPIC, (namespace) => {
      this.armed = this.armed.filter((fault) => fault.namespace !== namespace);
      return null;
    });
  }

  arm(order: FaultOrder): Promise<void> {
    return this.tellGateways(ARM_TOPIC, order);
  }

  clear(namespace: string): Promise<void> {
    return this.tellGateways(CLEAR_TOPIC, namespace);
  }

  submit<Kind extends CommandKind>(
    container: number,
    command: CommandOf<Kind>,
    done: (result: Result<ReplyTo<Kind>>) => void,
  ): void {
    if (this.armed.length > 0 && this.sabotage(container, command as Command, done as Done)) return;
    this.router.submit(container, command, done);
  }

  openDemand(container: number, target: DemandTarget, listener: DemandListener): Demand {
    return this.router.openDemand(container, target, listener);
  }

  isServing(container: number): boolean {
    return this.router.isServing(container);
  }

  private async tellGateways(topic: string, payload: unknown): Promise<void> {
    const { silentNodes } = await askGateways(this.peers, topic, payload);
    if (silentNodes.length === 0) return;
    const why = `it cannot be reached, is not in development mode, or has ${MAX_FAULTS} faults already`;
    throw new RefusalError("serverBusy", `The gateway '${silentNodes[0]}' did not take the order: ${why}.`);
  }

  private armHere(order: FaultOrder): null {
    this.forgetSpent();
    if (this.armed.length >= MAX_FAULTS) throw new RefusalError("quotaExceeded", "There are too many faults.");
    const untilMs =
      this.runtime.namespaceClocks.nowMs(order.namespace) + (order.durationMs ?? Number.POSITIVE_INFINITY);
    this.armed.push({ ...order, untilMs, strikesLeft: order.count ?? Number.POSITIVE_INFINITY });
    return null;
  }

  private forgetSpent(): void {
    const clocks = this.runtime.namespaceClocks;
    this.armed = this.armed.filter((fault) => fault.strikesLeft > 0 && clocks.nowMs(fault.namespace) < fault.untilMs);
  }

  /** Uses up as many of the strikes wanted as a matching fault has left, and says how many that was. */
  private strike(kind: FaultOrder["kind"], command: Command, wanted = 1): number {
    this.forgetSpent();
    const subscription = "source" in command ? nameKey(command.source.subscription ?? "") : "";
    const fault = this.armed.find(
      (each) =>
        each.kind === kind &&
        each.namespace === command.entity.namespace &&
        (each.entityId === null || each.entityId === command.entity.entityId) &&
        (each.subscription === null || each.subscription === subscription),
    );
    if (fault === undefined) return 0;
    const strikes = Math.min(wanted, fault.strikesLeft);
    fault.strikesLeft -= strikes;
    return strikes;
  }

  /** True if a fault struck, in which case `done` is called from here. */
  private sabotage(container: number, command: Command, done: Done): boolean {
    const refuse = (error: Refusal): void => done({ ok: false, error });
    switch (command.kind) {
      case "send":
      case "insert":
      case "putBridged":
      case "schedule":
      case "transact":
        if (this.strike("serverBusy", command) === 0) return false;
        this.runtime.defer(() => refuse(BUSY));
        return true;
      case "sendEach":
        return this.spoilSends(container, command, done);
      case "settle":
        return command.outcome.kind !== "release" && this.spoilSettlement(container, command, done);
      case "renewLocks":
        if (this.strike("lockLost", command) === 0) return false;
        this.takeLocks(container, command, () => refuse(LOCK_LOST));
        return true;
      case "renewSession":
        if (this.strike("lockLost", command) === 0) return false;
        this.router.submit(container, { ...command, kind: "releaseSession" }, () => refuse(SESSION_LOST));
        return true;
      default:
        return false;
    }
  }

  /** One command can settle many locks, and each counts as a strike. */
  private spoilSettlement(container: number, command: CommandOf<"settle">, done: Done): boolean {
    const lostCount = this.strike("lockLost", command, command.locks.length);
    if (lostCount === 0) return false;
    const lost = command.locks.slice(0, lostCount);
    this.takeLocks(container, { ...command, locks: lost }, () => {});
    const rest = { ...command, locks: command.locks.slice(lostCount) };
    this.router.submit(container, rest, refusingFirst(lostCount, LOCK_LOST, done));
    return true;
  }

  private spoilSends(container: number, command: CommandOf<"sendEach">, done: Done): boolean {
    const busyCount = this.strike("serverBusy", command, command.messages.length);
    if (busyCount === 0) return false;
    const rest = { ...command, messages: command.messages.slice(busyCount) };
    this.router.submit(container, rest, refusingFirst(busyCount, BUSY, done));
    return true;
  }

  private takeLocks(container: number, held: Omit<CommandOf<"renewLocks">, "kind">, done: () => void): void {
    const { entity, source, locks } = held;
    const outcome = { kind: "abandon", patch: [] } as const;
    this.router.submit(container, { kind: "settle", entity, source, locks, outcome }, done);
  }
}

/** Takes the answer for the rest of a command's parts, and answers for all of them. */
function refusingFirst(count: number, refusal: Refusal, done: Done): (rest: Result<RefusedPositions>) => void {
  return (rest) => {
    if (!rest.ok) return done(rest);
    const first = Array.from({ length: count }, (_, position) => [position, refusal] as const);
    const others = (rest.value ?? []).map(([position, own]) => [position + count, own] as const);
    done({ ok: true, value: [...first, ...others] });
  };
}
