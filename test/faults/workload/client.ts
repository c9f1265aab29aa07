/** How a workload reaches Busway: through the entity client in a simulation, or the official SDK in real life. */

import type { Message } from "../../../src/api/types.ts";
import type { MessageState } from "../../../src/model/commands.ts";
import type { Intervention, Settlement } from "../checker/history.ts";

/** Busway said that it did not carry the operation out. After any other error the outcome is unknown. */
export class Refused extends Error {}

export interface Outgoing {
  readonly messageId: string;
  readonly body: Buffer;
  readonly sessionId?: string;
  readonly scheduledAtMs?: number;
}

export interface Received {
  readonly body: Buffer;
  readonly sequence: bigint;
  readonly deliveryCount: number;
  readonly subject: string | null;
  readonly lockedUntilMs: number;
  readonly arrivedAtMs: number;
  readonly lockEpoch: string | null;
  settle(action: Settlement["action"]): Promise<void>;
  /** One transaction. The JavaScript SDK has none. */
  completeAndSend?(entity: string, messages: readonly Outgoing[]): Promise<void>;
}

export interface Browsed {
  readonly token: string;
  readonly sequence: bigint;
  readonly state: MessageState;
  readonly sessionId?: string;
}

export interface Inlet {
  receive(count: number, waitMs: number): Promise<Received[]>;
  close(): Promise<void>;
}

export interface SessionInlet extends Inlet {
  readonly sessionId: string;
  readState(): Promise<string | null>;
  writeState(state: string): Promise<void>;
}

/** A path may end in /$DeadLetterQueue. */
export interface Client {
  /** How many sends may be under way at once and still keep their order. */
  readonly pipelineDepth: number;
  send(entity: string, messages: readonly Outgoing[]): Promise<void>;
  /** From a file of JSON Lines. After an error, any part of it may have been sent. */
  importFile(entity: string, file: Buffer): Promise<void>;
  openReceiver(path: string, mode: "peekLock" | "receiveAndDelete"): Promise<Inlet>;
  /** Without an id, the next free session. Only the simulation's client has a choice of mode. */
  acceptSession(path: string, sessionId: string | null, mode?: "peekLock" | "receiveAndDelete"): Promise<SessionInlet>;
  browse(path: string): Promise<Browsed[]>;
  /** Only the simulation's client has it. */
  receiveDeferred?(path: string, sequence: bigint): Promise<Received>;
  /** False if the message was locked or gone. */
  intervene(path: string, sequence: bigint, action: Intervention["action"]): Promise<boolean>;
  /** False if the message was locked or gone. */
  resubmitEdited(path: string, sequence: bigint, message: Message): Promise<boolean>;
  /** Deletes the active messages, and says how many. */
  purge(path: string): Promise<number>;
  /** Of a queue or topic, with all its subscriptions, dead letters and transfers. */
  countMessages(entity: string): Promise<number>;
}

/** The body follows from the token, so any change to it shows. */
export function bodyOf(token: string) {
  const padding = token.startsWith("large")
    ? 2_200_000
    : token.endsWith("177")
      ? 200_000
      : token.endsWith("3")
        ? 2_000
        : 0;
  return Buffer.alloc(token.length + 1 + padding, `${token} `);
}

export function tokenOf(body: Buffer) {
  const token = body.toString("utf8", 0, body.indexOf(" "));
  return body.equals(bodyOf(token)) ? token : `a damaged ${token}`;
}
