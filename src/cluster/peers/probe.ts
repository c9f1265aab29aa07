import type { Clock } from "../../base/runtime.ts";
import { randomPartOf } from "../context.ts";
import type { Member } from "./messages.ts";
import type { ConnectionListener, PeerConnection, PeerTransport } from "./transport.ts";

/** A connection that only finds out whether a path works, until a link takes it over. */
export class Probe implements ConnectionListener {
  readonly connection: PeerConnection;
  /** Null until the member has answered. */
  worksSinceMs: number | null = null;
  heardAtMs: number;
  isClosed = false;

  constructor(
    transport: PeerTransport,
    private readonly clock: Clock,
    private readonly member: Member,
    /** Null for the direct path. */
    readonly via: Member | null,
    private readonly answered: () => void,
  ) {
    this.heardAtMs = clock.nowMs();
    this.connection =
      via === null
        ? transport.connect(member.address, this)
        : transport.connect(via.address, this, randomPartOf(member.processId));
    this.ask();
  }

  ask(): void {
    this.connection.send({ kind: "probe", to: this.member.processId });
  }

  heard(): void {
    this.heardAtMs = this.clock.nowMs();
  }

  message(): void {
    this.worksSinceMs ??= this.clock.nowMs();
    this.answered();
  }

  closed(): void {
    this.isClosed = true;
  }
}
