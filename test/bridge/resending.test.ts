/** Azure writes a time to live otherwise than Busway does, so no server here can show these. */

import { expect, it } from "vitest";
import { Descriptor } from "../../src/amqp/codec/descriptors.ts";
import { encode } from "../../src/amqp/codec/encode.ts";
import { described, long, symbolMap, timestamp, uint } from "../../src/amqp/codec/values.ts";
import { readEnvelope } from "../../src/message/index.ts";
import { forResending, readReceived } from "../../src/message/resending.ts";
import { END_OF_TIME_MS } from "../../src/model/limits.ts";
import { DAY } from "../support/bus.ts";

const FULL = 0xffff_ffff;
const ENQUEUED_AT = 1_800_000_000_000;
/** With a partition in its top bits, past what a double holds. */
const NUMBER = (51n << 48n) + 1n;

it.each([
  ["a header alone", 5000, null, 5000],
  ["a full header and an expiry, with no creation time", FULL, ENQUEUED_AT + 100 * DAY, 100 * DAY],
  ["a full header and the end of time", FULL, END_OF_TIME_MS, null],
  ["a full header alone", FULL, null, null],
])("carries over the time to live of %s", (_, headerMs, expiresAtMs, timeToLiveMs) => {
  const annotations = { "x-opt-sequence-number": long(NUMBER), "x-opt-enqueued-time": timestamp(ENQUEUED_AT) };
  const sections = [
    described(Descriptor.header, [null, null, uint(headerMs)]),
    described(Descriptor.messageAnnotations, symbolMap(annotations)),
    described(Descriptor.properties, ["id", ...Array(7).fill(null), expiresAtMs && timestamp(expiresAtMs)]),
    described(Descriptor.data, Buffer.of(1)),
  ];

  const received = readReceived(Buffer.concat(sections.map(encode)));
  const sent = forResending(received.bytes, {
    nowMs: ENQUEUED_AT,
    timeToLiveMs: received.timeToLiveMs,
    annotations: {},
  });

  expect(received).toMatchObject({ timeToLiveMs, sequenceNumber: NUMBER, state: "active" });
  expect(readEnvelope(sent).timeToLiveMs).toBe(timeToLiveMs);
  expect(sent.includes("x-opt-sequence-number")).toBe(false);
});
