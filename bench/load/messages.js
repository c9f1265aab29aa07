import { randomBytes } from "node:crypto";
import { binary, bool, composite, described, map, NULL, string, symbol, timestamp, uint } from "./wire.js";

export const BODY_BYTES = 1024;
const KEY_DIGITS = 8;
const placeholder = (letter) => letter.repeat(KEY_DIGITS);

export const keyText = (number) => String(number).padStart(KEY_DIGITS, "0");

/**
 * A durable message with an id and a body of random bytes, made once and stamped with each message's number. The
 * functions given say, from that number, its id, its correlation id, its session, its property `type` and when it is
 * scheduled for.
 */
export class MessageTemplate {
  constructor({ bodyBytes = BODY_BYTES, id = (number) => number, correlation, session, type, scheduledAtMs } = {}) {
    const when = timestamp(0x0101010101);
    const optional = (wanted, letter) => (wanted ? string(placeholder(letter)) : NULL);
    const fields = [
      string(placeholder("I")),
      NULL,
      NULL,
      NULL,
      NULL,
      optional(correlation, "C"),
      NULL,
      NULL,
      NULL,
      NULL,
      optional(session, "S"),
    ];
    const head = Buffer.concat([
      composite(0x70, bool(true)),
      scheduledAtMs ? described(0x72, map(symbol("x-opt-scheduled-enqueue-time"), when)) : Buffer.alloc(0),
      composite(0x73, ...fields),
      type
        ? described(0x74, map(string("type"), string(placeholder("T")), string("amount"), uint(9)))
        : Buffer.alloc(0),
    ]);
    this.bytes = Buffer.concat([head, described(0x75, binary(randomBytes(bodyBytes)))]);
    this.keys = [
      ["I", id],
      ["C", correlation],
      ["S", session],
      ["T", type],
    ]
      .filter(([, keyOf]) => keyOf)
      .map(([letter, keyOf]) => ({ at: head.indexOf(placeholder(letter)), keyOf }));
    this.schedule = scheduledAtMs && { at: head.indexOf(when) + 3, scheduledAtMs };
  }

  stamp(number) {
    const { bytes, schedule } = this;
    for (const { at, keyOf } of this.keys) {
      let key = keyOf(number);
      for (let digit = KEY_DIGITS - 1; digit >= 0; digit--, key = Math.floor(key / 10))
        bytes[at + digit] = 48 + (key % 10);
    }
    if (schedule) bytes.writeUIntBE(schedule.scheduledAtMs(number), schedule.at, 6);
    // Last, so that a receiver finds it without parsing what a broker has put in front.
    bytes.writeUInt32BE(number, bytes.length - 4);
    return bytes;
  }
}
