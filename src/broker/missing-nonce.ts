import { createHash } from "node:crypto";
import type { Command } from "../model/commands.ts";

const NONCE_BYTES = 6;

/** Gateways of version 1 choose no nonce. One that follows from the command's number lets a resend find its own lock. */
export function withLockNonce(command: Command, senderId: string, number: number): Command {
  const takesLock = command.kind === "acceptSession" || command.kind === "receiveDeferred";
  if (!takesLock || command.lockNonce !== undefined) return command;
  const digest = createHash("sha256").update(`${senderId}/${number}`).digest();
  return { ...command, lockNonce: digest.readUIntBE(0, NONCE_BYTES) || 1 };
}
