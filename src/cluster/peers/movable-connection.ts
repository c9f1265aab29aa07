import type { Command } from "../../model/commands.ts";
import type { PeerMessage } from "./messages.ts";
import type { ConnectionListener, PeerConnection } from "./transport.ts";

interface Move {
  readonly connection: PeerConnection;
  /** How many messages the other end sent before it changed over. Null until it has said. */
  expected: number | null;
  /** What has come by the new connection while earlier messages are still on the old one. */
  readonly held: PeerMessage[];
  readonly caughtUp: () => void;
}

const DEAF: ConnectionListener = { message() {}, heard() {}, closed() {} };

/**
 * A link that can change its connection and lose nothing. Reconnecting would lose the pushes and calls under way.
 * The dialler changes over first, and the acceptor once it has read all that came before.
 */
export class MovableConnection implements PeerConnection {
  private sending: PeerConnection;
  /** The acceptor leaves it to the dialler to close the old connection, on which its last words may still be. */
  private retired: PeerConnection | null = null;
  private move: Move | null = null;
  private sent = 0;
  private received = 0;
  private readonly goingAhead = new Map<() => void, Command>();
  private isClosed = false;

  constructor(
    private reading: PeerConnection,
    /** The number that the link was given in its hello. */
    private readonly link: number,
    private readonly dialler: string,
    private listener: ConnectionListener,
  ) {
    this.sending = reading;
    this.read();
  }

  get isMoving(): boolean {
    return this.move !== null;
  }

  /** For the dialler. */
  moveTo(connection: PeerConnection, moved: () => void): void {
    const old = this.reading;
    this.begin(connection, null, () => {
      old.close();
      moved();
    });
    this.sendBy(connection);
  }

  /** For the acceptor, on whose new connection `resume` has arrived. */
  follow(connection: PeerConnection, expected: number): void {
    this.retired?.close();
    this.retired = this.reading;
    this.begin(connection, expected, () => this.sendBy(connection));
    this.finishIfCaughtUp();
  }

  send(message: PeerMessage): void {
    if (isCounted(message)) this.sent += 1;
    this.sending.send(message);
  }

  sendAhead(command: Command, gone: () => void): void {
    const connection = this.sending;
    this.goingAhead.set(gone, command);
    connection.sendAhead(command, () => {
      if (connection === this.sending && this.goingAhead.delete(gone)) gone();
    });
  }

  hasRoomToPush(messageBytes: number): boolean {
    return this.sending.hasRoomToPush(messageBytes);
  }

  redirect(listener: ConnectionListener): void {
    this.listener = listener;
  }

  close(): void {
    this.isClosed = true;
    for (const connection of [this.reading, this.retired, this.move?.connection]) connection?.close();
  }

  private read(): void {
    this.reading.redirect({
      message: (message) => {
        this.deliver(message);
        this.finishIfCaughtUp();
      },
      heard: () => this.listener.heard(),
      closed: (cause) => this.fail(cause),
    });
  }

  /** Only the old connection counts as heard meanwhile, so a move that is stuck ends as any silence does. */
  private begin(connection: PeerConnection, expected: number | null, caughtUp: () => void): void {
    const move: Move = { connection, expected, held: [], caughtUp };
    this.move = move;
    connection.redirect({
      message: (message) => {
        if (message.kind === "resume") move.expected = message.sent;
        else move.held.push(message);
        this.finishIfCaughtUp();
      },
      heard() {},
      closed: (cause) => this.fail(cause),
    });
  }

  private sendBy(connection: PeerConnection): void {
    this.sending = connection;
    connection.send({ kind: "resume", dialler: this.dialler, link: this.link, sent: this.sent });
    for (const [gone, command] of this.goingAhead) this.sendAhead(command, gone);
  }

  private finishIfCaughtUp(): void {
    const { move } = this;
    if (move === null || move.expected !== this.received || this.isClosed) return;
    this.move = null;
    this.reading.redirect(DEAF);
    this.reading = move.connection;
    this.read();
    move.caughtUp();
    for (const message of move.held) this.deliver(message);
  }

  private deliver(message: PeerMessage): void {
    if (isCounted(message)) this.received += 1;
    if (!this.isClosed) this.listener.message(message);
  }

  private fail(cause: unknown): void {
    if (this.isClosed) return;
    this.close();
    this.listener.closed(cause);
  }
}

/** A connection adds pings of its own, and a probe's are answered after the link has taken its connection. */
function isCounted(message: PeerMessage): boolean {
  return message.kind !== "ping";
}
