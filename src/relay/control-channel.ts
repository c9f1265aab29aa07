import { toListenerMessage } from "./listener-messages.ts";
import { JsonReader, MAX_MESSAGE_BYTES, type ResponseHead } from "./messages.ts";
import type { ControlOutcome, Offer, ReturnAddress } from "./rendezvous.ts";
import type { FrameHandler, FrameSocket } from "./websocket/frame-socket.ts";
import { type MessageType, OPCODE } from "./websocket/frames.ts";
import { MessageCollector } from "./websocket/message-collector.ts";

/** A listener this far behind with its reading is offered nothing more. */
const MAX_UNSENT_BYTES = 4 * 1024 * 1024;

export interface ControlEvents {
  onOutcome(to: ReturnAddress, outcome: ControlOutcome): void;
  onRenewal(token: string): void;
  onEnd(): void;
}

/** The gateway's end of a listener's standing connection. */
export class ControlChannel implements FrameHandler {
  private readonly json = new JsonReader();
  private readonly body = new MessageCollector(MAX_MESSAGE_BYTES);
  private readonly unanswered = new Map<string, { readonly to: ReturnAddress; readonly dueAtMs: number }>();
  private headAwaitingBody: ResponseHead | null = null;

  constructor(
    private readonly socket: FrameSocket,
    private readonly events: ControlEvents,
  ) {
    socket.start(this);
  }

  /** False, with nothing sent, if the listener is too far behind. */
  offer({ json, body, returnAddress: to }: Offer, nowMs: number): boolean {
    if (this.socket.unsentBytes > MAX_UNSENT_BYTES) return false;
    if (to) this.unanswered.set(to.requestId, { to, dueAtMs: nowMs + to.timeoutMs });
    // A body carries no id, so it follows its request with nothing between.
    this.socket.sendText(json);
    if (body) this.socket.send(OPCODE.binary, Buffer.from(body.buffer, body.byteOffset, body.length), true);
    return true;
  }

  get owesAnswers(): boolean {
    return this.unanswered.size > 0;
  }

  checkLiveness(): void {
    this.socket.pingOrAbort();
  }

  /** Forgets requests that timed out, or that were answered by rendezvous, which the owner does not see. */
  forgetOverdue(nowMs: number): void {
    for (const [requestId, { dueAtMs }] of this.unanswered) {
      if (dueAtMs < nowMs) this.unanswered.delete(requestId);
    }
  }

  close(code: number, reason: string): void {
    this.socket.close(code, reason);
  }

  onPart(type: MessageType, part: Buffer, last: boolean): void {
    if (type === OPCODE.text) this.readText(part, last);
    // Otherwise it is stray: hyco-https sends a binary message even after saying that there is no body.
    else if (this.headAwaitingBody) this.readBody(this.headAwaitingBody, part, last);
  }

  onCloseFrame(payload: Buffer): void {
    this.socket.sendCloseFrame(payload);
  }

  onDrain(): void {}

  onEnd(): void {
    for (const requestId of this.unanswered.keys()) {
      this.settle(requestId, { failure: "The listener disconnected before it responded." });
    }
    this.events.onEnd();
  }

  private readText(part: Buffer, last: boolean): void {
    const json = this.json.read(part, last);
    const message = json && toListenerMessage(json);
    if (message?.kind === "renewToken") this.events.onRenewal(message.token);
    if (message?.kind !== "response" && message?.kind !== "badResponse") return;

    if (this.headAwaitingBody) {
      this.settle(this.headAwaitingBody.requestId, { failure: "The listener announced a body and sent none." });
    }
    this.headAwaitingBody = null;
    if (message.kind === "badResponse") this.settle(message.requestId, { failure: message.failure });
    else if (message.head.body) this.headAwaitingBody = message.head;
    else this.settle(message.head.requestId, { head: message.head, body: null });
  }

  private readBody(head: ResponseHead, part: Buffer, last: boolean): void {
    this.body.add(part);
    if (!last) return;
    const body = this.body.take();
    const failure = `The listener sent a body of more than ${MAX_MESSAGE_BYTES} bytes over its control channel.`;
    this.headAwaitingBody = null;
    this.settle(head.requestId, body ? { head, body } : { failure });
  }

  /** A listener can answer only what it was asked. */
  private settle(requestId: string, outcome: ControlOutcome): void {
    const request = this.unanswered.get(requestId);
    this.unanswered.delete(requestId);
    if (request) this.events.onOutcome(request.to, outcome);
  }
}
