/** The frame format of RFC 6455, section 5. Relaying needs it bare, because `ws` answers a close frame by itself. */

export const OPCODE = { continuation: 0, text: 1, binary: 2, close: 8, ping: 9, pong: 10 } as const;

export type MessageType = typeof OPCODE.text | typeof OPCODE.binary;
export type ControlType = typeof OPCODE.close | typeof OPCODE.ping | typeof OPCODE.pong;

export const CLOSE_CODE = {
  normal: 1000,
  goingAway: 1001,
  protocolError: 1002,
  policyViolation: 1008,
  tooLarge: 1009,
} as const;

export const FINAL_BIT = 0x80;
export const MASK_BIT = 0x80;
export const MASK_BYTES = 4;
export const MAX_CONTROL_BYTES = 125;
export const LENGTH_IN_16_BITS = 126;
export const LENGTH_IN_64_BITS = 127;

/** The Java client closes its socket on a longer frame. */
export const MAX_FRAME_BYTES = 65_536;

/** The peer broke the protocol, and is told so with this close code. */
export class ProtocolError extends Error {
  override readonly name = "ProtocolError";

  constructor(
    message: string,
    readonly closeCode: number = CLOSE_CODE.protocolError,
  ) {
    super(message);
  }
}

/** Not counting a mask. */
export function headerLength(payloadLength: number): number {
  if (payloadLength < LENGTH_IN_16_BITS) return 2;
  return payloadLength <= 0xffff ? 4 : 10;
}

export function writeHeader(target: Buffer, firstByte: number, payloadLength: number, masked: boolean): void {
  const maskBit = masked ? MASK_BIT : 0;
  target[0] = firstByte;
  if (payloadLength < LENGTH_IN_16_BITS) {
    target[1] = maskBit | payloadLength;
  } else if (payloadLength <= 0xffff) {
    target[1] = maskBit | LENGTH_IN_16_BITS;
    target.writeUInt16BE(payloadLength, 2);
  } else {
    target[1] = maskBit | LENGTH_IN_64_BITS;
    target.writeUInt32BE(0, 2);
    target.writeUInt32BE(payloadLength, 6);
  }
}

/** A reason that does not fit is cut between characters. */
export function closePayload(code: number, reason: string): Buffer {
  const payload = Buffer.alloc(MAX_CONTROL_BYTES);
  payload.writeUInt16BE(code);
  return payload.subarray(0, 2 + payload.write(reason, 2));
}

export function readClosePayload(payload: Buffer): { readonly code: number | null; readonly reason: string } {
  return { code: payload.length >= 2 ? payload.readUInt16BE() : null, reason: payload.toString("utf8", 2) };
}
