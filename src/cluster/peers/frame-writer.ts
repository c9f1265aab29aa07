import { Packr } from "msgpackr";
import type { Command, StoredMessage } from "../../model/commands.ts";
import { commandBytes, payloadBytes, pushBytes } from "../routing/payload.ts";
import { Attachments, SMALLEST_ATTACHMENT_BYTES } from "./attachments.ts";
import type { Receipts } from "./frame-reader.ts";
import { FRAME_TYPES, frame, laneOf, MAX_ATTACHED_BYTES, TURN_BYTES } from "./frames.ts";
import type { PeerMessage } from "./messages.ts";

const ENVELOPE_BYTES = 128;
/** Pieces in the sockets' buffers cannot be overtaken, and a busy reader would let megabytes of them gather. */
const MAX_UNREAD_BYTES = 2 * TURN_BYTES;
/** Of large messages and of small ones, each, so that a flood of large ones keeps no small one waiting. */
const MAX_QUEUED_PUSH_BYTES = 16 * 1024 * 1024;
/** The order key of a message that keeps its place among all the others of its lane. */
const WHOLE_LANE = "lane";

type OrderKey = number | typeof WHOLE_LANE;

interface Queued {
  readonly message: PeerMessage;
  readonly bytes: number;
  readonly largePushBytes: number;
  /** Set once a large message's pieces have begun to leave. */
  attachments: Attachments | null;
}

/** The large messages of a lane whose attachments are still leaving, and those that must not overtake them, in order. */
interface HeldMessages {
  readonly held: Queued[];
  readonly orderKeys: Set<OrderKey>;
}

/** Turns messages into frames, only as fast as they are asked for. */
export class FrameWriter implements Receipts {
  private queuedBytes = 0;
  /** The part of them that is large messages being pushed. */
  private largePushBytes = 0;
  private readonly packr = new Packr({ sequential: true });
  private ready: Queued[] = [];
  private readonly heldByLane = new Map<number, HeldMessages>();
  /** Each set of attachments that has pieces left, with what to do after the last. */
  private readonly leaving = new Map<Attachments, () => void>();
  /** The attachments that have just gone ahead of their command, until a message claims them. */
  private unclaimed: { readonly command: Command; readonly attachments: Attachments } | null = null;
  private unreadBytes = 0;
  private owedBytes = 0;
  private lastAttachmentsId = 0;
  private isAttachmentsTurn = false;

  add(message: PeerMessage): void {
    const { unclaimed } = this;
    const claims = unclaimed !== null && message.kind === "command" && message.command === unclaimed.command;
    if (claims) this.unclaimed = null;
    this.enqueue(message, claims ? unclaimed.attachments : null);
  }

  /** Sends a command's large buffers in no lane, and then calls `gone`, which may add the command itself. */
  addAhead(command: Command, gone: () => void): void {
    const bytes = commandBytes(command);
    this.queuedBytes += bytes;
    const attachments = this.startSending(command, () => {
      this.queuedBytes -= bytes;
      this.unclaimed = { command, attachments };
      gone();
      // Any finale makes the reader let go of the pieces.
      if (this.unclaimed !== null) this.enqueue({ kind: "ping" }, attachments);
      this.unclaimed = null;
    });
  }

  owe(bytes: number): void {
    this.owedBytes += bytes;
  }

  credit(bytes: number): void {
    this.unreadBytes -= bytes;
  }

  get hasWork(): boolean {
    return this.owedBytes + this.ready.length + this.leaving.size > 0;
  }

  /** The next frame, in parts, or null if there is nothing to send yet. */
  next(): Buffer[] | null {
    if (this.owedBytes > 0) return this.nextReceipt();
    this.isAttachmentsTurn = !this.isAttachmentsTurn;
    if (this.ready.length > 0 && (this.leaving.size === 0 || !this.isAttachmentsTurn)) return this.nextReady();
    for (const [attachments, left] of this.leaving) {
      if (!attachments.isEmpty && this.unreadBytes >= MAX_UNREAD_BYTES) continue;
      const { done, value } = attachments.pieces.next();
      // Entering it again puts it last, so that large messages take turns.
      this.leaving.delete(attachments);
      if (!done) {
        this.leaving.set(attachments, left);
        this.unreadBytes += value.bytes.length;
        return frame(FRAME_TYPES.piece, [attachments.id, value.attachmentBytes], value.bytes);
      }
      left();
      if (this.ready.length > 0) break;
    }
    return this.ready.length > 0 ? this.nextReady() : null;
  }

