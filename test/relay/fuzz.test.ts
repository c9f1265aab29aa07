import { once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parsePublicAddress, rendezvousAddress, senderTarget } from "../../src/relay/addresses.ts";
import { FrameReader } from "../../src/relay/websocket/frame-reader.ts";
import { ProtocolError } from "../../src/relay/websocket/frames.ts";
import { clientFrame, dialRaw, framesFrom } from "./support/clients.ts";
import { startGateway } from "./support/gateway.ts";

const seed = 20_261_225;
const cuts = fc.array(fc.integer({ min: 1, max: 3_000 }), { minLength: 1, maxLength: 8 });

/** What a reader makes of some bytes that arrive in pieces of the given sizes. */
function readInPieces(bytes: Buffer, sizes: number[]) {
  const seen: Array<[number, string]> = [];
  let message = "";
  const reader = new FrameReader(true, {
    onPart(type, part, last) {
      message += part.toString("hex");
      if (last) seen.push([type, message]);
      if (last) message = "";
    },
    onControl: (type, payload) => void seen.push([type, payload.toString("hex")]),
  });
  const copy = Buffer.from(bytes);
  try {
    for (let start = 0, turn = 0; start < copy.length; turn++) {
      const end = start + sizes[turn % sizes.length]!;
      reader.push(copy.subarray(start, end));
      start = end;
    }
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    seen.push([error.closeCode, error.message]);
  }
  return seen;
}

const messages = fc.array(
  fc.record({
    type: fc.constantFrom(1, 2),
    fragments: fc.array(fc.uint8Array({ maxLength: 400, size: "max" }), { minLength: 1, maxLength: 3 }),
    ping: fc.uint8Array({ maxLength: 125 }),
    mask: fc.array(fc.nat(255), { minLength: 4, maxLength: 4 }),
  }),
  { maxLength: 4 },
);

/** Each message has a ping before its last fragment. */
function encode(sent: typeof messages extends fc.Arbitrary<infer Value> ? Value : never) {
  const frames = sent.flatMap(({ type, fragments, ping, mask }) =>
    fragments.flatMap((fragment, index) => {
      const opcode = index === 0 ? type : 0;
      if (index < fragments.length - 1) return [clientFrame(opcode, fragment, mask)];
      return [clientFrame(0x89, ping, mask), clientFrame(0x80 | opcode, fragment, mask)];
    }),
  );
  return Buffer.concat(frames);
}

test("messages come out as they went in, whatever their masks and wherever the network cuts them", () => {
  const property = fc.property(messages, cuts, (sent, sizes) => {
    const expected = sent.flatMap(({ type, fragments, ping }) => [
      [9, Buffer.from(ping).toString("hex")],
      [type, Buffer.concat(fragments).toString("hex")],
    ]);
    expect(readInPieces(encode(sent), sizes)).toEqual(expected);
  });
  fc.assert(property, { seed, numRuns: 300 });
});

test("damaged frames give messages or a protocol error, the same wherever they are cut", () => {
  const damage = fc.array(fc.tuple(fc.nat(40), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.property(messages, damage, cuts, (sent, changes, sizes) => {
    const bytes = encode(sent);
    for (const [position, value] of changes) bytes[position] = value;
    expect(readInPieces(bytes, sizes)).toEqual(readInPieces(bytes, [bytes.length]));
  });
  fc.assert(property, { seed, numRuns: 500 });
});

test.each([
  ["an endless JSON message", clientFrame(0x01, Buffer.alloc(65_537, " ")), 1009],
  ["a frame of 2^63 bytes", Buffer.from("82ff800000000000000000000000", "hex"), 1009],
  ["text that is not JSON", clientFrame(0x81, "{"), 1002],
  ["deeply nested JSON", clientFrame(0x81, `${"[".repeat(30_000)}${"]".repeat(30_000)}`), 1002],
  ["a response to nothing in particular", clientFrame(0x81, '{"response":{}}'), 1002],
])("%s closes the control channel with a reason", async (_, bytes, code) => {
  const gateway = await startGateway();
  const socket = await dialRaw(gateway.url("web?sb-hc-action=listen"), { ServiceBusAuthorization: gateway.token() });
  const frames = framesFrom(socket);
  socket.write(bytes);
  await once(socket, "end");
  expect(frames.map(({ firstByte, payload }) => [firstByte, payload.readUInt16BE(), payload.length > 2])).toEqual([
    [0x88, code, true],
  ]);
});

test("whatever a listener puts in a response, the sender gets valid HTTP and the listener stays", async () => {
  const gateway = await startGateway();
  const control = await gateway.listen("web");
  const text = fc.oneof(fc.string(), fc.string({ unit: "binary" }), fc.constantFrom("\r\n\r\n", "__proto__", "X-A"));
  const name = fc.oneof(text, fc.constantFrom("Content-Length", "Trailer", "Content-Disposition", "Expect", "Date"));
  const anything = fc.oneof(text, fc.jsonValue({ maxDepth: 2 }));
  const responses = fc.record({
    statusCode: fc.oneof(
      { arbitrary: fc.integer({ min: 90, max: 600 }), weight: 4 },
      { arbitrary: anything, weight: 1 },
    ),
    statusDescription: anything,
    responseHeaders: fc.oneof(fc.dictionary(name, anything, { maxKeys: 2 }), anything),
  });
  const statuses = new Set<number | undefined>();
  const property = fc.asyncProperty(responses, fc.option(fc.string()), anything, async (fields, body, noise) => {
    const answer = gateway.fetch("/web");
    const { request } = await control.nextJson();
    control.sendJson({ unheardOf: noise });
    control.respond(request, body, fields);
    const { status, headers } = await answer;
    statuses.add(status);
    if (headers.via === undefined) expect(status).toBe(502);
    else expect([status, headers["content-security-policy"]]).toEqual([Number(fields.statusCode), "sandbox"]);
  });
  await fc.assert(property, { seed, numRuns: 150 });
  expect(statuses.size).toBeGreaterThan(20);
  expect(gateway.errors).toEqual([]);
});

test("nothing in a sender's target can hide, replace or add to the protocol's parameters", () => {
  const piece = fc.constantFrom(..."?&=#%+ /é".split(""), "sb-hc-rendezvous", "SB%2dhc-token", "sb-hc-action", "x");
  const property = fc.property(fc.array(piece, { maxLength: 12 }), fc.string(), (pieces, id) => {
    const target = senderTarget({ url: `/echo/${pieces.join("")}` });
    const address = new URL(rendezvousAddress("ws://gateway", target, { action: "accept", id, secret: "s3cret" }));
    const ours = [...address.searchParams].filter(([name]) => /^sb-hc-/i.test(name));
    expect(ours).toEqual([
      ["sb-hc-action", "accept"],
      ["sb-hc-id", id],
      ["sb-hc-rendezvous", "s3cret"],
    ]);
  });
  fc.assert(property, { seed, numRuns: 1_000 });
});

test("a public address is a host with an optional port and scheme, and nothing more", () => {
  const good = ["gw:80", "[::1]:5672", "https://gw/", "ws://gw:81"];
  expect(good.map(parsePublicAddress)).toEqual(["gw:80", "[::1]:5672", "wss://gw", "ws://gw:81"]);
  for (const bad of ["", "gw/path", "ftp://gw", "gw:port", "wss://user@gw", "gw?x"]) {
    expect(parsePublicAddress(bad), bad).toBeNull();
  }
});