  hasRoomToPush(messageBytes: number): boolean {
    const isLarge = messageBytes >= SMALLEST_ATTACHMENT_BYTES;
    return (isLarge ? this.largePushBytes : this.queuedBytes - this.largePushBytes) < MAX_QUEUED_PUSH_BYTES;
  }

  /** More than the other side would take means that it has stopped reading. */
  get isOverfull(): boolean {
    return this.queuedBytes > MAX_ATTACHED_BYTES;
  }

  private enqueue(message: PeerMessage, attachments: Attachments | null): void {
    const bytes = ENVELOPE_BYTES + messageBytes(message);
    const largePushBytes = message.kind === "push" ? largeBytesOf(message.messages) : 0;
    this.queuedBytes += bytes;
    this.largePushBytes += largePushBytes;
    this.admit({ message, bytes, largePushBytes, attachments });
  }

  private admit(queued: Queued): void {
    const { message, bytes, attachments } = queued;
    const lane = laneOf(message);
    let waiting = this.heldByLane.get(lane);
    const isBehind = waiting !== undefined && mustFollow(orderKeyOf(message), waiting.orderKeys);
    if (!isBehind && (attachments === null ? bytes <= TURN_BYTES : !this.leaving.has(attachments))) {
      this.ready.push(queued);
      return;
    }
    waiting ??= { held: [], orderKeys: new Set() };
    this.heldByLane.set(lane, waiting);
    waiting.held.push(queued);
    waiting.orderKeys.add(orderKeyOf(message));
    if (!isBehind) queued.attachments ??= this.startSending(message, () => this.readmit(lane));
  }

  private readmit(lane: number): void {
    const held = this.heldByLane.get(lane)?.held ?? [];
    this.heldByLane.delete(lane);
    for (const queued of held) this.admit(queued);
  }

  private startSending(content: unknown, left: () => void): Attachments {
    this.lastAttachmentsId = (this.lastAttachmentsId + 1) >>> 0;
    const attachments = new Attachments(this.lastAttachmentsId, content);
    this.leaving.set(attachments, left);
    return attachments;
  }

  private nextReceipt(): Buffer[] {
    const bytes = this.owedBytes;
    this.owedBytes = 0;
    return frame(FRAME_TYPES.receipt, [bytes], Buffer.alloc(0));
  }

  /** A finale, or else a batch of the messages before the next one. */
  private nextReady(): Buffer[] {
    const first = this.ready[0] as Queued;
    if (first.attachments?.isEmpty === false) {
      this.ready.shift();
      this.queuedBytes -= first.bytes;
      this.largePushBytes -= first.largePushBytes;
      return frame(FRAME_TYPES.finale, [first.attachments.id], this.packr.pack(first.attachments.strip(first.message)));
    }
    const messages: PeerMessage[] = [];
    let batchBytes = 0;
    for (const { message, bytes, largePushBytes, attachments } of this.ready) {
      if (batchBytes >= TURN_BYTES || attachments?.isEmpty === false) break;
      messages.push(message);
      batchBytes += bytes;
      this.largePushBytes -= largePushBytes;
    }
    this.ready = this.ready.slice(messages.length);
    this.queuedBytes -= batchBytes;
    return frame(FRAME_TYPES.batch, [], this.packr.pack(messages));
  }
}

/** A broker's replies need no order, and its words to one demand need none with those to another. */
function orderKeyOf(message: PeerMessage): OrderKey {
  switch (message.kind) {
    case "reply":
      return -message.number;
    case "push":
    case "available":
    case "drained":
    case "demandEnded":
      return message.demandId;
    default:
      return WHOLE_LANE;
  }
}

function mustFollow(orderKey: OrderKey, ahead: ReadonlySet<OrderKey>): boolean {
  return orderKey === WHOLE_LANE || ahead.has(WHOLE_LANE) || ahead.has(orderKey);
}

function largeBytesOf(messages: readonly StoredMessage[]): number {
  return messages.reduce((sum, { bytes }) => sum + (bytes.length >= SMALLEST_ATTACHMENT_BYTES ? bytes.length : 0), 0);
}

function messageBytes(message: PeerMessage): number {
  switch (message.kind) {
    case "command":
      return commandBytes(message.command);
    case "push":
      return pushBytes(message.messages);
    case "reply":
    case "answer":
      return message.result.ok ? payloadBytes(message.result.value) : 0;
    case "call":
      return payloadBytes(message.payload);
    default:
      return 0;
  }
}
